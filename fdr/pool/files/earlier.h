/* Makes way for a new recording, and keeps what earlier ones left: the last log as PATH.old, and
 * those of programs that died as PATH.crash-1 and so on. */
#ifndef FDR_POOL_FILES_EARLIER_H
#define FDR_POOL_FILES_EARLIER_H

enum { CRASH_LOGS = 5 };

/* Puts a ring that nobody uses any more in the place of the output that stands for it. Waits if its
 * recorder is still writing the log. Returns 0 or -errno; -EBUSY if the ring is in use. */
int earlier_settle_ring(const char *output);

/* Comes before the output is set aside, which replaces PATH.old. */
void earlier_keep_crash(const char *output);

#endif
