"""Runs the benchmarks and prints their table. Start it through tests/bench/run.

A benchmark is a function named bench_* in one of MODULES. It runs in a scratch folder, which is
removed after it, and yields a Row for each figure.
"""

import argparse
import contextlib
import functools
import importlib
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
import traceback
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from support import BUILD, LUGE, PROGRAMS, run

MODULES = {
    "runtime": "The traced program",
    "timing": "Waits, `fast` and the budget",
    "values": "Arguments, results and libcalls",
    "patching": "Programs without sleds",
    "attaching": "Running processes",
    "compilers": "GCC and clang",
    "offline": "Converting, and llvm-xray's commands",
    "reports": "Reports",
    "estimates": "Estimated times",
}
CLANG = "clang-22"
LLVM_XRAY = "llvm-xray-22"
DUKTAPE = Path("/usr/share/duktape")
DUKTAPE_SOURCES = [DUKTAPE / "duktape.c", PROGRAMS / "duktape_driver.c"]
# Takes a number of rounds: ./js duktape_script.js 10
DUKTAPE_SCRIPT = PROGRAMS / "duktape_script.js"
XRAY_FLAGS = ["-fxray-instrument", "-fxray-instruction-threshold=1"]

Command = Sequence[object]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Row:
    """Luge's cost beside that of a peer or a limit, named by `against`. Less is better in both.

    `at_most` is a target for ours / theirs, and `times_better` one for theirs / ours.
    """

    work: str
    unit: str
    ours: float
    against: str
    theirs: float
    at_most: float | None = None
    times_better: float | None = None

    def cells(self) -> list[str]:
        ratio, target, result = f"{figure(self.ours / self.theirs)} ×", "", ""
        if self.at_most is None and (self.times_better or self.ours < self.theirs):
            ratio = f"{figure(self.theirs / self.ours)} × better"
        if self.at_most is not None:
            target = f"at most {self.at_most:g} ×"
            result = "met" if self.ours <= self.at_most * self.theirs else "missed"
        elif self.times_better is not None:
            target = f"at least {self.times_better:g} × better"
            result = "met" if self.ours * self.times_better <= self.theirs else "missed"
        ours = f"{figure(self.ours)} {self.unit}"
        theirs = f"{self.against}: {figure(self.theirs)} {self.unit}"
        return [self.work, ours, theirs, ratio, target, result]


@dataclass(frozen=True)
class Timing:
    """Seconds. `cpu` includes the children that the command waited for."""

    wall: float
    cpu: float


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def timed(command: Command, env: Mapping[str, str] | None = None) -> Timing:
    """Runs a command once, and drops its output."""
    words = [str(word) for word in command]
    environment = {**os.environ, **(env or {})}
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        child = subprocess.Popen(words, env=environment, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        assert status == 0, f"{words} ended with {child.returncode}: {errors.read()[-2000:]!r}"
    return Timing(wall, usage.ru_utime + usage.ru_stime)


def interleaved(*trials: Callable[[], Result], runs: int) -> list[list[Result]]:
    """Each trial's results. They take turns, so that a noisy moment hits them alike."""
    rounds = [[trial() for trial in trials] for _ in range(runs)]
    return [list(results) for results in zip(*rounds, strict=True)]


def least(*trials: Callable[[], float], runs: int = 5) -> list[float]:
    """The lowest figure that each function returns."""
    return [min(results) for results in interleaved(*trials, runs=runs)]


def best(*commands: Command, runs: int = 5) -> list[Timing]:
    """Each command's lowest times. Set a variable with ["env", "NAME=VALUE", ...]."""
    trials = [functools.partial(timed, command) for command in commands]
    return [
        Timing(min(t.wall for t in timings), min(t.cpu for t in timings))
        for timings in interleaved(*trials, runs=runs)
    ]


def peak_mib(command: Command) -> float:
    """The command's peak resident memory. A child of Python would inherit Python's own peak."""
    with tempfile.NamedTemporaryFile("r") as peak:
        timed(["/usr/bin/time", "-f", "%M", "-o", peak.name, *command])
        return int(peak.read()) / 1024


def build(name: str, kind: str, sources: Sequence[Path], *flags: object, cc: str = CLANG) -> Path:
    """Builds a program at -O2, or finds it built from the same inputs.

    `kind` is "plain", "luge" (luge cc), "xray" (LLVM's runtime, every function) or "pg" (for
    uftrace).
    """
    drivers: dict[str, Command] = {
        "plain": [cc],
        "luge": [LUGE, "cc", cc],
        "xray": [cc, *XRAY_FLAGS],
        "pg": [cc, "-pg"],
    }
    command = [*drivers[kind], "-O2", "-pthread", *sources, *flags]
    program = BUILD / "bench" / f"{name}-{kind}-{zlib.crc32(repr(command).encode()):08x}"
    inputs = [*sources, LUGE] if kind == "luge" else sources
    if not program.exists() or any(f.stat().st_mtime > program.stat().st_mtime for f in inputs):
        program.parent.mkdir(exist_ok=True)
        run(*command, "-o", program, timeout=900)
    return program


def duktape(kind: str, cc: str = CLANG) -> Path:
    """A JavaScript interpreter, to be run on DUKTAPE_SCRIPT."""
    return build("duktape", kind, DUKTAPE_SOURCES, f"-I{DUKTAPE}", "-lm", cc=cc)


def machine() -> str:
    model = re.findall(r"Model name: *(.*)", run("lscpu", env={"LC_ALL": "C"}).stdout)[0]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    return f"{model}, {cores} cores, {memory:.0f} GiB, Linux {platform.release().split('-')[0]}"


def benchmarks(wanted: str) -> list[Callable[[], Iterator[Row]]]:
    module, _, word = wanted.partition(":")
    members = vars(importlib.import_module(module)) if module in MODULES else {}
    found = [f for name, f in members.items() if name.startswith("bench_") and word in name]
    if not found:
        sys.exit(f"no benchmark matches '{wanted}'; the modules are {', '.join(MODULES)}")
    return found


def print_row(cells: Sequence[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description="Times Luge beside its peers and its limits, and prints Markdown tables.",
        epilog="example: tests/bench/run runtime reports:flame",
    )
    parser.add_argument(
        "wanted",
        nargs="*",
        default=list(MODULES),
        metavar="MODULE[:WORD]",
        help=f"one of {', '.join(MODULES)}; WORD picks its benchmarks by name",
    )
    chosen = [found for wanted in parser.parse_args().wanted for found in benchmarks(wanted)]

    print(f"Machine: {machine()}")
    broken, module = False, None
    for benchmark in chosen:
        if benchmark.__module__ != module:
            module = benchmark.__module__
            print(f"\n## {MODULES[module]}\n")
            print_row(["Work", "Luge", "Peer or limit", "Ratio", "Target", "Result"])
            print_row(["---"] * 6)
        with tempfile.TemporaryDirectory(dir=BUILD) as scratch, contextlib.chdir(scratch):
            try:
                for row in benchmark():
                    print_row(row.cells())
            except Exception:
                traceback.print_exc()
                broken = True
    sys.exit(broken)
