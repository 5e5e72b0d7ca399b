"""`luge attach`, on programs that check themselves all the while."""

import contextlib
import os
import random
import re
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path
from subprocess import PIPE

import pytest
from attaching import (
    attach,
    attach_for_some_work,
    attached,
    children,
    code_of,
    descriptors,
    has_code,
    maps,
    rows,
    running,
    started,
    status,
    wait_for_work,
    wait_until,
)
from support import FULL, LUGE, NATIVE, PROGRAMS, ROOT, luge, run
from traces import Trace

SOURCE = PROGRAMS / "attached.c"
FLAGS = ["-O2", "-D_GNU_SOURCE", "-pthread"]
ROUNDS = 10 if FULL else 2


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """programs(kind) builds the program: with sleds only, linked with Luge too, or plain."""
    folder = tmp_path_factory.mktemp("attached")

    def build(kind):
        path = folder / kind
        if path.exists():
            return path
        if kind == "linked":
            return NATIVE.build(SOURCE, "-D_GNU_SOURCE", output=path)
        sleds = ["-fxray-instrument", "-fxray-instruction-threshold=1"] if kind == "sleds" else []
        run("clang", *FLAGS, *sleds, "-c", SOURCE, "-o", f"{path}.o")
        run("clang", "-pthread", f"{path}.o", "-o", path)
        return path

    return build


@pytest.fixture
def program(programs):
    return programs("sleds")


@pytest.fixture(params=["sleds", "plain", full("linked")])
def each_kind(request, programs):
    return programs(request.param)


@pytest.mark.parametrize("jobs", ["tick", "tick compute"])
def test_calls_are_recorded_within_the_open_ones_and_the_code_is_put_back(each_kind, jobs):
    with running(each_kind, *jobs.split()) as app:
        code, files = code_of(app.pid), descriptors(app.pid)
        with attached(app.pid) as tool:
            assert not has_code(app.pid, code)
            wait_for_work(app.pid)
        assert tool.returncode == 0, tool.errors
        assert has_code(app.pid, code)
        assert descriptors(app.pid) == files
        assert status(app.pid, "Threads") == str(len(jobs.split()))
    found = rows()
    assert found["leaf"]["calls"] == pytest.approx(2 * found["branch"]["calls"], abs=8)
    assert found["main"]["calls"] == 1
    assert max(row["faults"] for row in found.values()) < 100_000
    assert found["main"]["total_ns"] >= found["tick"]["total_ns"] > 0


def test_a_thread_that_is_stopped_within_luges_code_has_its_open_calls(each_kind):
    with running(each_kind, "tiny", "tiny") as app:
        for _ in range(3):
            with attached(app.pid, "--ring", "1M"):
                wait_for_work(app.pid)
                wait_for_work(app.pid, 1)
            stacks = luge("flame", "-f", "folded", "--only", "main", "--only", "serve").stdout
            assert {line.split()[0] for line in stacks.splitlines()} == {"main", "serve"}


def test_luges_own_threads_and_calls_are_not_recorded(each_kind):
    with running(each_kind, "tick", "compute") as app:
        threads = set(map(int, os.listdir(f"/proc/{app.pid}/task")))
        for _ in range(2):
            attach_for_some_work(app.pid, "--patch", "libc")
            trace = Trace("luge.xray", "--skip", "leaf", "--skip", "branch")
            assert {tid for _, tid in trace.threads} == threads
            assert not [name for name in trace.counts if "pthread_create" in name]


def test_a_thread_that_only_waits_shows_where(program):
    with running(program, "ms=1000", "tick", "sleep") as app:
        attach(app.pid, duration="50ms")
    assert rows()["in_sleep"]["total_ns"] >= 45e6


@pytest.mark.parametrize(
    "jobs",
    ["allocate", full("compute"), full("load"), full("fork"), "allocate threads compute fork"],
)
def test_busy_threads_go_on_unharmed(each_kind, jobs):
    with running(each_kind, *jobs.split()) as app:
        code = code_of(app.pid)
        for _ in range(ROUNDS):
            attach(app.pid, "--ring", "1M", duration="5ms")
        assert has_code(app.pid, code)


