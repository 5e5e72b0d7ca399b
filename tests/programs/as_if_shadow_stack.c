/* Preloaded into `luge`, it makes every thread seem to have a hardware shadow stack. */
#include <dlfcn.h>
#include <stdint.h>
#include <sys/uio.h>

enum { GET_REGISTER_SET = 0x4204, X86_SHADOW_STACK = 0x204, ARM_GUARDED_STACK = 0x410 };

long ptrace(int request, int tid, uintptr_t set, struct iovec *part)
{
    if (request != GET_REGISTER_SET || (set != X86_SHADOW_STACK && set != ARM_GUARDED_STACK))
        return ((__typeof__(ptrace) *)dlsym(RTLD_NEXT, "ptrace"))(request, tid, set, part);
    *(uint64_t *)part->iov_base = 1;
    return 0;
}
