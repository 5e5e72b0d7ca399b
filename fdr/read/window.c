#include "fdr/read/window.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

ssize_t fdr_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    size_t done = 0;
    for (ssize_t got = 1; got && done < size; done += (size_t)got) {
        got = TEMP_FAILURE_RETRY(
            pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done)));
        if (got < 0)
            return got;
    }
    return (ssize_t)done;
}

static void fill(struct fdr_window *window, uint64_t offset, size_t size)
{
    if (size > window->capacity) {
        free(window->bytes);
        window->bytes = malloc(size);
        window->capacity = window->bytes ? size : 0;
    }
    ssize_t got = window->bytes ? fdr_read_at(window->fd, window->bytes, size, offset) : -1;
    if (got < 0 && !window->error)
        window->error = errno;
    window->start = offset;
    window->size = (size_t)MAX(got, 0);
}

struct fdr_view fdr_window_at(struct fdr_window *window, uint64_t offset, size_t wanted)
{
    if (!window->bytes || offset < window->start || offset + wanted > window->start + window->size)
        fill(window, offset, MAX(MAX(wanted, window->stride), 1));
    size_t skipped = offset - window->start;
    return (struct fdr_view){window->bytes + skipped, window->size - skipped};
}

size_t fdr_window_decode(struct fdr_window *window, struct fdr_dialect dialect, uint64_t offset,
                         uint64_t end, struct fdr_record *record)
{
    size_t size = MIN(FDR_METADATA_SIZE, end - offset);
    for (;;) {
        struct fdr_view view = fdr_window_at(window, offset, size);
        if (view.size < size)
            return 0;
        size_t at_hand = MIN(view.size, end - offset);
        size = fdr_decode(dialect, view.bytes, at_hand, record);
        if (size <= at_hand || size > end - offset)
            return size;
    }
}

void fdr_window_free(struct fdr_window *window)
{
    free(window->bytes);
    window->bytes = NULL;
    window->size = window->capacity = 0;
}
