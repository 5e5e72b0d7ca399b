#include "tools/cc/gcc/map_names.h"

#include "tools/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool map_names_may_be_numbered(void)
{
    const char *options = getenv("COLLECT_GCC_OPTIONS");
    return options && !strstr(options, "'-S'") && !strstr(options, "'-pipe'") &&
           !strstr(options, "'-save-temps");
}

void map_names_cut_numbers(const char *object_path)
{
    int fd = open(object_path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        fail(EXIT_FAILURE, "cannot open %s: %s", object_path, strerror(errno));
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    size_t index;
    GElf_Shdr header;
    Elf_Data *names;
    /* The output may be /dev/null. */
    if (elf_getshdrstrndx(elf, &index) == 0 && gelf_getshdr(elf_getscn(elf, index), &header) &&
        (names = elf_rawdata(elf_getscn(elf, index), NULL))) {
        char *at = names->d_buf, *end = at + names->d_size;
        while ((at = memmem(at, (size_t)(end - at), NUMBERED_MAP_SECTION,
                            strlen(NUMBERED_MAP_SECTION))))
            *(at += strlen(MAP_SECTION)) = '\0';
        if (pwrite(fd, names->d_buf, names->d_size, (off_t)header.sh_offset) !=
            (ssize_t)names->d_size)
            fail(EXIT_FAILURE, "cannot write %s: %s", object_path, strerror(errno));
    }
    elf_end(elf);
    close(fd);
}
