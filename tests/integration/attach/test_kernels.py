"""`luge attach` from a shell script, so that tests/hosts/vm.py can run it on AArch64 too."""

import json
import struct
from itertools import pairwise
from pathlib import Path

import pytest
from attaching import rows
from support import HAS_VM, NATIVE, PROGRAMS, TARGETS, run

pytestmark = pytest.mark.full

SOURCE = PROGRAMS / "attached.c", "-D_GNU_SOURCE"
RESTART_SYSCALL = {"x86_64": 219, "aarch64": 128}
START = """
set -e
luge=$1; shift
mkfifo input
"$@" <input >output &
pid=$!
trap '[ $? = 0 ] || grep failed output' EXIT
exec 3>input
until grep -q ready output; do sleep 0.1; done
range=$(grep -m1 ' r-xp ' /proc/$pid/maps | cut -d' ' -f1)
first=$((0x${range%-*} / 4096))
code() {
    dd if=/proc/$pid/mem bs=4096 skip=$first count=$((0x${range#*-} / 4096 - first)) | md5sum
} 2>/dev/null
before=$(code)
cpu_time() { cut -d' ' -f14,15 /proc/$pid/stat; }
progress() {
    for _ in 1 2; do
        seen=$(cpu_time)
        while [ "$(cpu_time)" = "$seen" ]; do sleep 0.02; done
    done
}
"""
END = """
exec 3>&-
wait $pid
cat output
"""


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """The program without sleds or Luge."""
    path = tmp_path_factory.mktemp("plain") / "attached"
    run(*(TARGETS[0] if HAS_VM else NATIVE).driver(), "-O2", "-pthread", *SOURCE, "-o", path)
    return path


def run_script(target, program, middle, jobs, end=END):
    luge = target.build_folder / "tools/luge"
    result = target.run("sh", "-c", START + middle + end, "sh", luge, program, *jobs.split())
    assert end != END or result.stdout.endswith("fine\n")
    return result


@pytest.mark.parametrize(("jobs", "has_sleds"), [("tick", True), ("compute", False)])
def test_calls_are_recorded_and_the_code_is_put_back(real_kernel, build, plain, jobs, has_sleds):
    script = """
    for _ in 1 2; do
        $luge attach $pid --ring 1M 3>&- 2>errors &
        tool=$!
        until grep -q recording errors; do kill -0 $tool; sleep 0.05; done
        [ "$(code)" != "$before" ]
        progress
        kill $tool
        wait $tool
        [ "$(code)" = "$before" ]
        rm errors
    done
    """
    run_script(real_kernel, build(real_kernel, *SOURCE).path if has_sleds else plain, script, jobs)
    found = rows()
    assert found["main"]["calls"] == 1
    assert found["leaf"]["calls"] > 0


@pytest.mark.parametrize(
    "jobs",
    [
        "ms=1 epoll",
        "ms=100 recv epoll poll sleep sigtimedwait",
        "allocate fork threads",
    ],
)
def test_threads_in_waits_and_locks_go_on_unharmed(real_kernel, plain, jobs):
    script = """
    for _ in 1 2; do $luge attach $pid --for 1ms --ring 1M 3>&-; done
    [ "$(code)" = "$before" ]
    """
    run_script(real_kernel, plain, script, jobs)


def test_no_signal_frame_of_ours_stays_on_the_stack(real_kernel, plain):
    """On AArch64 the next attach would take it for the program's, and let an EINTR through."""
    script = """
    until grep -q '^State:.S' /proc/$pid/status; do sleep 0.05; done
    set -- $(cut -d' ' -f8,9 /proc/$pid/syscall)
    $luge attach $pid --for 1ms 3>&-
    dd if=/proc/$pid/mem bs=8 skip=$(($1 / 8 - 2048)) count=2048 of=stack 2>/dev/null
    echo $1 $2
    """
    result = run_script(real_kernel, plain, script, "ms=1000000 epoll", end="kill $pid")
    sp, pc = (int(word, 0) for word in result.stdout.split())
    words = struct.unpack("<2048Q", Path("stack").read_bytes())
    assert not any(a == sp and pc - 4 <= b <= pc for a, b in pairwise(words))


def test_no_signal_is_lost(real_kernel, plain):
    script = """
    $luge attach $pid --for 1ms 3>&- &
    tool=$! sent=0
    while [ -e /proc/$tool/exe ]; do kill -34 $pid; sent=$((sent + 1)); sleep 0.002; done
    wait $tool
    echo signals $sent
    """
    lines = run_script(real_kernel, plain, script, "signals").stdout.splitlines()
    assert lines[0] == lines[-2]


@pytest.mark.parametrize("job", ["epoll", "sleep"])
def test_a_wait_keeps_its_deadline(real_kernel, plain, job):
    """Either it goes on with less time, or the kernel goes on with the deadline that it had."""
    script = """
    blocked() { until grep -q '^State:.S' /proc/$pid/status; do sleep 0.05; done; }
    blocked
    sleep 1
    $luge attach $pid --for 1ms 3>&-
    blocked
    cat /proc/$pid/syscall
    """
    result = run_script(real_kernel, plain, script, f"ms=1000000 {job}", end="kill $pid")
    number, *arguments = (int(word, 0) for word in result.stdout.split())
    if job == "epoll":
        assert 1_000_000 - 120_000 < arguments[3] < 1_000_000 - 100
    else:
        assert number == RESTART_SYSCALL[real_kernel.cpu]


def test_top(real_kernel, plain):
    script = """
    $luge top $pid --budget 0 --format json 3>&- 2>errors >table &
    tool=$!
    until grep -q watching errors; do kill -0 $tool; sleep 0.05; done
    progress
    kill $tool
    wait $tool
    """
    run_script(real_kernel, plain, script, "tick")
    calls = {row["function"]: row["calls"] for row in json.loads(Path("table").read_text())["rows"]}
    assert calls["leaf"] == pytest.approx(2 * calls["branch"], abs=4)


if HAS_VM:

    def test_yama_is_named_as_the_cause(real_kernel, plain):
        """Only the virtual machine's setting is ours to change."""
        script = """
        scope=/proc/sys/kernel/yama/ptrace_scope
        earlier=$(cat $scope)
        echo 2 >$scope
        unshare -r $luge attach $pid 3>&- && exit 1
        echo $earlier >$scope
        """
        assert "ptrace_scope=0" in run_script(real_kernel, plain, script, "tick").stderr


@pytest.mark.parametrize("jobs", ["compute", "epoll"])
def test_a_borrowed_thread_finds_its_own_way_back(real_kernel, plain, jobs):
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
    run_script(real_kernel, plain, script, jobs)
