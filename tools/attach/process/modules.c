/* The part of target.h that reads the loaded files. */
#include "tools/attach/process/target.h"
#include "tools/base/array.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define IMAGE_SIZE_MAX (4ULL << 30)

static uint64_t auxiliary_value(uint64_t type)
{
    struct bytes file = process_file(target.tid, "auxv");
    const Elf64_auxv_t *values = (const void *)file.start;
    for (size_t i = 0; i < file.size / sizeof *values; i++)
        if (values[i].a_type == type)
            return values[i].a_un.a_val;
    return 0;
}

static Elf *open_if_same(struct text *path, struct module *module)
{
    struct stat *file = &module->file;
    int fd = !stat(text_string(path), file) && S_ISREG(file->st_mode) &&
                     file->st_ino == module->first->inode
                 ? open(path->start, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
                 : -1;
    path->size = 0;
    if (fd < 0)
        return NULL;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    close(fd);
    return elf;
}

/* For a file that an upgrade has replaced, and the vDSO. It has no sections. */
static Elf *copy_from_memory(const struct module *module)
{
    uint64_t size = 0;
    for (const struct mapping *each = module->first; each <= module->last; each++)
        size = MAX(size, each->offset + each->end - each->start);
    if (size > IMAGE_SIZE_MAX)
        return NULL;
    char *image = array_new(size, 1);
    for (const struct mapping *each = module->first; each <= module->last; each++)
        if (each->is_readable && each->inode == module->first->inode)
            target_read(each->start, image + each->offset, each->end - each->start);
    Elf64_Ehdr *header = (void *)image;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    return elf_memory(image, size);
}

static Elf *open_file(struct module *module)
{
    const struct mapping *first = module->first;
    struct text path = {0};
    text_format(&path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, target.tid, first->start,
                first->end);
    Elf *elf = open_if_same(&path, module);
    for (int way = 0; !elf && way < 3; way++) {
        if (way < 2)
            text_format(&path, "/proc/%d/%s", target.tid, way ? "exe" : "root");
        text_put(&path, way == 1 ? "" : first->path);
        elf = open_if_same(&path, module);
    }
    text_free(&path);
    return elf ? elf : copy_from_memory(module);
}

static int find_elf(Dwfl_Module *unused, void **module, const char *name, Dwarf_Addr base,
                    char **path, Elf **elf)
{
    (void)unused, (void)name, (void)base, (void)path;
    *elf = open_file(*module);
    return -1;
}

static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word crc, char **path)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)crc, (void)path;
    return -1;
}

static bool is_named(const char *symbol, const char *name)
{
    size_t length = strlen(name);
    return *symbol == *name && !strncmp(symbol, name, length) &&
           (!symbol[length] || symbol[length] == '@');
}

static struct target_symbols read_symbols(const struct module *module)
{
    struct target_symbols found = {0};
    int count = dwfl_module_getsymtab(module->unwinding);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *name =
            dwfl_module_getsym_info(module->unwinding, i, &symbol, &address, NULL, NULL, NULL);
        if (!name || symbol.st_shndx == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
            continue;
#define NOTE_SYMBOL(each) found.each##_at = is_named(name, #each) ? address : found.each##_at;
        TARGET_SYMBOLS(NOTE_SYMBOL)
        OTHER_SYMBOLS(NOTE_SYMBOL)
    }
    return found;
}

static bool file_starts_with(const struct module *module, const char *start)
{
    return starts_with(basename(module->first->path), start);
}

/* Until version 2.34, glibc had some of its functions in two other files. */
static bool is_of_glibc(const struct module *module, const struct target_symbols *symbols)
{
    return symbols->gnu_get_libc_version_at || file_starts_with(module, "libdl-2.") ||
           file_starts_with(module, "libpthread-2.") || file_starts_with(module, "libdl.so.2") ||
           file_starts_with(module, "libpthread.so.0");
}

static void classify(struct module *module, const struct module *loader)
{
    struct target_symbols symbols = read_symbols(module), *all = &target.symbols;
#define TAKE_SYMBOL(name) all->name##_at = all->name##_at ? all->name##_at : symbols.name##_at;
    OTHER_SYMBOLS(TAKE_SYMBOL)
    if (module == target.program) {
        target.program_has_allocator = symbols.malloc_at;
    } else if (is_of_glibc(module, &symbols)) {
        module->kind = MODULE_LIBC;
        TARGET_SYMBOLS(TAKE_SYMBOL)
    } else {
        /* An allocator may be asking the vDSO for the time, but then its own frames show. */
        module->kind = module == loader        ? MODULE_LOADER
                       : symbols.luge_start_at ? MODULE_LUGE
                       : symbols.malloc_at     ? MODULE_ALLOCATOR
                                               : MODULE_ORDINARY;
    }
}

static void list_modules(void)
{
    const struct mapping *end = target.mappings + target.mapping_count;
    for (const struct mapping *first = target.mappings; first < end; first++) {
        if (first->offset || !(first->inode || !strcmp(first->path, "[vdso]")))
            continue;
        struct module module = {.first = first, .last = first};
        bool has_code = first->is_code;
        /* A small file may have several segments in its first page. */
        for (const struct mapping *next = first + 1;
             first->inode && next < end && (next->inode == first->inode || !*next->path); next++) {
            if (next->inode && !next->offset && !has_code && !next->is_code)
                break;
            module.last = next->inode ? next : module.last;
            has_code |= next->inode && next->is_code;
        }
        if (has_code)
            ARRAY_ADD(target.modules, target.module_count) = module;
        first = module.last;
    }
}

void target_read_modules(void)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = find_elf,
                                             .find_debuginfo = find_no_debug_file};
    target_read_mappings();
    target.modules = NULL;
    target.module_count = 0;
    target.symbols = (struct target_symbols){0};
    list_modules();
    if (!(target.unwinder = dwfl_begin(&callbacks)))
        target_refuse("%s", dwfl_errmsg(-1));
    struct module *end = target.modules + target.module_count;
    for (struct module *module = target.modules; module < end; module++) {
        void **data;
        module->unwinding = dwfl_report_module(target.unwinder, module->first->path,
                                               module->first->start, module->last->end);
        if (!dwfl_module_info(module->unwinding, &data, NULL, NULL, NULL, NULL, NULL, NULL))
            target_refuse("%s", dwfl_errmsg(-1));
        *data = module;
    }
    dwfl_report_end(target.unwinder, NULL, NULL);
    target.program = target_module_at(auxiliary_value(AT_ENTRY));
    const struct module *loader = target_module_at(auxiliary_value(AT_BASE));
    target.has_loader = loader;
    for (struct module *module = target.modules; module < end; module++) {
        if (!(module->elf = dwfl_module_getelf(module->unwinding, &module->bias)))
            continue;
        classify(module, loader);
        /* Now, and not while a thread is stopped. */
        dwfl_module_eh_cfi(module->unwinding, &(Dwarf_Addr){0});
    }
}

const struct module *target_module_at(uint64_t address)
{
    for (size_t i = 0; i < target.module_count; i++)
        if (target.modules[i].first->start <= address && address < target.modules[i].last->end)
            return &target.modules[i];
    return NULL;
}