@pytest.mark.parametrize(
    "jobs", [full("epoll"), full("sigtimedwait"), full("sleep"), full("poll"), "epoll poll sleep"]
)
def test_no_wait_ends_early(program, jobs):
    with running(program, "ms=500", *jobs.split()) as app:
        for _ in range(3):
            attach(app.pid, duration="50ms")
    times = [int(line.split()[1]) for line in app.lines if line.split()[0] in jobs.split()]
    assert len(times) >= len(jobs.split())
    assert min(times) >= 499


@pytest.mark.full
def test_a_timeout_in_memory_goes_on_with_the_time_that_is_left(program):
    """test_kernels.py has the other kinds."""

    def timeout_s():
        wait_until(lambda: status(app.pid, "State").startswith("S"))
        address = int(Path(f"/proc/{app.pid}/syscall").read_text().split()[3], 16)
        with open(f"/proc/{app.pid}/mem", "rb", buffering=0) as memory:
            seconds, ns = struct.unpack("qq", os.pread(memory.fileno(), 16, address))
        return seconds + ns / 1e9

    with started(program, "ms=1000000", "sigtimedwait", stdin=PIPE, stdout=PIPE) as app:
        assert app.stdout.readline() == "ready\n"
        assert timeout_s() == 1000
        time.sleep(1)
        attach(app.pid)
        assert 800 < timeout_s() < 999.9


def test_a_socket_with_a_timeout_sees_no_interruption(program):
    with running(program, "ms=100", "recv", "recv") as app:
        attach(app.pid)
    assert any(line.startswith("recv") for line in app.lines)


@pytest.mark.parametrize("jobs", ["signals", full("signals signals tick")])
def test_no_signal_is_lost(program, jobs):
    sent = 0
    with running(program, *jobs.split()) as app:
        for _ in range(ROUNDS):
            with subprocess.Popen([LUGE, "attach", str(app.pid), "--for", "1ms"]) as tool:
                while tool.poll() is None:
                    app.send_signal(signal.SIGRTMIN)
                    sent += 1
                    time.sleep(0.0005)
            assert tool.returncode == 0
    assert f"signals {sent}" in app.lines


@pytest.mark.full
@pytest.mark.parametrize("jobs", ["tick", "tick tick"])
def test_attaching_again_and_again_takes_no_more_memory(each_kind, jobs):
    def size():
        return len(maps(app.pid)), int(status(app.pid, "RssAnon").split()[0])

    with running(each_kind, *jobs.split()) as app:
        for _ in range(5):
            attach(app.pid, duration="10ms")
        mappings, kib = size()
        for _ in range(20):
            attach(app.pid, duration="10ms")
        assert size()[0] <= mappings + 6
        assert size()[1] <= kib + 160


@pytest.mark.parametrize("jobs", ["fork", "tick fork"])
def test_forks_are_followed(program, jobs):
    with running(program, *jobs.split()) as app:
        attach_for_some_work(app.pid, "--only", "in_child", thread=jobs.split().index("fork"))
    assert rows()["in_child"]["calls"] > 0
    assert "fiber" not in luge("info").stdout


def test_workers_are_taken_on_request(program):
    with running(program, "worker", "tick") as app:
        (worker,) = children(app.pid)
        code = code_of(worker)
        attach(app.pid, "-o", "one.xray")
        assert "and 1 of its workers" in attach(app.pid, "--workers").stderr
        assert has_code(worker, code)
    assert (rows("one.xray")["main"]["calls"], rows()["main"]["calls"]) == (1, 2)


def test_it_takes_options_and_control(program):
    with running(program, "tick") as app:
        assert f"luge attach {app.pid}" in luge("on", app.pid, status=1).stderr
        with attached(app.pid, "--control", "--off"):
            luge("on", app.pid, "leaf")
            wait_for_work(app.pid)
            assert "records already" in attach(app.pid, "-o", "other.xray", status=1).stderr
        assert status(app.pid, "Threads") == "1"
    assert list(rows()) == ["leaf"]
    assert not Path("other.xray").exists()


