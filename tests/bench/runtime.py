"""What tracing costs the traced program."""

import functools
import os
import platform
import shutil
import subprocess
import time
from pathlib import Path

from harness import CLANG, DUKTAPE_SCRIPT, XRAY_FLAGS, Row, build, duktape, least, timed
from scenarios import recorder_of
from support import BUILD, LUGE, ROOT, run
from traces import count_calls

SOURCES = ROOT / "tests/bench/programs"
CORES = len(os.sched_getaffinity(0))
RECORD = [LUGE, "record", "--"]
UFTRACE = ["uftrace", "record", "--no-libcall", "--no-event", "--no-sched"]
CLOCK = "a clock read"
XRAY_FDR = [
    "env",
    "XRAY_OPTIONS=xray_mode=xray-fdr",
    "XRAY_FDR_OPTIONS=func_duration_threshold_us=0 buffer_size=65536 buffer_max=1024",
]


def options(text):
    return ["env", f"LUGE_OPTIONS=output=luge.xray {text}"]


def events(kind, *more):
    include = [f"-I{ROOT}", f"-I{ROOT}/fdr/base/arch/{platform.machine()}"]
    flags = [f"-I{ROOT}/runtime/include", "-fno-optimize-sibling-calls"]
    return build("events", kind, [SOURCES / "events.c"], *include, *flags, *more)


def tidy():
    """Deletes the logs, so that no run pays for those of the last."""
    for path in Path().glob("*xray*"):
        path.unlink()
    shutil.rmtree("uftrace.data", ignore_errors=True)


def printed(*commands):
    """The least number that each command prints."""

    def trial(command):
        tidy()
        return float(run(*command).stdout)

    return least(*(functools.partial(trial, command) for command in commands), runs=15)


def beside_the_clock(threads, *commands):
    """The cost of a bare clock read, and of each command's event."""
    costs = printed(*([*c, threads] for c in ([events("luge"), "clock"], *commands)))
    assert min(costs) > costs[0] / 8, f"one of these traced nothing: {commands}"
    return costs


def wall(*commands, runs=5):
    """Each command's least time, in milliseconds."""

    def trial(command):
        tidy()
        return timed(command).wall * 1000

    return least(*(functools.partial(trial, command) for command in commands), runs=runs)


def bench_ring():
    ours, theirs = events("luge"), events("xray")
    for threads in sorted({1, CORES}):
        work = f"One event into the ring, {threads} thread{'s' * (threads > 1)}"
        clock, ring, llvm = beside_the_clock(
            threads,
            [*options(""), ours, "calls"],
            [*XRAY_FDR, theirs, "fdr"],
        )
        yield Row(work, "ns", ring, CLOCK, clock, at_most=1.05)
        yield Row(work, "ns", ring, "LLVM 22", llvm, times_better=2)


def bench_first_lap():
    ours, work = events("luge"), "One event in the ring's first lap, with its page faults"
    clock, cold = printed([ours, "clock", 1], [*options(""), ours, "calls", 1, "cold"])
    yield Row(work, "ns", cold, CLOCK, clock)


def bench_record():
    ours, work = events("luge"), "One event under `luge record`, everything kept"
    clock, record, uftrace = beside_the_clock(
        1, [*RECORD, ours, "calls"], [*UFTRACE, events("pg"), "calls"]
    )
    yield Row(work, "ns", record, CLOCK, clock, at_most=1.5)
    yield Row(work, "ns", record, "uftrace", uftrace, times_better=2)


def bench_other_events():
    ours = events("luge")
    clock, native, fdr, static, armed, filtered = beside_the_clock(
        1,
        [*options(""), ours, "calls"],
        [*XRAY_FDR, ours, "fdr"],
        [*options(""), events("luge", "-static"), "calls"],
        [*options("trigger=work>1s"), ours, "calls"],
        [*options("min-duration=5us"), ours, "calls"],
    )
    yield Row("One event through `xray-fdr`", "ns", fdr, "a native one", native, at_most=1.05)
    yield Row("One event, linked statically", "ns", static, CLOCK, clock, at_most=1.15)
    yield Row("One event under an armed trigger", "ns", armed, CLOCK, clock, at_most=1.2)
    yield Row("One event that `min-duration` drops", "ns", filtered, CLOCK, clock)


