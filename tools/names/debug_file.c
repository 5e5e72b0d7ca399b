#include "tools/names/debug_file.h"

#include "patcher/sled_map.h"
#include "tools/base/text.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <unistd.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

static int open_file(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

/* The name in the module's .gnu_debuglink, if it is still there and has one; else NAME.debug. */
static void add_debug_name(struct text *name, const char *path)
{
    int fd = open_file(path);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const char *link =
        elf_kind(elf) == ELF_K_ELF ? dwelf_elf_gnu_debuglink(elf, &(GElf_Word){0}) : NULL;
    text_format(name, link ? "%s" : "%s.debug", basename(link ? link : path));
    elf_end(elf);
    if (fd >= 0)
        close(fd);
}

/* Does nothing if `fd` is a find already. Empties `path`. */
static int try_path(int fd, const struct module *module, struct text *path)
{
    const char *name = text_string(path);
    path->size = 0;
    if (fd >= 0 || (fd = open_file(name)) < 0)
        return fd;
    struct sled_map found = {0};
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    bool matches = !sled_map_read_symbols(&found, elf) &&
                   found.build_id_size == module->build_id_size &&
                   !memcmp(found.build_id, module->build_id, found.build_id_size);
    sled_map_free(&found);
    elf_end(elf);
    if (!matches)
        close(fd);
    return matches ? fd : -1;
}

int open_debug_file(const struct module *module, struct words debug_dirs)
{
    if (!module->build_id_size)
        return -1;
    elf_version(EV_CURRENT);
    const char *file = module->path;
    int folder_size = (int)(basename(file) - file);
    struct text path = {0}, name = {0};
    add_debug_name(&name, file);
    int fd = -1;
    for (size_t i = 0; i <= debug_dirs.count; i++) {
        const char *folder = i < debug_dirs.count ? debug_dirs.items[i] : SYSTEM_DEBUG_DIR;
        text_format(&path, "%s/.build-id/", folder);
        for (uint32_t byte = 0; byte < module->build_id_size; byte++)
            text_format(&path, "%02x%s", module->build_id[byte], byte ? "" : "/");
        text_put(&path, ".debug");
        fd = try_path(fd, module, &path);
        text_format(&path, "%s/%s", folder, name.start);
        fd = try_path(fd, module, &path);
    }
    text_format(&path, "%.*s%s", folder_size, file, name.start);
    fd = try_path(fd, module, &path);
    text_format(&path, "%.*s.debug/%s", folder_size, file, name.start);
    fd = try_path(fd, module, &path);
    text_free(&path);
    text_free(&name);
    return fd;
}
