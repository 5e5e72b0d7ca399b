#include "tools/record/unreached.h"

#include "patcher/sled_map.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *cause_in_segments(Elf *elf)
{
    size_t size = 0;
    const char *file = elf_rawfile(elf, &size);
    const char *cause = "the command has sleds, but is linked statically without Luge's runtime; "
                        "link it with `luge cc`, which compilers.md shows for Rust too";
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (!file || segment.p_offset > size || segment.p_filesz > size - segment.p_offset)
            continue;
        const char *bytes = file + segment.p_offset;
        if (segment.p_type == PT_NOTE && memmem(bytes, segment.p_filesz, "Luge", sizeof "Luge"))
            return NULL;
        if (segment.p_type == PT_INTERP)
            cause = memmem(bytes, segment.p_filesz, "musl", strlen("musl"))
                        ? "the command has sleds, but is built for musl; Luge's runtime needs glibc"
                        : NULL;
    }
    return cause;
}

static bool changes_user(int fd)
{
    struct stat file;
    return fstat(fd, &file) == 0 && ((file.st_mode & S_ISUID && file.st_uid != getuid()) ||
                                     (file.st_mode & S_ISGID && file.st_gid != getgid()));
}

static bool has_sleds(Elf *elf)
{
    struct sled_map map;
    bool has = !sled_map_read(&map, elf) && map.function_count;
    sled_map_free(&map);
    return has;
}

const char *unreached_cause(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const char *cause = changes_user(fd)
                            ? "the command has sleds, but is set-user-ID or set-group-ID, and "
                              "so ignores Luge's environment; run `luge record` as its owner"
                            : cause_in_segments(elf);
    if (cause && !has_sleds(elf))
        cause = NULL;
    elf_end(elf);
    close(fd);
    return cause;
}