def bench_tail_calls():
    clock, jumps = beside_the_clock(1, [*options(""), events("luge"), "tail_calls"])
    yield Row("One event of a tail call and its target", "ns", jumps, CLOCK, clock)


def bench_handler():
    ours, llvm = printed([events("luge"), "handler", 1], [events("xray"), "handler", 1])
    yield Row("One event to a user's empty handler", "ns", ours, "LLVM 22", llvm, at_most=1)


def bench_scopes():
    ours = events("luge")
    clock, on = beside_the_clock(1, [*options(""), ours, "scopes"])
    (off,) = printed([ours, "scopes", 1])
    yield Row("A scope with a short detail, both ends", "ns", 2 * on, CLOCK, clock, at_most=3)
    yield Row("A scope while not recording", "ns", 2 * off, "the target", 2, at_most=1)


def with_functions(kind, count):
    """The events program with this many more functions, which have long C++ names. One object is
    compiled, and copied under other names."""
    each, folder = 2000, BUILD / "bench/functions"
    first = folder / "0.o"
    if not first.exists():
        folder.mkdir(parents=True, exist_ok=True)
        parameters = "const std::vector<std::pair<long, double>> &, std::vector<char> *, int x"
        bodies = (
            f"int handle_request_{i}({parameters}) {{ return x + {i}; }}" for i in range(each)
        )
        source = "#include <vector>\nnamespace company::storage::part_000 {\n%s\n}"
        run(CLANG, "-std=c++17", "-O1", *XRAY_FLAGS, "-c", "-xc++", "-", "-o", first,
            input=source % "\n".join(bodies))  # fmt: skip
    objects = [folder / f"{number}.o" for number in range(count // each)]
    for number, path in enumerate(objects):
        if not path.exists():
            path.write_bytes(first.read_bytes().replace(b"part_000", b"part_%03d" % number))
    return events(kind, *objects)


def bench_toggling():
    ours, work = with_functions("luge", 20_000), "Toggling 20,000 functions again"
    native, xray, llvm = printed(
        [*options(""), ours, "toggle"],
        [ours, "toggle", "xray"],
        [with_functions("xray", 20_000), "toggle", "xray"],
    )
    yield Row(work, "ms", native / 1e6, "the target", 1, at_most=1)
    yield Row(f"{work}, by `__xray_patch`", "ms", xray / 1e6, "LLVM 22", llvm / 1e6)


def bench_start():
    plain, ours = events("plain"), events("luge")
    alone, linked, recorded, uftrace, ring = wall(
        [plain, "nothing"],
        [ours, "nothing"],
        [*RECORD, ours, "nothing"],
        [*UFTRACE, events("pg"), "nothing"],
        [*options(""), ours, "nothing"],
        runs=20,
    )
    work = "`luge record` of a program that exits at once"
    yield Row("Start-up added by linking", "ms", linked - alone, "the target", 0.5, at_most=1)
    yield Row(f"{work}, added", "ms", recorded - linked, "the target", 10, at_most=1)
    yield Row(work, "ms", recorded, "uftrace", uftrace)
    yield Row(
        "The same with `LUGE_OPTIONS`, added", "ms", ring - linked, "the target", 10, at_most=1
    )


def bench_fork():
    ours = events("luge")
    idle, ring, recorded = printed(
        [ours, "forks"], [*options(""), ours, "forks"], [*RECORD, ours, "forks"]
    )
    for way, ns in ("`LUGE_OPTIONS`", ring), ("`luge record`", recorded):
        work = f"A fork, its child's first call and its end under {way}, added"
        yield Row(work, "µs", (ns - idle) / 1000, "the target", 100, at_most=1)


def bench_idle_recorder():
    def cpu_ns(pid):
        tasks = Path(f"/proc/{pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)

    tidy()
    command = [*options("control=1 trigger=work>1s"), events("luge"), "rests"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as program:
        time.sleep(1)
        recorder = recorder_of(program.pid)
        before = cpu_ns(recorder)
        time.sleep(5)
        percent = (cpu_ns(recorder) - before) / 5e9 * 100
    yield Row("An idle recorder", "% of a core", percent, "the target", 0.1, at_most=1)


def bench_many_functions():
    small, large = with_functions("luge", 20_000), with_functions("luge", 200_000)
    idle, fewer, every, globbed = wall(
        [large, "nothing"],
        [*RECORD, small, "nothing"],
        [*RECORD, large, "nothing"],
        [LUGE, "record", "--only", "*::part_007::*", "--", large, "nothing"],
    )
    work = "Start of tracing with 200,000 functions"
    yield Row(work, "ms", every - idle, "the target", 100, at_most=1)
    yield Row(f"{work}, by a C++ glob", "ms", globbed - idle, "the target", 100, at_most=1)
    yield Row("Ten times the functions", "ms", every, "20,000", fewer, at_most=12)


def bench_growth():
    ours, plugin = events("luge"), ROOT / "tests/programs/runtime/libraries/plugin.c"
    library = build("plugin", "luge", [plugin], "-shared", "-fPIC", "-DNAME=plugin_work")
    for number in range(500):
        shutil.copy(library, f"lib{number}.so")
    for what, count in ("events", 5_000_000), ("threads", 100), ("libraries", 50):
        few, many, untraced = wall(
            [*RECORD, ours, what, count],
            [*RECORD, ours, what, 10 * count],
            [ours, what, 10 * count],
        )
        yield Row(f"Ten times the {what}", "ms", many, f"{count:,}", few, at_most=12)
        yield Row(f"`luge record` with {10 * count:,} {what}", "ms", many, "untraced", untraced)


def bench_snapshot():
    def trial():
        tidy()
        took, pause = run(*options("ring=64M"), ours, "snapshot").stdout.split()
        # The flooding thread may overwrite the oldest part first, which must not count as speed.
        return int(took) / 1e6 * (64 << 20) / Path("snapshot.xray").stat().st_size, int(pause) / 1e6

    ours = events("luge")
    times, pauses = zip(*(trial() for _ in range(5)), strict=True)
    Path("full").write_bytes(os.urandom(64 << 20))
    copies = least(lambda: copy_once("full"))
    yield Row("Snapshot of a 64 MiB ring", "ms", min(times), "`cp`", copies[0], at_most=2)
    longest = sorted(pauses)[len(pauses) // 2]
    yield Row("A traced thread's longest pause in it", "ms", longest, "the target", 1, at_most=1)


def copy_once(path):
    Path("copy").unlink(missing_ok=True)
    return timed(["cp", "--reflink=never", path, "copy"]).wall * 1000


def real_program(name, make, arguments, outer, outer_calls):
    """`make` builds it as a kind; `outer` is a function that it calls `outer_calls` times."""
    ours = [make("luge"), *arguments]
    commands = [make("plain"), *arguments], ours, [*options("budget=5"), *ours]
    plain, idle, budget = wall(*commands, runs=30)
    kept = count_calls("luge.xray")[0][outer]
    assert kept == outer_calls, f"the budget left {kept} of {outer_calls} calls of {outer}"
    yield Row(f"{name}, linked but not tracing", "ms", idle, "plain", plain, at_most=1.05)
    yield Row(f"{name}, `budget=5`", "ms", budget, "plain", plain, at_most=1.1)

    short = [*arguments[:-1], arguments[-1] // 25]
    llvm_options = "XRAY_OPTIONS=patch_premain=true xray_mode=xray-basic"
    llvm_basic = ["env", llvm_options, "XRAY_BASIC_OPTIONS=func_duration_threshold_us=0"]
    plain, record, llvm, uftrace = wall(
        [make("plain"), *short],
        [*RECORD, make("luge"), *short],
        [*llvm_basic, make("xray"), *short],
        [*UFTRACE, make("pg"), *short],
        runs=3,
    )
    for against, theirs in ("plain", plain), ("LLVM 22", llvm), ("uftrace", uftrace):
        yield Row(f"{name}, every call kept", "ms", record, against, theirs)


def bench_duktape():
    yield from real_program(
        "Duktape", duktape, [DUKTAPE_SCRIPT, 200], "duk_bi_json_object_parse", 200
    )


def bench_images():
    def make(kind):
        return build("images", kind, [SOURCES / "images.c"], "-lm")

    yield from real_program("stb's image codecs", make, [100], "one_round", 100)


def documents(kind):
    return build("documents", kind, [SOURCES / "documents.cc"], cc="clang++-22")


def bench_documents():
    name = "JSON for Modern C++ on Asio's threads"
    yield from real_program(name, documents, [500], "one_round", 500)
