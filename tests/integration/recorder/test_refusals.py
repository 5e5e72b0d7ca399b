"""Luge waits for none of the program's locks, and lives with any system call being refused."""

import re

import pytest
from support import run
from traces import Trace

# All that libluge and the libraries that it uses call, but for exit_group.
CALLS = """
access brk chdir clock_getres clock_gettime clock_nanosleep clone clone3 close close_range connect
dup execve faccessat fallocate fchmod fcntl flock fstat fstatfs ftruncate futex getcwd geteuid
getpid getppid getrandom getrusage gettid ioctl kill lstat madvise membarrier memfd_create mmap
mprotect mremap munlock munmap newfstatat openat poll ppoll prctl pread64 prlimit64 pwrite64 pwritev
read readlink recvmsg rename renameat renameat2 rseq rt_sigaction rt_sigpending rt_sigprocmask
rt_sigtimedwait sched_yield sendto set_robust_list setsid setsockopt sigaltstack socket socketpair
tgkill unlink unlinkat wait4 write
""".split()


def numbers():
    macros = run("clang", "-dM", "-E", "-", input="#include <sys/syscall.h>").stdout
    return dict(re.findall(r"#define __NR_(\w+) (\d+)", macros))


@pytest.mark.parametrize("when", ["after", pytest.param("before", marks=pytest.mark.full)])
@pytest.mark.parametrize("part", range(4))
def test_the_program_runs_on_whichever_call_is_refused(program, when, part):
    known = numbers()
    for name in sorted(known.keys() & CALLS)[part::4]:
        result = program("filtered").run(
            "comes_through", known[name], when, status=None, timeout=60
        )
        assert result.returncode == 42, f"{name}: {result.stderr}"


def test_a_first_scope_inside_a_locked_allocator(program, how):
    options = "trigger=ref?ll>1h"
    result = program("locked_heap", "-fno-builtin").run(
        "toggles_meanwhile", how=how, options=options, timeout=30
    )
    assert Trace("luge.xray").paths == {"refill": 1} and "matches no" not in result.stderr
