#include "tools/names/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* Merely opening a device can set it off. O_PATH opens nothing, and holds on to the file between
 * the check and the real open. */
static int open_regular(const char *path)
{
    const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    int held = open(path, O_PATH | O_CLOEXEC), fd = -1;
    if (held < 0)
        return -1;
    struct stat status;
    if (!fstat(held, &status) && S_ISREG(status.st_mode) && status.st_size > EI_NIDENT) {
        char again[32];
        snprintf(again, sizeof again, "/proc/self/fd/%d", held);
        if ((fd = open(again, flags)) < 0 && errno == ENOENT) /* /proc is not mounted. */
            fd = open(path, flags);
    }
    close(held);
    return fd;
}

struct elf_file elf_file_open(const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    size_t length = (size_t)vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    struct elf_file file = {NULL, length < sizeof path ? open_regular(path) : -1};
    elf_version(EV_CURRENT);
    file.elf = elf_begin(file.fd, ELF_C_READ, NULL);
    if (elf_kind(file.elf) != ELF_K_ELF)
        elf_file_close(&file);
    return file;
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    if (file->fd >= 0)
        close(file->fd);
    *file = (struct elf_file){NULL, -1};
}

struct bytes elf_file_section(const struct elf_file *file, const char *name)
{
    size_t strings = 0;
    elf_getshdrstrndx(file->elf, &strings);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *found =
            gelf_getshdr(section, &header) ? elf_strptr(file->elf, strings, header.sh_name) : NULL;
        const Elf_Data *data = found && !strcmp(found, name) ? elf_rawdata(section, NULL) : NULL;
        if (data && data->d_buf)
            return (struct bytes){data->d_buf, data->d_size};
    }
    return (struct bytes){0};
}

uint32_t elf_file_crc(const struct elf_file *file)
{
    unsigned char piece[32 << 10];
    uLong crc = 0;
    ssize_t size;
    for (off_t at = 0; (size = pread(file->fd, piece, sizeof piece, at)) > 0; at += size)
        crc = crc32(crc, piece, (uInt)size);
    return (uint32_t)crc;
}
