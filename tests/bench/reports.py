"""luge report, why, replay and flame beside llvm-xray and uftrace, on logs of Duktape."""

import json

from harness import DUKTAPE_SCRIPT, LLVM_XRAY, Row, best, duktape, peak_mib, timed
from raw_logs import buffer, call, luge_log, names, save
from support import LUGE, luge, run

COMMANDS = [
    "report",
    "report --tree",
    "report --slowest 10",
    "flame",
    "flame -f folded",
    "replay",
    "replay --last 20",
]


def record(rounds):
    """Writes luge.xray, and gives the number of its events."""
    luge("record", "--", duktape("luge"), DUKTAPE_SCRIPT, rounds, timeout=600)
    return 2 * sum(row["calls"] for row in json.loads(luge("report", "-f", "json").stdout)["rows"])


def rounds_for(events):
    return -(-events * 10 // record(10))


def ours(command):
    return [LUGE, *command.split(), "luge.xray"]


def bench_beside_llvm_xray():
    record(rounds_for(10**7))
    flame = "stack -k --all-stacks --stack-format=flame"
    peers = ["account -k", "stack -k", "account -k", flame, flame, *["convert -f yaml"] * 2]
    # One run each: llvm-xray takes seconds.
    theirs = {
        peer: timed([LLVM_XRAY, *peer.split(), "-m", duktape("luge"), "luge.xray"]).wall
        for peer in set(peers)
    }
    for command, peer, timing in zip(COMMANDS, peers, best(*map(ours, COMMANDS)), strict=True):
        work, against = f"`{command}`, 10 M events", f"llvm-xray {peer.split()[0]}"
        yield Row(work, "ms", timing.wall * 1e3, against, theirs[peer] * 1e3, times_better=20)


def bench_beside_uftrace():
    rounds = rounds_for(10**7)
    events = record(rounds)
    run("uftrace", "record", "--no-libcall", duktape("pg"), DUKTAPE_SCRIPT, rounds, timeout=600)
    calls = run("uftrace", "report", "-f", "call", timeout=600).stdout.splitlines()[2:]
    their_events = 2 * sum(int(line.split()[0]) for line in calls)
    for command, peer, target in [
        ("report", "report", 5),
        ("flame -f folded", "dump --flame-graph", None),
        ("replay", "replay", None),
    ]:
        mine, theirs = best(ours(command), ["uftrace", *peer.split()], runs=2)
        yield Row(
            f"`{command}`, per event",
            "ns",
            mine.wall / events * 1e9,
            f"uftrace {peer}",
            theirs.wall / their_events * 1e9,
            times_better=target,
        )


def bench_memory():
    record(rounds_for(10**8))
    for command in [*COMMANDS, "why", "why --only main"]:
        work = f"Memory of `{command}`, 100 M events"
        yield Row(work, "MiB", peak_mib(ours(command)), "limit", 64, at_most=1)


def bench_distinct_stacks():
    records = b""
    for _ in range(21):
        records = call(1, records) + call(2, records)
    save(luge_log(names(["a", "b"]), buffer(records)), "luge.xray")
    work = "Memory of `why`, 4 M distinct stacks"
    yield Row(work, "MiB", peak_mib(ours("why --only a")), "limit", 64, at_most=1)
    work = "Memory of `report --tree`, 4 M distinct stacks"
    yield Row(work, "MiB", peak_mib(ours("report --tree")), "limit", 400, at_most=1)


def bench_why():
    record(rounds_for(10**7))
    commands = ["why", "why --only duk_hobject_getprop", "why --only main"]
    report, *timings = (t.wall * 1e3 for t in best(*map(ours, ["report", *commands])))
    for command, time in zip(commands, timings, strict=True):
        yield Row(f"`{command}`, 10 M events", "ms", time, "`report`", report, at_most=2)


def bench_diff_and_cut():
    record(rounds_for(10**7))
    commands = ["report", "report --diff luge.xray", "convert -f luge"]
    plain, diff, cut = (timing.cpu * 1e3 for timing in best(*map(ours, commands)))
    yield Row("`report --diff`, 10 M events a side", "ms", diff, "`report`", plain, at_most=3)
    yield Row("`convert -f luge`, 10 M events", "ms", cut, "`report`", plain, at_most=3)


def bench_ten_times_the_log():
    for log, rounds in ("small", 3), ("large", 30):
        for kind, flags in ("fast", ["--fast"]), ("args", ["--args", "duk_h*@arg2,retval"]):
            luge(
                "record",
                *flags,
                "-o",
                f"{log}.{kind}",
                "--",
                duktape("luge"),
                DUKTAPE_SCRIPT,
                rounds,
            )
    for command, kind in [
        ("info", "fast"),
        ("why", "fast"),
        ("flame --time cpu", "fast"),
        ("flame --diff small.fast", "fast"),
        ("replay --wall-clock", "args"),
        ("report --by retval", "args"),
        ("convert -f luge --drop duk_hobject*", "args"),
    ]:
        small, large = (
            timing.wall * 1e3
            for timing in best(
                *([LUGE, *command.split(), f"{log}.{kind}"] for log in ("small", "large")), runs=3
            )
        )
        work = f"`{command}`, 10 M events with `{kind}`"
        yield Row(work, "ms", large, "a tenth of them", small, at_most=12)
