#include "fdr/protocol/board.h"

#include "fdr/base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* Bounds the recorder's memory, whatever is asked. */
#define BOARD_SIZE_MAX (2ULL << 30)

/* The entries follow. */
struct header {
    _Atomic uint64_t used; /* Publishes that many bytes of them to board_find(). */
};

/* The question follows, and then the answer, each padded to 8 bytes. */
struct entry {
    uint64_t question_size, answer_size;
};

static uint64_t answer_offset(const struct entry *entry)
{
    return sizeof *entry + roundup(entry->question_size, 8);
}

static uint64_t entry_size(const struct entry *entry)
{
    return answer_offset(entry) + roundup(entry->answer_size, 8);
}

static void map(struct board *board, int fd, int rights)
{
    void *bytes = mmap(NULL, sizeof(struct header), rights, MAP_SHARED, fd, 0);
    *board = (struct board){bytes == MAP_FAILED ? NULL : bytes, sizeof(struct header)};
}

static bool resize(struct board *board, size_t size)
{
    void *bytes = mremap(board->bytes, board->mapped, size, MREMAP_MAYMOVE);
    if (bytes != MAP_FAILED)
        *board = (struct board){bytes, size};
    return bytes != MAP_FAILED;
}

void board_open(struct board *board, int fd)
{
    if (fd < 0)
        return;
    map(board, fd, PROT_READ);
    close(fd);
}

void board_close(struct board *board)
{
    if (board->bytes)
        munmap(board->bytes, board->mapped);
    board->bytes = NULL;
}

static uint64_t end_of(const struct board *board)
{
    return sizeof(struct header) + atomic_load(&((struct header *)board->bytes)->used);
}

struct iovec board_find(struct board *board, const void *question, size_t size)
{
    if (!board->bytes || !resize(board, end_of(board)))
        return (struct iovec){0};
    for (size_t at = sizeof(struct header); at < board->mapped;) {
        const struct entry *entry = (const void *)(board->bytes + at);
        if (entry->question_size == size && !memcmp(entry + 1, question, size))
            return (struct iovec){board->bytes + at + answer_offset(entry), entry->answer_size};
        at += entry_size(entry);
    }
    return (struct iovec){0};
}

void board_shrink(struct board *board)
{
    if (board->bytes)
        resize(board, sizeof(struct header));
}

/* A mapping of a descriptor that is open for reading can never be made writable, and the file's
 * mode keeps others from opening it anew. A seal would need Linux 5.1. */
void board_create(struct board_writer *writer)
{
    char path[32];
    *writer =
        (struct board_writer){.fd = memfd_create("luge-board", MFD_CLOEXEC), .reading_fd = -1};
    if (writer->fd < 0)
        return;
    snprintf(path, sizeof path, "/proc/self/fd/%d", writer->fd);
    if (!fchmod(writer->fd, S_IRUSR | S_IWUSR) && !ftruncate(writer->fd, sizeof(struct header)))
        map(&writer->view, writer->fd, PROT_READ | PROT_WRITE);
    if (!writer->view.bytes || (writer->reading_fd = open(path, O_RDONLY | O_CLOEXEC)) < 0) {
        board_close(&writer->view);
        close(writer->fd);
        writer->fd = -1;
    }
}

int board_add(struct board_writer *writer, const void *question, size_t size, int pipe,
              uint64_t answer_size)
{
    if (!writer->view.bytes || answer_size > BOARD_SIZE_MAX)
        return -ENOSPC;
    struct entry entry = {size, answer_size};
    uint64_t start = end_of(&writer->view), end = start + entry_size(&entry);
    const struct iovec head[] = {{&entry, sizeof entry}, {(void *)question, size}};
    if (end > MIN(BOARD_SIZE_MAX, output_size_limit()) || ftruncate(writer->fd, (off_t)end) ||
        pwritev(writer->fd, head, 2, (off_t)start) != (ssize_t)(sizeof entry + size))
        return -ENOSPC;
    for (off_t at = (off_t)(start + answer_offset(&entry)); answer_size;) {
        ssize_t moved = splice(pipe, NULL, writer->fd, &at, answer_size, 0);
        if (moved <= 0)
            return moved ? -ENOSPC : -EPIPE;
        answer_size -= (uint64_t)moved;
    }
    ((struct header *)writer->view.bytes)->used += end - start;
    return 0;
}
