#include "tools/names/debug_file.h"

#include "tools/names/debuginfod.h"

#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <stdio.h>
#include <stdlib.h>

#define SYSTEM_FOLDER "/usr/lib/debug"

enum { MINI_SIZE_FIRST = 64 << 10, MINI_SIZE_MAX = 1 << 30 };

struct progress {
    const struct debug_search *search;
    struct elf_file own;
    bool has_link;
    GElf_Word crc;           /* The link's. */
    char name[NAME_MAX + 1]; /* The link's, or else NAME.debug. */
    bool done;
};

static bool has_build_id(const struct elf_file *file, const struct module *module)
{
    const void *id;
    return module->build_id_size &&
           dwelf_elf_gnu_build_id(file->elf, &id) == module->build_id_size &&
           !memcmp(id, module->build_id, module->build_id_size);
}

static bool is_own_file(const struct elf_file *file, const struct debug_search *search)
{
    if (search->module->build_id_size)
        return has_build_id(file, search->module);
    if (!search->map)
        return true;
    struct sled_map found;
    bool same = !sled_map_read(&found, file->elf) && sled_map_is_same_build(&found, search->map) &&
                found.debug_stamp == search->map->debug_stamp;
    sled_map_free(&found);
    return same;
}

static bool keep_if_own(struct progress *progress, struct elf_file file)
{
    if (file.elf && is_own_file(&file, progress->search))
        progress->own = file;
    else
        elf_file_close(&file);
    return progress->own.elf;
}

/* These links lead even to deleted files, but only root may follow them. */
static void find_among_mapped_files(struct progress *progress)
{
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%d/map_files", progress->search->pid);
    DIR *list = opendir(folder);
    if (!list)
        return;
    for (const struct dirent *entry; (entry = readdir(list));)
        if (keep_if_own(progress, elf_file_open("%s/%s", folder, entry->d_name)))
            break;
    closedir(list);
}

static void find_own_file(struct progress *progress)
{
    pid_t pid = progress->search->pid;
    const char *path = progress->search->module->path;
    if (pid && keep_if_own(progress, elf_file_open("/proc/%d/root/%s", pid, path)))
        return;
    if (!keep_if_own(progress, elf_file_open("%s", path)) && pid &&
        !keep_if_own(progress, elf_file_open("/proc/%d/exe", pid)))
        find_among_mapped_files(progress);
}

static void offer(struct progress *progress, const struct elf_file *file, enum debug_source source)
{
    if (!progress->done && file->elf)
        progress->done = progress->search->take(file, source, progress->search->context);
}

/* Closes the file. */
static void offer_if_it_belongs(struct progress *progress, struct elf_file file,
                                enum debug_source source)
{
    const void *id;
    if (file.elf && !progress->done &&
        (progress->search->module->build_id_size && dwelf_elf_gnu_build_id(file.elf, &id) > 0
             ? has_build_id(&file, progress->search->module)
             : progress->has_link && elf_file_crc(&file) == progress->crc))
        offer(progress, &file, source);
    elf_file_close(&file);
}

#define TRY(progress, ...) \
    offer_if_it_belongs(progress, elf_file_open(__VA_ARGS__), DEBUG_SEPARATE_FILE)

/* The module's folder is the first `length` bytes of `path`. */
static void search_debug_folder(struct progress *progress, const char *root, const char *folder,
                                const char *path, int length)
{
    const struct module *module = progress->search->module;
    char digits[2 * SLED_BUILD_ID_MAX + 1] = "";
    for (size_t i = 0; i < module->build_id_size && i < SLED_BUILD_ID_MAX; i++)
        snprintf(digits + 2 * i, 3, "%02x", module->build_id[i]);
    if (*digits)
        TRY(progress, "%s%s/.build-id/%.2s/%s.debug", root, folder, digits, digits + 2);
    TRY(progress, "%s%s/%.*s%s", root, folder, length, path, progress->name);
    TRY(progress, "%s%s/%s", root, folder, progress->name);
}

static void search_under(struct progress *progress, const char *root, const char *path)
{
    const char *link =
        progress->own.elf ? dwelf_elf_gnu_debuglink(progress->own.elf, &progress->crc) : NULL;
    progress->has_link = link;
    snprintf(progress->name, sizeof progress->name, link ? "%s" : "%s.debug",
             basename(link ? link : path));
    int length = (int)(basename(path) - path);
    struct words folders = progress->search->folders;
    for (size_t i = 0; i < folders.count; i++)
        search_debug_folder(progress, "", folders.items[i], path, length);
    search_debug_folder(progress, root, SYSTEM_FOLDER, path, length);
    TRY(progress, "%s%.*s%s", root, length, path, progress->name);
    TRY(progress, "%s%.*s.debug/%s", root, length, path, progress->name);
}

static void search_separate_files(struct progress *progress)
{
    const struct debug_search *search = progress->search;
    const char *path = search->module->path;
    char root[32], real[PATH_MAX];
    snprintf(root, sizeof root, "/proc/%d/root/", search->pid);
    if (search->pid)
        search_under(progress, root, path);
    search_under(progress, "", path);
    /* A library is mostly loaded through a symbolic link. */
    if (realpath(path, real) && strcmp(real, path) != 0)
        search_under(progress, "", real);
}

/* NULL if it is damaged, or larger than any table of symbols. */
static char *unpack_xz(struct bytes packed, size_t *size)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, MINI_SIZE_MAX, 0);
    stream.next_in = (const uint8_t *)packed.start;
    stream.avail_in = packed.size;
    char *bytes = NULL, *larger;
    for (size_t room = MINI_SIZE_FIRST;
         result == LZMA_OK && room <= MINI_SIZE_MAX && (larger = realloc(bytes, room)); room *= 2) {
        bytes = larger;
        stream.next_out = (uint8_t *)bytes + stream.total_out;
        stream.avail_out = room - stream.total_out;
        result = lzma_code(&stream, LZMA_FINISH);
    }
    *size = stream.total_out;
    lzma_end(&stream);
    if (result == LZMA_STREAM_END)
        return bytes;
    free(bytes);
    return NULL;
}

static void offer_mini_debug_info(struct progress *progress)
{
    struct bytes packed = elf_file_section(&progress->own, ".gnu_debugdata");
    size_t size;
    char *image = packed.size ? unpack_xz(packed, &size) : NULL;
    struct elf_file file = {image ? elf_memory(image, size) : NULL, -1};
    offer(progress, &file, DEBUG_MINI);
    elf_file_close(&file);
    free(image);
}

void debug_files_search(const struct debug_search *search)
{
    struct progress progress = {.search = search, .own.fd = -1};
    find_own_file(&progress);
    offer(&progress, &progress.own, DEBUG_OWN_FILE);
    if (!progress.done)
        search_separate_files(&progress);
    if (!progress.done && progress.own.elf)
        offer_mini_debug_info(&progress);
    char *fetched = progress.done ? NULL : debuginfod_fetch(search->module);
    if (fetched)
        offer_if_it_belongs(&progress, elf_file_open("%s", fetched), DEBUG_SERVER);
    free(fetched);
    elf_file_close(&progress.own);
}

static bool take_descriptor(const struct elf_file *file, enum debug_source source, void *fd)
{
    if (source != DEBUG_SEPARATE_FILE && source != DEBUG_SERVER)
        return false;
    *(int *)fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    return true;
}

int open_debug_file(const struct module *module, struct words debug_dirs)
{
    int fd = -1;
    debug_files_search(&(struct debug_search){module, NULL, 0, debug_dirs, take_descriptor, &fd});
    return fd;
}
