#include "runtime/sites/module_read.h"

#include "fdr/base/bytes.h"
#include "fdr/base/libelf_name.h"
#include "patcher/lost_sleds.h"
#include "runtime/event/sink.h"
#include "runtime/os/loaded_file.h"
#include "runtime/os/loader.h"
#include "runtime/os/mappings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define OWN_EXECUTABLE "/proc/self/exe"
#define DELETED_MARK " (deleted)"

const char module_no_descriptor[] = "Too many open files; close some, or raise `ulimit -n`";
const char module_no_libelf[] = LUGE_LIBELF " cannot be loaded; install it";
static const char replaced[] =
    "its file was deleted or replaced after it was loaded; start the program anew";
static const char closed_memfd[] = "it came from a memfd that is closed by now; keep that open";
static const char forbidden[] =
    "this process may not read its file; allow that, or start tracing before it changes its user";
static const char out_of_reach[] = "its path does not lead to it from here, as after a chroot or "
                                   "without /proc; start tracing earlier, or mount /proc";

struct search {
    struct module *module;
    const struct dl_phdr_info *loaded;
    const char *failure; /* Why the map could not be read, once the file is found. */
    bool lacks_descriptor, lacks_permission, is_packed;

    /* What the kernel says of the module's memory, if /proc is mounted. */
    struct mapping mapping;
    char *mapped_path;
    bool is_deleted;
};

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

/* Each read_...() returns whether it found the module's file. */
static bool read_elf(struct search *search, Elf *elf)
{
    bool found = is_same_file(elf, search->loaded);
    search->is_packed |= !found && lost_sleds_is_packed(elf);
    if (found) {
        sled_map_free(&search->module->map);
        search->failure = sled_map_read(&search->module->map, elf);
    }
    elf_end(elf);
    return found;
}

static bool read_path(struct search *search, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) {
        search->lacks_descriptor |= errno == EMFILE || errno == ENFILE;
        search->lacks_permission |= errno == EACCES;
        return false;
    }
    bool found = read_elf(search, elf_begin(fd, ELF_C_READ_MMAP, NULL));
    struct stat status;
    if (found && !fstat(fd, &status))
        search->module->file_id = file_id_of(&status);
    close(fd);
    return found;
}

/* By the kernel's link to it, which only root may follow, or else through the module's memory. */
static bool read_mapped_file(struct search *search)
{
    char link[64];
    snprintf(link, sizeof link, "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR,
             search->mapping.start, search->mapping.end);
    if (read_path(search, link))
        return true;
    struct loaded_file file = loaded_file_map(search->loaded);
    bool found = file.bytes && read_elf(search, elf_memory(file.bytes, file.size));
    loaded_file_unmap(file);
    return found;
}

static bool take_mapping(const struct mapping *mapping, void *pointer)
{
    struct search *search = pointer;
    uintptr_t address = (uintptr_t)search->loaded->dlpi_phdr;
    if (!mapping->path || address < mapping->start || mapping->end <= address)
        return true;
    size_t length = strlen(mapping->path), mark = strlen(DELETED_MARK);
    search->is_deleted = length > mark && !strcmp(mapping->path + length - mark, DELETED_MARK);
    search->mapped_path = strndup(mapping->path, length - (search->is_deleted ? mark : 0));
    search->mapping = *mapping;
    return false;
}

static const char *why_not_found(const struct search *search)
{
    if (search->lacks_descriptor)
        return module_no_descriptor;
    if (search->is_packed)
        return lost_sleds_packed;
    if (search->is_deleted)
        return starts_with(search->mapped_path, "/memfd:") ? closed_memfd : replaced;
    return search->lacks_permission ? forbidden : out_of_reach;
}

/* Tries the cheap ways first. Returns the path to note in the log, to be freed; or NULL. */
static char *find_and_read(struct search *search)
{
    const struct sled_map *map = &search->module->map;
    bool is_executable = !*search->loaded->dlpi_name;
    const char *name = is_executable ? OWN_EXECUTABLE : search->loaded->dlpi_name;
    bool is_in_proc = starts_with(name, "/proc/");
    bool found = read_path(search, name);
    if (found && !map->function_count)
        return NULL;
    /* Without a build id, a file that took this one's place may have the same headers. */
    if (!found || !map->build_id_size || is_in_proc)
        mappings_for_each(take_mapping, search);
    if (search->is_deleted) {
        found = (found && map->build_id_size) || read_mapped_file(search) || found;
    } else if (found) {
        return *name == '/' && !is_in_proc ? strdup(name) : realpath(name, NULL);
    } else {
        /* The kernel knows the path even if the name was relative, or was given to ld.so. */
        if (is_executable && getauxval(AT_EXECFN))
            name = (const char *)getauxval(AT_EXECFN);
        found = read_path(search, search->mapped_path ? search->mapped_path : name) ||
                read_mapped_file(search);
    }
    if (!found)
        search->failure = why_not_found(search);
    return search->mapped_path ? strdup(search->mapped_path) : realpath(name, NULL);
}

const char *module_read(struct module *module, const struct dl_phdr_info *loaded)
{
    struct search search = {.module = module, .loaded = loaded};
    if (loader_has_libelf()) {
        elf_version(EV_CURRENT);
        module->path = find_and_read(&search);
        free(search.mapped_path);
    } else {
        /* Loading it takes a descriptor too. */
        int fd = open("/", O_PATH | O_CLOEXEC);
        search.failure = fd < 0 ? module_no_descriptor : module_no_libelf;
        if (fd >= 0)
            close(fd);
    }
    if (!module->path)
        module->path = strdup(*loaded->dlpi_name ? loaded->dlpi_name : program_invocation_name);
    if (module->path && module->map.loss)
        warning("the sleds of %s cannot be used: %s", module->path, module->map.loss);
    return module->path ? search.failure : "out of memory";
}