@pytest.mark.full
@pytest.mark.parametrize("jobs", ["tick", "tick epoll"])
def test_values_and_libcalls_come_and_go_with_each_attach(each_kind, jobs):
    flags = ["--libcalls", "--fast", "--args", "step@arg1/x"]
    with running(each_kind, *jobs.split()) as app:
        code = code_of(app.pid)
        for _ in range(2):
            attach_for_some_work(app.pid, *flags)
            assert rows()["usleep"]["calls"] > 0
            assert re.search(r"step.*arg1=0x\w+", luge("replay", "--only", "step").stdout)
        assert has_code(app.pid, code)
        attach_for_some_work(app.pid)
    assert "usleep" not in rows()
    assert "arg1" not in luge("replay").stdout


def test_ctrl_z_does_not_stop_a_recorder_that_threads_wait_for(program):
    with running(program, "tick") as app, attached(app.pid) as tool:
        assert int(status(tool.pid, "SigIgn"), 16) >> (signal.SIGTSTP - 1) & 1


def test_it_ends_with_the_process(program):
    with contextlib.ExitStack() as stack:
        with running(program, "tick") as app:
            tool = stack.enter_context(attached(app.pid))
            wait_for_work(app.pid)
        assert tool.wait(60) == 0
    assert rows()["tick"]["calls"] > 0


def test_the_code_is_put_back_when_luge_is_killed(program):
    with running(program, "tick", "compute") as app:
        code = code_of(app.pid)
        with attached(app.pid, "--ring", "1M") as tool:
            tool.kill()
            tool.wait()
            wait_until(lambda: has_code(app.pid, code))


def family(pid):
    with contextlib.suppress(OSError):
        return [pid, *(each for child in children(pid) for each in family(child))]
    return []


@pytest.mark.parametrize("jobs", ["compute", full("allocate"), full("compute allocate tick")])
def test_the_process_runs_on_whenever_all_of_luge_is_killed(each_kind, jobs):
    chance = random.Random(14)
    with running(each_kind, *jobs.split()) as app:
        for _ in range(4 * ROUNDS):
            command = [LUGE, "attach", str(app.pid), "--for", "1ms", "--ring", "1M"]
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as tool:
                while tool.poll() is None and len(family(tool.pid)) < 3:
                    continue
                time.sleep(chance.uniform(0, 0.02))
                for pid in reversed(family(tool.pid)):
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
        # Until its next event, the process may keep the dead recorder's output in use.
        last = ["--ring", "1M", "-o", "last.xray"]
        wait_until(lambda: attach(app.pid, *last, status=None).returncode == 0)


def refusal(pid):
    before = maps(pid)
    result = attach(pid, status=1)
    assert maps(pid) == before
    assert not Path("luge.xray").exists()
    return result.stderr


def test_a_stopped_process_stays_stopped(program):
    with running(program, "tick") as app:
        app.send_signal(signal.SIGSTOP)
        wait_until(lambda: status(app.pid, "State").startswith("T"))
        assert "kill -CONT" in refusal(app.pid)
        assert status(app.pid, "State").startswith("T")
        app.send_signal(signal.SIGCONT)
        with attached(app.pid):
            app.send_signal(signal.SIGSTOP)
            wait_until(lambda: status(app.pid, "State").startswith("T"))
        assert status(app.pid, "State").startswith("T")
        app.send_signal(signal.SIGCONT)
        attach(app.pid)


def test_a_process_with_another_tracer_is_refused(program):
    with running("strace", "-o", "/dev/null", program, "tick") as tracer:
        assert f"process {tracer.pid} traces it already" in refusal(*children(tracer.pid))


def call_numbers(names):
    """Of those that this CPU has, with commas."""
    source = "#include <sys/syscall.h>\n" + "".join(f"SYS_{name}\n" for name in names)
    words = run("gcc", "-E", "-P", "-", input=source).stdout.split()
    return ",".join(filter(str.isdigit, words))


def test_a_filter_that_would_kill_is_a_reason_to_refuse(program):
    with running(program, f"forbid={call_numbers(['socketpair'])}", "tick") as app:
        assert "seccomp filter" in refusal(app.pid)


