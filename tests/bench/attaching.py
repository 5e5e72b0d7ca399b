"""What `luge attach` and `luge top` cost the process that they come to."""

import contextlib
import os
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import Command, Row, build, least, timed
from patching import redis, redis_load
from support import LUGE, ROOT

TARGET = "the target"


@contextlib.contextmanager
def beside(command: Command, ready: str) -> Iterator[None]:
    """Runs a tracer from its line with that word until Ctrl-C."""
    words, pipe = [str(word) for word in command], subprocess.PIPE
    with subprocess.Popen(words, stdout=pipe, stderr=subprocess.STDOUT, text=True) as tool:
        assert tool.stdout
        said = ""
        while ready not in said:
            if not (line := tool.stdout.readline()):
                raise ChildProcessError(said.strip())
            said += line
        try:
            yield
        finally:
            tool.send_signal(signal.SIGINT)
            said += tool.communicate()[0]
    assert tool.returncode == 0, said


def watched(pid: int, *flags: str) -> contextlib.AbstractContextManager[None]:
    return beside([LUGE, "top", pid, *flags], "watching process")


@contextlib.contextmanager
def served(kind: str, threads: int) -> Iterator[tuple[int, Callable[[int], float]]]:
    """Its pid, and a function that gives it a number and returns its answer."""
    program = build("served", kind, [ROOT / "tests/bench/programs/served.c"])
    pipe = subprocess.PIPE
    with subprocess.Popen([program, str(threads)], stdin=pipe, stdout=pipe, text=True) as app:

        def ask(number: int) -> float:
            assert app.stdout
            print(number, file=app.stdin, flush=True)
            return float(app.stdout.readline())

        ask(0)
        yield app.pid, ask


def bench_first_event() -> Iterator[Row]:
    """Up to the line by which `luge attach` says that it is recording."""

    def trial(forgets: bool) -> float:
        if forgets:
            shutil.rmtree("cache", ignore_errors=True)
        with redis() as pid:
            start = time.perf_counter()
            with beside(
                ["env", f"XDG_CACHE_HOME={os.getcwd()}/cache", LUGE, "attach", pid], "recording"
            ):
                return (time.perf_counter() - start) * 1000

    fresh, cached = least(lambda: trial(True), lambda: trial(False), runs=3)
    yield Row("From the command to the first event, Redis", "ms", fresh, TARGET, 300, at_most=1)
    yield Row("The same with its plan in the cache", "ms", cached, TARGET, 300, at_most=1)


def bench_pause() -> Iterator[Row]:
    """The median of seven processes. It includes the time that a thread waits for a CPU."""
    for kind, how in ("plain", "detours"), ("luge", "sleds"):
        coming, going = [], []
        for _ in range(7):
            with served(kind, 16) as (pid, ask):
                with beside([LUGE, "attach", pid], "recording process"):
                    time.sleep(0.02)
                    coming.append(ask(0) / 1e6)
                time.sleep(0.02)
                going.append(ask(0) / 1e6)
        for when, pauses in ("attach", coming), ("detach", going):
            work = f"Longest pause of 16 threads at {when}, 4,000 functions with {how}"
            yield Row(work, "ms", statistics.median(pauses), TARGET, 10, at_most=1)


def bench_redis_afterwards() -> Iterator[Row]:
    def trial(attaches: bool) -> float:
        with redis() as pid:
            if attaches:
                with beside([LUGE, "attach", pid], "recording process"):
                    timed(redis_load(1000))
            return timed(redis_load(500_000)).wall * 1000

    before, after = least(lambda: trial(False), lambda: trial(True), runs=5)
    yield Row("Redis, pipelined, after a detach", "ms", after, "untouched", before, at_most=1.02)


def bench_top_on_redis() -> Iterator[Row]:
    """The client's time, so it includes what `top` itself takes of the cores."""

    def trial(watches: bool) -> float:
        with redis() as pid, watched(pid) if watches else contextlib.nullcontext():
            return timed(redis_load(1_000_000)).wall * 1000

    plain, top = least(lambda: trial(False), lambda: trial(True), runs=4)
    yield Row("Redis, pipelined, under `luge top`", "ms", top, "untraced", plain, at_most=1.1)


def bench_hot_function() -> Iterator[Row]:
    """Both keep a histogram of its durations."""
    work = "Added to each call of one hot function by `luge top --only`"
    with served("plain", 0) as (pid, ask):
        (plain,) = least(lambda: ask(5_000_000))
        with watched(pid, "--only", "hot"):
            ours = least(lambda: ask(5_000_000))[0] - plain
        probe = f"{Path(f'/proc/{pid}/exe').resolve()}:hot"
        script = (
            f"uprobe:{probe} {{ @start[tid] = nsecs; }} "
            f"uretprobe:{probe} {{ @ns = hist(nsecs - @start[tid]); }} "
            'interval:ms:100 { printf("ready\\n"); }'
        )
        try:
            with beside(["bpftrace", "-B", "line", "-p", pid, "-e", script], "ready"):
                theirs = least(lambda: ask(100_000))[0] - plain
        except ChildProcessError as refusal:
            reason = str(refusal).splitlines()[-1]
            yield Row(
                f"{work}; bpftrace cannot run here ({reason})", "ns", ours, "a plain call", plain
            )
            return
    yield Row(work, "ns", ours, "bpftrace", theirs, times_better=100)
