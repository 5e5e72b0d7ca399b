"""Runs stress.c round after round, kills it at random moments, and checks every log that it leaves
against the program's own counts. Start it through tests/stress/run."""

import argparse
import contextlib
import functools
import itertools
import os
import random
import shutil
import signal
import struct
import tempfile
import time
from collections import Counter
from pathlib import Path

from scenarios import LOG, build_once, logs, told, wait_for_recorders
from support import NATIVE, ROOT, Target
from traces import Trace

SOURCE = ROOT / "tests/stress/stress.c"

PATCH = " ".join(
    f"patch=stress:{glob}"
    for glob in ("job", "toggled_*", "jumper", "leaf", "on_signal", "signal_body")
)

# (how, options, the pause between bursts of jobs). Only the small rings wrap.
MODES = [
    ("record", "", 300),
    ("env", "ring=256K fast=1", 0),
    ("env", "ring=32M", 300),
    ("env", "ring=256K", 0),
    ("record", "ring=512K", 0),
    ("env", "ring=256K min-duration=200ns", 0),
    ("record", "fast=1", 300),
    ("env", "ring=256K args=job trigger=job>200us", 0),
    ("record", "args=job libcalls=1", 300),
    ("record", PATCH, 300),
    ("env", f"ring=256K fast=1 args=job {PATCH}", 0),
]

PARENTS = {
    "job": {None},
    "toggled_outer": {"job"},
    "toggled_inner": {"job", "toggled_outer"},
    "jumper": {"job"},
    "scope": {"job"},
    "leaf": {"scope"},
    "number": {"job"},
    "signal_body": {"on_signal"},
}


def read_ledger():
    data = Path("ledger").read_bytes()
    tallies = struct.iter_unpack("5q", data[8:])
    return {tid: counts for tid, *counts in tallies if tid}


def threads_of(trace):
    """Each thread's events, without libcalls."""
    threads = {
        tid: [event for event in events if event.name in PARENTS or event.name == "on_signal"]
        for (_, tid), events in trace.threads.items()
    }
    return {tid: events for tid, events in threads.items() if events}


def check_shape(events, drops_short_calls):
    """Every event has its right parent, and no job is missing or doubled."""
    for event in events:
        if event.name != "on_signal":
            assert (event.parent and event.parent.name) in PARENTS[event.name], event.path
        open_at_the_end = event.end > events[-1].start
        assert not event.args.get("abandoned") or event.name == "jumper" or open_at_the_end
    children = Counter((event.parent, event.name) for event in events if event.name != "on_signal")
    assert all(count == 1 for (parent, _), count in children.items() if parent)
    for job in (event for event in events if event.label == "job"):
        assert children[job, "number"] and (children[job, "scope"] or drops_short_calls), job
    for counter in (event for event in events if event.name == "number"):
        assert counter.parent.args.get("number", counter.args["value"]) == counter.args["value"]
    numbers = [event.args["value"] for event in events if event.name == "number"]
    assert all(b == a + 1 for a, b in itertools.pairwise(numbers)), "a job is missing"
    return numbers


def check_logs(wraps, drops_short_calls):
    ledger = read_ledger()
    for snapshot in logs("snapshot-?"):
        for events in threads_of(Trace(snapshot)).values():
            check_shape(events, drops_short_calls)
    trace = Trace(LOG)
    assert set(trace.losses) <= ({"overwritten_calls"} if wraps else set()), trace.losses
    threads = threads_of(trace)
    assert set(threads) <= set(ledger)
    for tid, (begun, finished, signals_begun, signals_finished) in ledger.items():
        numbers = check_shape(threads.get(tid, []), drops_short_calls)
        if numbers or not wraps:
            assert finished <= max(numbers, default=0) <= begun, tid
        if not wraps:
            assert min(numbers, default=1) == 1, tid
            signals = sum(event.name == "signal_body" for event in threads.get(tid, []))
            assert signals_finished <= signals <= signals_begun, tid
    return len(trace.calls)


def run_round(build, seed):
    """Works in the current folder, and returns how many calls it checked."""
    pick = random.Random(seed)
    how, options, pause = MODES[seed % len(MODES)]
    program = build("-DWITHOUT_SLEDS") if PATCH in options else build()
    milliseconds = pick.randrange(10, 80)
    with program.started("race", seed, milliseconds, pause, how=how, options=options) as process:
        pid = told(process.stdout.readline())["pid"]
        if pick.random() < 0.7:
            time.sleep(pick.uniform(0, milliseconds / 1000))
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        _, errors = process.communicate(timeout=60)
        assert process.returncode in (0, -signal.SIGKILL) and "not so" not in errors, errors
    wait_for_recorders()
    return check_logs(wraps=not pause, drops_short_calls="min-duration" in options)


def main():
    parser = argparse.ArgumentParser(prog="tests/stress/run", description=__doc__)
    parser.add_argument("seconds", type=float, nargs="?", default=600)
    parser.add_argument("--seed", type=int, default=0, help="of the first round")
    parser.add_argument("--compiler", default=NATIVE.compiler)
    parser.add_argument("--cpu", default=NATIVE.cpu)
    request = parser.parse_args()

    folder = Path(tempfile.mkdtemp(prefix="luge-stress-"))
    target = Target(request.compiler, request.cpu)
    build = functools.partial(
        build_once, folder, target, SOURCE, f"-I{ROOT}", "-g", tail_calls=True
    )
    end, calls = time.monotonic() + request.seconds, 0
    for rounds, seed in enumerate(itertools.count(request.seed), 1):
        scratch = folder / f"seed-{seed}"
        scratch.mkdir()
        try:
            with contextlib.chdir(scratch):
                calls += run_round(build, seed)
        except Exception as error:
            error.add_note(f"The round's files are in {scratch}")
            raise
        shutil.rmtree(scratch)
        if time.monotonic() > end:
            print(f"{rounds:,} rounds and {calls:,} calls: nothing lost or torn")
            break
    shutil.rmtree(folder)