@pytest.mark.parametrize("jobs", ["tick", full("tick tick")])
def test_the_calls_that_a_filter_is_checked_for_are_all_that_luge_makes(each_kind, jobs):
    checked = re.findall(r"X\((\w+)\)", (ROOT / "tools/attach/seccomp.c").read_text())
    allowed = call_numbers([*checked, "process_vm_readv", "exit_group", "wait4"])
    flags = ["--budget", "5", "--control", "--fast", "--trigger", "tick>1us"]
    flags += ["--libcalls", "--args", "leaf@arg1/s"]
    with running(each_kind, f"allow={allowed}", *jobs.split()) as app:
        # Only root outside a container may read a filter.
        result = attach(app.pid, *flags, duration="100ms", status=None)
        assert result.returncode == 0 or "cannot read" in result.stderr


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["gcc", "-static"], "linked statically"),
        full(["gcc", "-fsanitize=undefined"], "sanitizer"),
        full(["gcc", "go.s"], "a Go program"),
    ],
)
def test_programs_that_cannot_take_luge_are_refused(command, cause):
    Path("go.s").write_text('.section .go.buildinfo, "awR"\n.byte 1\n.section .note.GNU-stack\n')
    run(*command, *FLAGS, SOURCE, "-o", "app")
    with running("./app", "tick") as app:
        assert cause in refusal(app.pid)


@pytest.mark.full
def test_a_musl_program_is_refused():
    Path("app.c").write_text(
        '#include <stdio.h>\nint main(void) { puts("ready"); fflush(0); getchar(); puts("fine"); }'
    )
    run("musl-gcc", "app.c", "-o", "app")
    with running("./app") as app:
        assert "musl" in refusal(app.pid)


@pytest.mark.full
@pytest.mark.skipif(NATIVE.cpu != "x86_64", reason="few AArch64 hosts run 32-bit programs")
def test_a_32_bit_program_is_refused():
    Path("app.s").write_text(".globl _start\n_start: mov $29, %eax\nint $0x80\n")  # pause()
    run("gcc", "-m32", "-nostdlib", "-static", "app.s", "-o", "app")
    with started("./app") as app:
        wait_until(lambda: status(app.pid, "State").startswith("S"))
        assert "no 64-bit program" in refusal(app.pid)


@pytest.mark.full
def test_a_process_with_a_shadow_stack_is_refused(program, monkeypatch):
    run("gcc", *FLAGS, "-shared", "-fPIC", PROGRAMS / "as_if_shadow_stack.c", "-o", "mock.so")
    with running(program, "tick") as app:
        code = code_of(app.pid)
        monkeypatch.setenv("LD_PRELOAD", "./mock.so")
        assert "shadow stack" in refusal(app.pid)
        assert has_code(app.pid, code)


def test_the_log_names_the_command_of_the_process(program):
    with running(program, "tick", "ms=5") as app:
        attach(app.pid)
    assert f"{program} tick ms=5" in luge("info").stdout.replace("'", "")


def test_bad_arguments():
    assert "by its pid" in luge("attach", "redis", status=2).stderr
    assert "there is no process" in luge("attach", 2**22, status=1).stderr


def test_a_program_whose_files_have_been_replaced(program):
    libc = next(row[5].strip() for row in maps(os.getpid()) if "/libc.so" in row[-1])
    for path in (program, libc):
        shutil.copy(path, ".")
    with running(f"./{program.name}", "tick", env={"LD_LIBRARY_PATH": os.getcwd()}) as app:
        os.remove(program.name)
        os.remove(Path(libc).name)
        attach_for_some_work(app.pid)
    assert rows()["tick"]["calls"] > 0


@pytest.mark.parametrize("jobs", ["tick", full("tick tick")])
def test_a_container_without_luge(each_kind, jobs):
    needs = [word for word in run("ldd", each_kind).stdout.split() if word.startswith("/")]
    for path in needs:
        Path(f"root{path}").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, f"root{path}")
    shutil.copy(each_kind, "root/app")
    os.mkdir("root/proc")
    box = ["unshare", "-Urnpf", "--kill-child", "--mount-proc", "--root=root"]
    with running(*box, "/app", *jobs.split()) as outer:
        (pid,) = children(outer.pid)
        code = code_of(pid)
        for _ in range(2):
            attach_for_some_work(pid)
            assert rows()["main"]["calls"] == 1
        assert any("memfd:libelf" in row[-1] for row in maps(pid))
        assert has_code(pid, code)
