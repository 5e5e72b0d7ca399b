#include "tools/sleds/binary.h"

#include "tools/base/message.h"
#include "tools/names/demangle.h"
#include "tools/names/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

void binary_open(struct binary *binary, const char *path)
{
    *binary = (struct binary){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        fail(EXIT_FAILURE, "cannot read %s: %s", path, strerror(errno));
    elf_version(EV_CURRENT);
    binary->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const char *failure = sled_map_read(&binary->map, binary->elf);
    if (failure)
        fail(EXIT_FAILURE, "cannot list the sleds of %s: %s", path, failure);
    binary->failure = image_open(&binary->image, binary->elf);
    if (binary->failure && binary->map.function_count)
        fail(EXIT_FAILURE, "cannot list the sleds of %s: %s", path, binary->failure);
    if (!binary->failure)
        binary->failure = survey_open(&binary->survey, &binary->image);
    binary->untraced = elf_file_section(&(struct elf_file){binary->elf, fd}, UNTRACED_SECTION);
    close(fd);
}

void binary_close(struct binary *binary)
{
    flow_free(&binary->flow);
    survey_close(&binary->survey);
    image_close(&binary->image);
    sled_map_free(&binary->map);
    elf_end(binary->elf);
}

struct sled_site binary_site(const struct binary *binary, const struct sled *sled)
{
    struct bytes code = image_code(&binary->image, sled->address);
    return (struct sled_site){sled->kind, sled->address, (const uint8_t *)code.start, code.size,
                              false};
}

void binary_put_name(struct text *out, const char *raw_name, bool keeps_raw)
{
    struct text plain = {0};
    if (keeps_raw || !demangle(raw_name, false, &plain))
        text_put(&plain, *raw_name ? raw_name : "(no symbol)");
    text_printable(out, (struct bytes){plain.start, plain.size});
    text_free(&plain);
}
