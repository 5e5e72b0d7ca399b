/* The board is memory that only the recorder can write, for answers that a process has to trust.
 * Any process can change the pool, so nothing there may lead to an answer, not even an offset: a
 * process looks its whole question up here. Entries are never changed or removed. */
#ifndef FDR_PROTOCOL_BOARD_H
#define FDR_PROTOCOL_BOARD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

/* One process's view. It needs no descriptor and no rights. Context: one thread at a time. */
struct board {
    uint8_t *bytes; /* NULL if there is none. */
    size_t mapped;
};

/* Takes a descriptor from the recorder, or -1, and closes it. */
void board_open(struct board *board, int fd);
void board_close(struct board *board);

/* The answer to this question, aligned to 8 bytes; or NULL and 0. It is valid until the next call
 * with this view. */
struct iovec board_find(struct board *board, const void *question, size_t size);

/* Gives back the address space that board_find() has taken. */
void board_shrink(struct board *board);

/* The recorder's side. */
struct board_writer {
    struct board view;
    int fd, reading_fd; /* The second is for the processes. Both are -1 if there is no board. */
};

void board_create(struct board_writer *writer);

/* Adds an entry whose answer is the next `answer_size` bytes of a pipe. Returns 0; -EPIPE if the
 * pipe ends early; or -ENOSPC. */
int board_add(struct board_writer *writer, const void *question, size_t size, int pipe,
              uint64_t answer_size);

#endif
