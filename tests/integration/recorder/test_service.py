"""One recorder serves a whole tree of processes, and the program never sees it."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from scenarios import (
    LOG,
    logs,
    recorder_of,
    recorders,
    told,
    wait_for_recorders,
    wait_until,
    without_a_recorder,
)
from support import luge, run
from traces import Trace, count_calls


def bytes_on_disk():
    return sum(path.stat().st_size for path in Path().iterdir())


def test_a_forking_server_from_its_start_to_a_crash(service):
    """As root, its workers have no rights."""
    with service("ring=2M control=1 trigger=handle_request>100ms") as server:
        server.order("fh")
        os.truncate(LOG, 0)
        server.order("frs")
        wait_until(lambda: logs("luge.slow-*.xray"))
        assert "switched off in 4 processes" in luge("off", server.worker).stdout
        server.order("hf")
        luge("on", server.process.pid, "handle_request", "doomed")
        crashed = server.worker
        server.order("kr")
        assert bytes_on_disk() < 8 << 20
        assert not re.search("not so|cannot", server.finish())
    wait_for_recorders()
    slow = [Trace(log) for log in logs("luge.slow-*.xray")]
    assert sum(trace.paths["handle_request/query"] for trace in slow) == 1
    assert [name for name in os.listdir() if ".slow-" not in name] == [LOG]
    trace = Trace(LOG)
    assert Path(LOG).stat().st_size < 2.1 * 2**20 and set(trace.losses) == {"overwritten_calls"}
    assert "leaves no thread" in Trace(LOG, "--process", "other").warnings
    assert Trace(LOG, "--process", crashed).paths == {
        "handle_request>": 1,
        "handle_request>/doomed>": 1,
    }
    crash = trace.only("doomed").start
    assert [call.path for call in trace.calls if call.start > crash] == ["handle_request"] * 3


def test_orders_reach_every_process_and_later_ones(service, how):
    with service("control=1 off=1", how=how) as server:
        server.order("r")
        luge("on", server.worker, "parse")
        server.order("rhr")
        status = luge("status", server.worker).stdout
        luge("off", server.process.pid)
        server.order("rhr")
        server.finish()
    assert "has 4 processes" in status and re.search(r"on +1 of \d+ functions: parse\n", status)
    assert list(Trace(LOG).by_pid().values()) == [{"parse": 1}] * 6


def test_a_stopped_worker_is_named_and_follows_later(service):
    with service("control=1") as server:
        os.kill(server.worker, signal.SIGSTOP)
        wait_until(lambda: "(stopped)" in Path(f"/proc/{server.worker}/status").read_text())
        assert "1 process is stopped" in luge("off", server.process.pid).stderr
        os.kill(server.worker, signal.SIGCONT)
        assert re.search(r"on +0 of", luge("status", server.worker).stdout)
        server.order("r")
        server.finish()
    assert not Trace(LOG).calls


@pytest.mark.full
@pytest.mark.parametrize("asker", [0, 4321])
def test_control_from_the_host_into_a_rootless_container(program, public, asker):
    os.chown(public.folder, 4321, 4321)
    command = public(program("service")).command("serves", "keeps_root")
    sandbox = ["unshare", "-rmpfn", "--mount-proc", "env", "LUGE_OPTIONS=control=1 off=1"]
    as_owner = {"user": 4321, "group": 4321, "cwd": public.folder}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*sandbox, *command], env=public.environment, **as_owner, **pipes) as box:
        box.stdout.readline()
        pid = Path(f"/proc/{box.pid}/task/{box.pid}/children").read_text().strip()
        assert "denied" in run(public.luge, "on", pid, user=65534, status=1).stderr
        as_asker = {**as_owner, "user": asker, "group": asker}
        assert "in 4 processes" in run(public.luge, "on", pid, "parse", **as_asker).stdout
        print("r", end="", file=box.stdin, flush=True)
        box.stdout.readline()
        run(public.luge, "snapshot", pid, "-o", "now.xray", **as_asker)
    assert box.returncode == 0
    for log in "now.xray", LOG:
        assert Trace(public.folder / log).paths == {"parse": 3}


@pytest.mark.parametrize(
    "role", ["plain", "subreaper", pytest.param("init", marks=pytest.mark.full)]
)
def test_the_program_never_sees_its_recorder(program, role):
    prefix = ["unshare", "-rpf"] if role == "init" else []
    result = run(*prefix, *program("service").command("looks_for_the_recorder", role))
    assert told(result.stdout) == {"pipe_is_closed": 1, "has_children": 0, "signals": 0}
    assert [log.name for log in logs("*slow*")] == ["luge.slow-1.xray", "luge.slow-2.xray"]
    wait_for_recorders()


@pytest.mark.parametrize(
    "way",
    [
        "directly",
        "through_a_shell",
        pytest.param("drops_root", marks=pytest.mark.full),
    ],
)
def test_a_program_that_is_started_elsewhere_joins(program, public, way):
    trace = public(program("service")).trace(
        "moves_and_executes", way, how="env", env=public.environment
    )
    assert trace.paths == {"work": 1, "later_run": 1} and os.listdir() == [LOG]


@pytest.mark.full
def test_a_command_that_leaves_the_network_joins(program):
    assert program("service").trace("moves_and_executes", "apart").counts["later_run"] == 1


def test_a_stranger_with_the_same_options_does_not_join(service, program):
    with service("") as server:
        result = program("service").run("runs_once", how="env")
        server.order("r")
        server.finish()
    assert "luge.2.xray" in result.stderr and Trace("luge.2.xray").paths == {"later_run": 1}
    assert set(Trace(LOG).counts) == {"handle_request", "parse"}


def test_the_main_thread_may_end_first(program):
    options = "control=1 off=1 trigger=handle_request>50ms"
    with program("service").started("main_thread_ends", how="env", options=options) as process:
        process.stdout.readline()
        wait_until(lambda: "(zombie)" in Path(f"/proc/{process.pid}/status").read_text())
        luge("on", process.pid)
        output, _ = process.communicate("\n", timeout=60)
    assert (process.returncode, told(output)) == (0, {"flushed": 1})
    assert Trace("luge.slow-1.xray").paths["handle_request/query"] == 1


@pytest.mark.parametrize("options", ["", "control=1 budget=90"])
def test_a_process_leaves_when_its_recorder_dies(program, how, options):
    tracee = program("service", "-fPIE", "-pie", "-Wl,-z,now")
    with tracee.started("outlives_its_recording", how=how, options=options) as process:
        assert told(process.stdout.readline()) == {"redirected": 1}
        recorder = process.pid if how == "record" else recorder_of(process.pid)
        os.kill(recorder, signal.SIGKILL)
        output, _ = process.communicate("\n", timeout=60)
    assert told(output) == {
        "is_idle": 1,
        "still_redirected": 0,
        "start": 0,
        "stop": 0,
        "redirected_after_stop": 0,
    }
    assert Trace("again.xray").paths == {"later_run": 1}


def test_the_starters_stop_ends_the_recording_for_all(program):
    assert program("service").trace("stops_with_a_worker", how="self").paths["parse"] == 1
    assert os.listdir() == [LOG]


def test_forks_add_nothing_that_stays(program, how):
    tracee = program("service")
    trace = tracee.trace("forks_for_each_request", 1000, how=how, options="ring=64K")
    assert set(trace.paths) == {"request>", "request>/parse"}
    assert trace.losses == {"overwritten_calls": 2000 - len(trace.calls)}
    assert len(trace.calls) > 400 and Path(LOG).stat().st_size < 200 << 10


def test_a_glob_that_only_children_call_is_not_said_to_match_nothing(program):
    options = "trigger=request>1h only=parse"
    result = program("service").run("forks_for_each_request", 5, how="env", options=options)
    assert "matches no" not in result.stderr and count_calls(LOG)[0]["parse"] == 5


def test_without_a_recorder_a_tree_still_has_one_ring(program):
    options = "trigger=parse>1h control=1"
    command = program("service").command("forks_for_each_request", 20, how="env", options=options)
    result = run(*without_a_recorder(), *command)
    assert "`trigger` saves nothing" in result.stderr and not recorders()
    assert os.listdir() == [LOG] and Trace(LOG).counts == {"request": 20, "parse": 20}


def test_filters_and_orders_take_names_from_a_debug_file(program, native, how):
    run("objcopy", "--only-keep-debug", program("service").path, "service.debug")
    run("objcopy", "-S", "--add-gnu-debuglink=service.debug", program("service").path, "service")
    stripped = type(program("service"))(native, Path("service").resolve())
    options = "only=later_run only=query trigger=handle_request>50ms"
    trace = stripped.trace("runs_once", "slow", how=how, options=options)
    assert set(trace.counts) == {"later_run", "handle_request", "query"} and logs("*slow-1*")
    with stripped.started("serves", how=how, options="control=1 off=1") as process:
        process.stdout.readline()
        assert "1 function switched" in luge("on", process.pid, "parse").stdout
