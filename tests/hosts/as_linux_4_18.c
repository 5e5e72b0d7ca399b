/* usage: as_linux_4_18 COMMAND...
 * Runs the command with later system calls, and later flags of those that Luge makes, refused as
 * Linux 4.18 refuses them. For x86-64. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LAST_CALL = 334, LAST_ADVICE = 19, LAST_MEMBARRIER = 64 };
enum { FIRST_TWO_FLAGS = 3, FIRST_THREE_FLAGS = 7 };

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define REFUSE_ABOVE(most, error)                    \
    BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, most, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define LIMIT(call, argument, most)                                                        \
    LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 3), LOAD(args[argument]), \
        REFUSE_ABOVE(most, EINVAL)

int main(int count, char **words)
{
    struct sock_filter rules[] = {
        LOAD(nr),
        REFUSE_ABOVE(LAST_CALL, ENOSYS),
        LIMIT(madvise, 2, LAST_ADVICE),
        LIMIT(membarrier, 0, LAST_MEMBARRIER),
        LIMIT(getrandom, 2, FIRST_TWO_FLAGS),
        LIMIT(mremap, 3, FIRST_TWO_FLAGS),
        LIMIT(memfd_create, 1, FIRST_THREE_FLAGS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (count > 1 && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
        !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        execvp(words[1], words + 1);
    perror("as_linux_4_18");
    return 1;
}
