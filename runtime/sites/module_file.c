#include "runtime/sites/module_file.h"

#include "fdr/base/hash.h"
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

uint64_t module_fingerprint(const struct dl_phdr_info *loaded)
{
    uint64_t sum = hash_bytes(loaded->dlpi_addr, loaded->dlpi_name, strlen(loaded->dlpi_name));
    sum = hash_bytes(sum, loaded->dlpi_phdr, loaded->dlpi_phnum * sizeof *loaded->dlpi_phdr);
    for (const ElfW(Phdr) *segment = loaded->dlpi_phdr;
         segment < loaded->dlpi_phdr + loaded->dlpi_phnum; segment++)
        if (segment->p_type == PT_NOTE && segment->p_vaddr)
            sum = hash_bytes(sum, (void *)(loaded->dlpi_addr + segment->p_vaddr), segment->p_memsz);
    return sum;
}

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

uint64_t module_key(const struct module *module)
{
    const struct sled_map *map = &module->map;
    uint64_t key = hash_bytes(map->names_size, module->path, strlen(module->path));
    key = hash_bytes(key, map->build_id, map->build_id_size);
    if (!map->build_id_size)
        key = hash_bytes(key, map->names, map->names_size);
    return hash_bytes(key, map->functions, map->function_count * sizeof *map->functions) | 1;
}

/* Where the key is, or where it may go; NULL if its neighbourhood is full. */
static _Atomic uint64_t *named_slot(struct pool *pool, uint64_t key)
{
    enum { NEIGHBOURS = 64 };
    for (uint64_t i = 0; i < NEIGHBOURS; i++) {
        _Atomic uint64_t *slot = &pool->header->named_keys[(key / 2 + i) % POOL_NAMED_KEYS];
        if (!*slot || *slot == key)
            return slot;
    }
    return NULL;
}

bool module_add_names(const struct module *module, struct pool *pool)
{
    const struct sled_map *map = &module->map;
    uint64_t key = module->library->key, free_slot = 0;
    _Atomic uint64_t *slot = named_slot(pool, key);
    if (slot && *slot == key)
        return true;
    struct scratch addresses = {0};
    if (!scratch_reserve(&addresses, map->function_count * sizeof(uint64_t)))
        return false;
    for (uint32_t i = 0; i < map->function_count; i++)
        ((uint64_t *)addresses.bytes)[i] = map->functions[i].address;
    struct fdr_names_block block = {key, map->function_count, map->build_id_size,
                                    (uint32_t)strlen(module->path)};
    const struct iovec parts[] = {
        {&block, sizeof block},          {(void *)map->build_id, map->build_id_size},
        {module->path, block.path_size}, {addresses.bytes, map->function_count * sizeof(uint64_t)},
        {map->names, map->names_size},
    };
    bool added = pool_add_block(pool, FDR_BLOCK_NAMES, parts, sizeof parts / sizeof *parts);
    scratch_free(&addresses);
    /* A recorder can write many names out while we patch. */
    if (map->names_size > POOL_CHUNK_MAX)
        pool_wake_recorder(pool);
    if (added && slot)
        atomic_compare_exchange_strong(slot, &free_slot, key);
    return added;
}
