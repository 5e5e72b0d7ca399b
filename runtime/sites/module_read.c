#include "runtime/sites/module_read.h"

#include "runtime/os/loader.h"
#include "runtime/os/mappings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OWN_EXECUTABLE "/proc/self/exe"

const char module_no_descriptor[] = "Too many open files; close some, or raise `ulimit -n`";
const char module_no_libelf[] = "libelf.so.1 cannot be loaded; install it";
static const char replaced[] =
    "its file was deleted or replaced after it was loaded; start the program anew";

static bool file_has(Elf *elf, uint64_t offset, const void *bytes, size_t size)
{
    size_t file_size;
    const char *file = elf_rawfile(elf, &file_size);
    return file && offset <= file_size && size <= file_size - offset &&
           !memcmp(file + offset, bytes, size);
}

static bool is_same_file(Elf *elf, const struct dl_phdr_info *loaded)
{
    const Elf64_Ehdr *header = elf64_getehdr(elf);
    bool same = header && file_has(elf, header->e_phoff, loaded->dlpi_phdr,
                                   loaded->dlpi_phnum * sizeof *loaded->dlpi_phdr);
    for (const ElfW(Phdr) *segment = loaded->dlpi_phdr;
         same && segment < loaded->dlpi_phdr + loaded->dlpi_phnum; segment++)
        if (segment->p_type == PT_NOTE && segment->p_vaddr)
            same = file_has(elf, segment->p_offset, (void *)(loaded->dlpi_addr + segment->p_vaddr),
                            segment->p_filesz);
    return same;
}

static const char *read_path(struct module *module, const struct dl_phdr_info *loaded,
                             const char *path)
{
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0 && path && (errno == EMFILE || errno == ENFILE))
        return module_no_descriptor;
    if (fd < 0)
        return !path || errno == ENOENT ? replaced : strerrordesc_np(errno);
    if (!loader_has_libelf()) {
        close(fd);
        return module_no_libelf;
    }
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const char *failure = is_same_file(elf, loaded) ? sled_map_read(&module->map, elf) : replaced;
    elf_end(elf);
    close(fd);
    return failure;
}

struct search {
    uintptr_t address;
    char *path;
};

static bool take_path(const struct mapping *mapping, void *pointer)
{
    struct search *search = pointer;
    if (mapping->path && mapping->start <= search->address && search->address < mapping->end)
        search->path = strdup(mapping->path);
    return !search->path;
}

/* The kernel knows the file even if its name was relative, or was given to ld.so. Free the result.
 */
static char *mapped_path(const void *address)
{
    struct search search = {(uintptr_t)address, NULL};
    mappings_for_each(take_path, &search);
    return search.path;
}

const char *module_read(struct module *module, const struct dl_phdr_info *loaded)
{
    const char *name = *loaded->dlpi_name ? loaded->dlpi_name : OWN_EXECUTABLE;
    const char *failure = read_path(module, loaded, name);
    if (failure) {
        if ((module->path = mapped_path(loaded->dlpi_phdr)) &&
            !read_path(module, loaded, module->path))
            failure = NULL;
    } else if (module->map.function_count && *loaded->dlpi_name != '/') {
        module->path = realpath(name, NULL);
    }
    if (!module->path)
        module->path = strdup(*loaded->dlpi_name ? loaded->dlpi_name : program_invocation_name);
    return module->path ? failure : "out of memory";
}
