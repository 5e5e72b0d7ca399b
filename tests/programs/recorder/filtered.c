/* Runs under a seccomp filter that refuses one system call, from before the start or after it. */
#include "../runtime/scenario.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

LEAF(work)

UNTRACED void refuse(long number)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    EXPECT(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
           !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

/* The exit status says that it came through; it needs no other call. */
SCENARIO(comes_through)
{
    const char *options = "ring=64K control=1 budget=50 trigger=scope>1us";
    if (given("before"))
        refuse(atol(argument));
    luge_start(options);
    if (!given("before"))
        refuse(atol(argument));
    errno = EDOM;
    REPEAT(3) {
        LUGE_SCOPE("scope", NULL);
        REPEAT(10000)
            work();
    }
    luge_off("work");
    luge_on("work");
    luge_snapshot("snapshot.xray", 0);
    luge_stop();
    luge_start(options);
    work();
    exit(errno == EDOM ? 42 : 1);
}
