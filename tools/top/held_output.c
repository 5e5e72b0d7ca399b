#include "tools/top/held_output.h"

#include "fdr/read/log.h"
#include "tools/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { KEPT_BYTES = 64 << 10 };

static int file = -1, terminal = -1;

int held_output_file(void)
{
    if (file < 0 && ((file = fdr_temporary_file()) < 0 || fcntl(file, F_SETFL, O_APPEND)))
        fail(EXIT_FAILURE, "cannot make a temporary file: %s; set TMPDIR", strerror(errno));
    return file;
}

void held_output_begin(void)
{
    if (isatty(STDERR_FILENO) && (terminal = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0)
        dup2(held_output_file(), STDERR_FILENO);
}

static off_t start_of_kept(void)
{
    off_t size = lseek(file, 0, SEEK_END);
    return MAX(size - KEPT_BYTES, 0);
}

void held_output_trim(void)
{
    fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, start_of_kept());
}

void held_output_end(void)
{
    static char kept[KEPT_BYTES];
    if (terminal >= 0)
        dup2(terminal, STDERR_FILENO);
    off_t start = start_of_kept();
    ssize_t size = pread(file, kept, sizeof kept, start);
    if (start)
        say("the first %" PRIu64 " bytes of the command's output are left out", (uint64_t)start);
    fwrite(kept, 1, (size_t)MAX(size, 0), isatty(STDERR_FILENO) ? stderr : stdout);
    fflush(stdout);
}
