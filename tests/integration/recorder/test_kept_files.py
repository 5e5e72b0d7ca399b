"""What is on the disk survives rotation, deaths and restarts, and stays bounded."""

import gzip
import os
import resource
import shutil
import signal
from pathlib import Path

import pytest
from scenarios import LOG, logs, recorder_of, told, wait_for_recorders, wait_until
from support import LUGE, ROOT, luge, run
from traces import Trace, count_calls

ROUND = {"handle_request": 3, "handle_request/parse": 3}
ACTS = {
    "truncate": lambda: os.truncate(LOG, 0),
    "overwrite": lambda: Path(LOG).write_text("other"),
    "delete": lambda: os.remove(LOG),
}


@pytest.mark.parametrize("act", ACTS)
def test_no_act_on_the_output_reaches_the_ring(service, how, act):
    with service("ring=1M", how=how) as server:
        server.order("r")
        ACTS[act]()
        server.order("r")
        server.finish()
    assert Trace(LOG).paths == {path: 2 * count for path, count in ROUND.items()}
    assert sorted(os.listdir()) == [LOG, *[f"{LOG}.old"] * (act == "overwrite")]


def test_a_rotated_output_holds_the_calls_so_far(service):
    with service("ring=1M") as server:
        server.order("r")
        os.rename(LOG, "rotated.xray")
        Path(LOG).touch()
        wait_until(lambda: Path("rotated.xray").read_bytes()[:4] != b"LUGE")
        server.order("r")
        assert Trace(LOG).counts["parse"] == 6
        server.finish()
    assert Trace("rotated.xray").paths == ROUND


def test_a_copy_of_the_link_says_what_it_is(service):
    with service("ring=1M") as server:
        server.order("r")
        shutil.copy(LOG, "copy.xray")
        assert Trace("copy.xray").paths == ROUND
        server.finish()
    assert "luge snapshot" in luge("report", "copy.xray", status=1).stderr


def test_a_drained_log_that_is_truncated_begins_anew(service):
    with service("", how="record") as server:
        server.order("f")
        wait_until(lambda: Path(LOG).stat().st_size > 1 << 20)
        os.truncate(LOG, 0)
        server.order("fr")
        closing = server.finish()
    calls, _ = count_calls(LOG)
    trace = Trace(LOG, "--skip", "work")
    assert "truncated" in closing and calls["work"] >= 600_000
    whole = sum(calls.values()) - sum(call.label[0] == "<" for call in trace.calls)
    assert whole + trace.losses["overwritten_calls"] >= 1_200_018 >= whole
    assert f"{1_200_018 - trace.losses['overwritten_calls']:,} calls" in closing


def test_at_the_limit_the_first_and_the_last_calls_are_kept(program):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, 2 << 20))

    trace = program("times").trace("outgrows_the_ring", preexec_fn=limit)
    paths = trace.paths
    assert paths.pop("serve/flood/tiny") > 50_000 and paths.pop("serve/request/flood/tiny") > 10_000
    assert paths == {"serve": 1, "serve/flood": 1, "serve/request": 1, "serve/request/flood": 1}
    assert trace.only("request").duration > 40e6
    assert trace.losses == {"unwritten_calls": 1_200_008 - len(trace.calls)}


def test_the_ring_survives_the_death_of_both(program, how):
    with program("service").started("serves", how=how, options="ring=1M") as process:
        process.stdout.readline()
        print("r", end="", file=process.stdin, flush=True)
        process.stdout.readline()
        os.kill(process.pid if how == "record" else recorder_of(process.pid), signal.SIGKILL)
    os.mkdir("copy")
    for name in LOG, f".{LOG}.ring":
        shutil.copy(name, "copy")
    for log in LOG, f"copy/{LOG}":
        trace = Trace(log)
        assert trace.paths == ROUND and "recovered" in trace.warnings
    piped = run("sh", "-c", f"cat {LOG} | {LUGE} convert - -f raw -o saved.xray")
    assert "recovered" in piped.stderr and Trace("saved.xray").paths == ROUND
    assert "function-enter" in run("llvm-xray", "convert", "-f", "yaml", "saved.xray").stdout
    wait_until(lambda: "in use" not in program("service").run("runs_once", how="env").stderr)
    assert Trace(f"{LOG}.old").paths == ROUND and not logs(".*")


@pytest.mark.parametrize("later", [["dies"], []], ids=["crashes", "exits"])
def test_the_first_crash_survives_a_restart_loop(program, how, later):
    tracee = program("service")
    tracee.run("runs_once", "first", "dies", how=how, options="ring=1M", status=-9)
    for _ in range(12):
        tracee.run("runs_once", *later, how=how, options="ring=1M", status=None)
    wait_for_recorders()
    assert Trace(f"{LOG}.crash-1").paths == {"first_run": 1, "doomed>": 1}
    assert len(os.listdir()) == (7 if later else 3)


def test_a_slow_calls_file_never_comes_to_mean_another(program, how):
    seen = {}
    for _ in range(6):
        options = "trigger=handle_request>50ms trigger-files=1"
        program("service").run("runs_once", "slow", "dies", how=how, options=options, status=-9)
        wait_for_recorders()
        for log in logs("luge.slow-*"):
            assert seen.setdefault(log.name, log.read_bytes()) == log.read_bytes()
    assert len(seen) == 6
    assert [log.name for log in logs("luge.slow-*")] == [f"luge.slow-{n}.xray" for n in range(3, 7)]


@pytest.mark.parametrize("number", [1, 2])
def test_a_ring_of_each_format_reads_whole(number):
    Path(LOG).write_bytes(gzip.decompress((ROOT / f"tests/logs/ring-{number}.gz").read_bytes()))
    assert Path(LOG).read_bytes()[:12] == b"LUGERING" + bytes([number, 0, 0, 0])
    trace = Trace(LOG)
    assert trace.paths == {
        "life>": 1,
        "life>/work": 100,
        "life>/doomed>": 1,
        "work": 30,
        "stuck>": 3,
    }
    assert set(trace.metadata("process_name").values()) == {"death"} and not trace.losses


def test_the_ring_of_a_flooding_process_can_be_read(program):
    with program("service").started("kills_busy_children", 10**9, how="env", options="ring=4M"):
        wait_until(lambda: Path(LOG).exists() and Path(LOG).stat().st_size)
        wait_until(lambda: "overwritten" in count_calls(LOG)[1])
        for _ in range(3):
            report = run("nice", "-n", 19, LUGE, "report", "-f", "csv", LOG).stdout
            assert int(report.splitlines()[1].split(",")[1]) > 2**22 / 16 / 8
    wait_for_recorders()


def test_a_wait_for_a_stopped_recorder_is_no_part_of_a_short_call(build, native):
    program = build(native, "death.c")
    with program.started("waits_then_floods", 20_000_000, how="record") as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        assert told(recorder.stdout.readline()) == {"finished": 1}
        recorder.send_signal(signal.SIGCONT)
        _, closing = recorder.communicate(timeout=120)
    (row,) = [r for r in luge("report", "-f", "csv", LOG).stdout.splitlines() if r[:5] == "work,"]
    os.remove(LOG)
    assert int(row.split(",")[6]) < 2e9 and "waited over a second" in closing
