/* For libluge.so: each function of libelf's that it uses, as a call into the private copy. */
#include "runtime/os/loader.h"

#include "fdr/base/libelf_name.h"
#include "runtime/os/imports.h"

#include <dlfcn.h>
#include <errno.h>
#include <gelf.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>

/* X(result, name, parameters, arguments) */
#define FUNCTIONS(X)                                                                              \
    X(unsigned, elf_version, (unsigned version), (version))                                       \
    X(Elf *, elf_begin, (int fd, Elf_Cmd command, Elf *parent), (fd, command, parent))            \
    X(Elf *, elf_memory, (char *image, size_t size), (image, size))                               \
    X(int, elf_end, (Elf * elf), (elf))                                                           \
    X(char *, elf_rawfile, (Elf * elf, size_t *size), (elf, size))                                \
    X(Elf64_Ehdr *, elf64_getehdr, (Elf * elf), (elf))                                            \
    X(GElf_Ehdr *, gelf_getehdr, (Elf * elf, GElf_Ehdr * header), (elf, header))                  \
    X(int, gelf_getclass, (Elf * elf), (elf))                                                     \
    X(GElf_Phdr *, gelf_getphdr, (Elf * elf, int index, GElf_Phdr *header), (elf, index, header)) \
    X(int, elf_getshdrnum, (Elf * elf, size_t *count), (elf, count))                              \
    X(int, elf_getshdrstrndx, (Elf * elf, size_t *index), (elf, index))                           \
    X(Elf_Scn *, elf_getscn, (Elf * elf, size_t index), (elf, index))                             \
    X(Elf_Scn *, elf_nextscn, (Elf * elf, Elf_Scn * section), (elf, section))                     \
    X(GElf_Shdr *, gelf_getshdr, (Elf_Scn * section, GElf_Shdr * header), (section, header))      \
    X(Elf_Data *, elf_getdata, (Elf_Scn * section, Elf_Data * data), (section, data))             \
    X(Elf_Data *, elf_rawdata, (Elf_Scn * section, Elf_Data * data), (section, data))             \
    X(char *, elf_strptr, (Elf * elf, size_t index, size_t offset), (elf, index, offset))         \
    X(size_t, gelf_getnote,                                                                       \
      (Elf_Data * data, size_t at, GElf_Nhdr *note, size_t *name, size_t *value),                 \
      (data, at, note, name, value))

/* NOLINTBEGIN(bugprone-macro-parentheses): these are types and lists. */
#define FORWARD(result, name, parameters, arguments) \
    static result(*_Atomic real_##name) parameters;  \
    result name parameters                           \
    {                                                \
        return atomic_load(&real_##name) arguments;  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
FUNCTIONS(FORWARD)

static _Atomic bool loaded;

void loader_load_libelf(void)
{
    void *library = loaded ? NULL : dlopen(LUGE_LIBELF, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return;
#define FIND(result, name, parameters, arguments) real_##name = dlsym(library, #name);
    FUNCTIONS(FIND)
    loaded = true;
}

void loader_prepare_for_chroot(void)
{
    if (!imports_link_map_uses(_r_debug.r_map, "chroot"))
        return;
    int error = errno;
    loader_load_libelf();
    dlerror(); /* The program must not find our errors. */
    errno = error;
}

bool loader_has_libelf(void)
{
    return loaded;
}

void *loader_private_symbol(const char *library, const char *name, void *loading)
{
    struct link_map *module;
    if (loading && (!dladdr1(loading, &(Dl_info){0}, (void **)&module, RTLD_DL_LINKMAP) ||
                    (strcmp(basename(module->l_name), library) != 0 &&
                     !imports_link_map_needs(module, library))))
        return NULL;
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    return handle ? dlsym(handle, name) : NULL;
}

const char *loader_own_path(void)
{
    Dl_info own;
    return dladdr(&loaded, &own) ? own.dli_fname : NULL;
}

_Atomic unsigned *loader_thread_count(void)
{
    return dlsym(RTLD_DEFAULT, "__nptl_nthreads");
}
