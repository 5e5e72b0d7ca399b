/* Whether a seccomp filter would punish the target for one of Luge's system calls. A filter that
 * only makes calls fail is no danger. */
#ifndef TOOLS_ATTACH_SECCOMP_H
#define TOOLS_ATTACH_SECCOMP_H

/* Refuses the process if so, or if that cannot be found out. */
void seccomp_check(void);

#endif
