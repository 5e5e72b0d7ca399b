#include "tools/output/destination.h"

#include "fdr/base/output.h"
#include "fdr/read/window.h"
#include "tools/base/message.h"
#include "tools/base/progress.h"
#include "tools/output/gzip.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

struct destination {
    int fd;
    const char *shown_name;
    bool compressed, owns_fd, is_terminal;
    _Atomic uint64_t size;
    struct gzip gzip;
    char path[PATH_MAX];
    struct output_draft draft; /* Its name is empty unless there is one to publish or remove. */
};

/* Static, for the sake of the handlers that remove a draft. */
static struct destination current;

static void remove_draft(void)
{
    if (current.draft.name[0])
        unlink(current.draft.name);
}

static void die_of(int signal_number)
{
    remove_draft();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static _Noreturn void refuse(int error)
{
    progress_erase();
    fail(EXIT_FAILURE, "cannot write %s: %s", current.shown_name,
         error == ENOSPC  ? "No space left on device; free some, or choose another output"
         : error == EFBIG ? "File too large; raise `ulimit -f`, or choose another output"
                          : output_trouble(-error));
}

static void refuse_input(const struct stat *output, const char *input)
{
    struct stat file;
    if (input && !(strcmp(input, "-") ? stat(input, &file) : fstat(STDIN_FILENO, &file)) &&
        S_ISREG(file.st_mode) && file.st_dev == output->st_dev && file.st_ino == output->st_ino)
        fail(EXIT_FAILURE, "cannot write %s: it is the input %s; choose another output",
             current.shown_name, input);
}

static void refuse_inputs(const struct stat *output, const struct trace_request *inputs)
{
    for (size_t i = 0; i < inputs->logs.count; i++)
        refuse_input(output, inputs->logs.items[i]);
    refuse_input(output, inputs->instr_map);
}

static void refuse_if_recording(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (output_has_users(path) || (fd >= 0 && output_in_use(fd)))
        refuse(EBUSY);
    if (fd >= 0)
        close(fd);
}

static void start_draft(const char *path)
{
    /* A link stays a link: its target is replaced. */
    const char *target = realpath(path, current.path) ? current.path : path;
    int error = output_draft(&current.draft, target);
    if (error)
        refuse(-error);
    current.fd = current.draft.fd;
    atexit(remove_draft);
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        if (signal(fatal[i], die_of) == SIG_IGN)
            signal(fatal[i], SIG_IGN);
}

struct destination *destination_of_fd(int fd)
{
    current = (struct destination){.fd = fd, .shown_name = "the output"};
    signal(SIGXFSZ, SIG_IGN);
    return &current;
}

struct destination *destination_open(const char *path, const struct trace_request *inputs)
{
    bool standard = !path || !strcmp(path, "-") || !strcmp(path, "/dev/stdout");
    destination_of_fd(STDOUT_FILENO);
    current.shown_name = standard ? "to standard output" : path;
    struct stat file;
    bool exists = !(standard ? fstat(STDOUT_FILENO, &file) : stat(path, &file));
    if (exists)
        refuse_inputs(&file, inputs);
    current.is_terminal = standard && isatty(STDOUT_FILENO);
    if (standard)
        return &current;
    const char *ending = strrchr(path, '.');
    current.compressed = ending && !strcmp(ending, ".gz");
    if (exists && !S_ISREG(file.st_mode)) {
        current.owns_fd = true;
        if ((current.fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY)) < 0)
            refuse(errno);
        return &current;
    }
    if (exists)
        refuse_if_recording(path);
    start_draft(path);
    if (exists)
        fchmod(current.fd, file.st_mode & ACCESSPERMS);
    return &current;
}

size_t destination_width(const struct destination *destination)
{
    if (destination->fd != STDOUT_FILENO)
        return 0;
    const char *columns = getenv("COLUMNS");
    long stated = columns ? strtol(columns, NULL, 10) : 0;
    struct winsize size;
    return stated > 0                                  ? (size_t)stated
           : ioctl(destination->fd, TIOCGWINSZ, &size) ? 0
                                                       : size.ws_col;
}

void destination_pack(struct destination *destination, struct text *text)
{
    destination->size += text->size;
    if (destination->compressed && text->size)
        gzip_pack(text);
}

static void write_out(const struct destination *destination, struct text *text)
{
    if (destination->is_terminal)
        progress_forbid();
    for (size_t done = 0; done < text->size;) {
        ssize_t size =
            TEMP_FAILURE_RETRY(write(destination->fd, text->start + done, text->size - done));
        if (size < 0 && errno == EPIPE)
            exit(EXIT_FAILURE);
        if (size < 0)
            refuse(errno);
        done += (size_t)size;
    }
    text->size = 0;
}

void destination_write_packed(struct destination *destination, struct text *text)
{
    if (destination->compressed && text->size)
        gzip_join(&destination->gzip, text);
    write_out(destination, text);
}

void destination_write(struct destination *destination, struct text *text)
{
    destination_pack(destination, text);
    destination_write_packed(destination, text);
}

void destination_copy(struct destination *destination, int fd)
{
    enum { COPY_SIZE = 1 << 20 };
    struct text text = {0};
    ssize_t size;
    for (uint64_t at = 0; (size = fdr_read_at(fd, text_room(&text, COPY_SIZE), COPY_SIZE, at));
         at += (uint64_t)size) {
        if (size < 0)
            fail(EXIT_FAILURE, "cannot read a temporary file: %s", strerrordesc_np(errno));
        text.size = (size_t)size;
        destination_write(destination, &text);
    }
    text_free(&text);
}

uint64_t destination_close(struct destination *destination)
{
    if (destination->compressed) {
        struct text end = {0};
        gzip_end(&destination->gzip, &end);
        write_out(destination, &end);
        text_free(&end);
    }
    int error = destination->owns_fd && close(destination->fd) ? -errno : 0;
    if (destination->draft.name[0])
        error = output_publish(&destination->draft, 0, true);
    destination->draft.name[0] = '\0';
    if (error)
        refuse(-error);
    return destination->size;
}
