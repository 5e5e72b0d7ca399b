"""`luge attach` from a shell script, so that tests/hosts/vm.py can run it on AArch64 too."""

import pytest
from attaching import rows
from support import HAS_VM, PROGRAMS

pytestmark = pytest.mark.full

START = """
set -e
luge=$1; shift
mkfifo input
"$@" <input >output &
pid=$!
exec 3>input
until grep -q ready output; do sleep 0.1; done
code() {
    range=$(grep -m1 ' r-xp ' /proc/$pid/maps | cut -d' ' -f1)
    first=$((0x${range%-*} / 4096))
    dd if=/proc/$pid/mem bs=4096 skip=$first count=$((0x${range#*-} / 4096 - first)) | md5sum
} 2>/dev/null
before=$(code)
"""
END = """
exec 3>&-
wait $pid || { cat output; exit 1; }
cat output
"""


def run_script(target, build, middle, *jobs):
    program = build(target, PROGRAMS / "attached.c", "-D_GNU_SOURCE").path
    script = START + middle + END
    luge = target.build_folder / "tools/luge"
    lines = target.run("sh", "-c", script, "sh", luge, program, *jobs).stdout.splitlines()
    assert lines[-1] == "fine"
    return lines


@pytest.mark.parametrize("jobs", ["tick", "compute", "tick epoll poll sleep sigtimedwait signals"])
def test_calls_are_recorded_and_the_code_is_put_back(real_kernel, build, jobs):
    script = 'for _ in 1 2; do $luge attach $pid --for 300ms 3>&-; [ "$(code)" = "$before" ]; done'
    run_script(real_kernel, build, script, *jobs.split())
    found = rows()
    assert found["main"]["calls"] == 1
    assert found["leaf"]["calls"] > 0


@pytest.mark.parametrize("job", ["epoll", "sleep", "poll"])
def test_a_wait_keeps_its_deadline(real_kernel, build, job):
    ms = 10000 if HAS_VM else 2000
    script = f"sleep {ms / 2000}; $luge attach $pid --for 1ms 3>&-"
    lines = run_script(real_kernel, build, script, f"ms={ms}", job)
    assert ms - 1 <= int(lines[1].split()[1]) < 1.4 * ms


@pytest.mark.parametrize("jobs", ["compute", "epoll"])
def test_a_borrowed_thread_finds_its_own_way_back(real_kernel, build, jobs):
    """The process that traces it is killed as soon as the thread is seen with signals blocked."""
    script = """
    for _ in 1 2; do
        $luge attach $pid --for 1ms 3>&- &
        tool=$!
        tracer=0 blocked=0
        until [ $tracer != 0 ] && [ "${blocked#ffff}" != $blocked ]; do
            [ -e /proc/$tool/exe ] || continue 2
            while read -r key value; do
                case $key in TracerPid:) tracer=$value;; SigBlk:) blocked=$value;; esac
            done </proc/$pid/status
        done
        kill -9 $tracer && echo killed
        wait $tool || true
    done
    $luge attach $pid --for 1ms 3>&-
    """
    run_script(real_kernel, build, script, jobs)
