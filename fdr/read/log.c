#include "fdr/read/log.h"

#include "fdr/format/checksum.h"
#include "fdr/read/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BASIC_VERSION_MAX = 3 };

int fdr_temporary_file(void)
{
    const char *folder = getenv("TMPDIR");
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/luge-XXXXXX", folder && *folder ? folder : P_tmpdir);
    int fd = mkostemp(name, O_CLOEXEC);
    if (fd >= 0)
        unlink(name);
    return fd;
}

void *fdr_grow(struct fdr_log *log, void *items, size_t count, size_t item_size)
{
    if (count & (count - 1))
        return items;
    void *larger = reallocarray(items, count ? 2 * count : 1, item_size);
    if (!larger)
        log->failure = strerrordesc_np(ENOMEM);
    return larger;
}

void fdr_add_fault(struct fdr_log *log, struct fdr_fault fault)
{
    if (log->fault_count < FDR_FAULTS_LISTED)
        log->faults[log->fault_count] = fault;
    log->fault_count++;
    log->faulty_bytes += fault.size;
}

bool fdr_is_binary_log(const void *start, size_t size)
{
    const uint8_t *bytes = start;
    return size >= 4 && bytes[0] && !bytes[1] && bytes[2] <= FDR_TYPE_FDR && !bytes[3];
}

/* All of Luge's header but the clock's rate is constant. If the checksum suits the constants, the
 * header is Luge's whatever has become of them. */
static void check_header(struct fdr_log *log)
{
    struct fdr_header *found = &log->header, sound = fdr_luge_header(found->ticks_per_second);
    sound.checksum = fdr_header_checksum(sound);
    bool claims_checksums = !memcmp(found->luge_magic, sound.luge_magic, sizeof sound.luge_magic) &&
                            found->luge_version == sound.luge_version;
    log->has_checksums = claims_checksums || found->checksum == sound.checksum;
    if (!log->has_checksums || !memcmp(found, &sound, sizeof sound))
        return;
    log->rate_is_doubtful = found->checksum != sound.checksum;
    fdr_add_fault(log, (struct fdr_fault){0, sizeof sound, "a damaged header"});
    *found = sound;
}

static const char *read_header(struct fdr_log *log)
{
    struct fdr_header *header = &log->header;
    ssize_t size = pread(log->fd, header, sizeof *header, 0);
    if (size < 0)
        return strerrordesc_np(errno);
    if (!fdr_is_binary_log(header, (size_t)size))
        return "it is not an XRay log";
    if ((size_t)size < sizeof *header)
        return "it ends inside its header; record it again";
    check_header(log);
    if (header->version > (header->type == FDR_TYPE_FDR ? FDR_VERSION : BASIC_VERSION_MAX))
        return "its version is unknown: Luge reads FDR versions 1 to 5 and basic mode 1 to 3";
    log->dialect.is_luge = header->type == FDR_TYPE_FDR && header->version == FDR_VERSION &&
                           !memcmp(header->luge_magic, FDR_LUGE_MAGIC, sizeof header->luge_magic);
    if (log->dialect.is_luge && header->luge_version > FDR_LUGE_VERSION)
        return "a later version of Luge wrote it; read it with that version";
    log->dialect.version = header->version;
    return NULL;
}

const char *fdr_open(struct fdr_log *log, int fd)
{
    *log = (struct fdr_log){.fd = fd};
    log->failure = read_header(log);
    if (!log->failure && log->header.type == FDR_TYPE_BASIC)
        fdr_rewrite_basic(log);
    if (!log->failure)
        fdr_index(log);
    return log->failure;
}

void fdr_close(struct fdr_log *log)
{
    for (size_t i = 0; i < log->block_count; i++)
        if (!log->blocks[i].is_shared)
            free(log->blocks[i].payload);
    free(log->blocks);
    free(log->runs);
    free(log->buffers);
    if (log->fd >= 0)
        close(log->fd);
    *log = (struct fdr_log){.fd = -1};
}

bool fdr_run_is_intact(const struct fdr_run *run, const uint8_t *bytes)
{
    if (!run->has_checksum)
        return true;
    struct fdr_segment_head head = *(const struct fdr_segment_head *)bytes;
    size_t size = run->size - sizeof head;
    /* A log that is being written: the segment has grown since it was listed. */
    if (head.note.count > size)
        return true;
    uint64_t hash = XXH64(bytes + sizeof head, size, fdr_segment_seed(run->thread));
    return head.cpu.checksum == fdr_segment_checksum(head, hash);
}
