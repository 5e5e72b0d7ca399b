"""What waits, `fast` and the budget cost, and how near the waits are to the kernel's figures."""

import json
from collections.abc import Iterator

from harness import DUKTAPE_SCRIPT, Command, Row, best, build, duktape, least
from patching import redis_cpu_ms
from scenarios import told
from support import LUGE, PROGRAMS, luge, run

from runtime import CLOCK, CORES, SOURCES, beside_the_clock, documents, events, options, wall


def on_redis(*flags: str) -> Command:
    return [LUGE, "record", "--patch", "redis-server", "--ring", "64M", *flags, "--"]


def bench_cost_of_waits() -> Iterator[Row]:
    calls = [events("luge"), "calls"]
    _, on, off = beside_the_clock(1, [*options(""), *calls], [*options("waits=0"), *calls])
    yield Row("One event, with waits", "ns", on, "without", off, at_most=1.01)
    on, off = least(
        lambda: redis_cpu_ms(on_redis("--budget=5")),
        lambda: redis_cpu_ms(on_redis("--budget=5", "--waits=0")),
    )
    yield Row("Redis under `budget=5`, with waits", "ms", on, "without", off, at_most=1.01)


def bench_truth_of_waits() -> Iterator[Row]:
    program = build("waits", "luge", [PROGRAMS / "timing/waits.c"], "-fno-optimize-sibling-calls")
    for scenario, function, work in (
        ("kinds", "mixes", "Sleeps of 2 ms among calls"),
        ("shares_a_cpu", "spins", "A spin beside three hogs"),
        ("takes_turns", "passes_often", "Two threads that wake each other in turn"),
    ):
        kernel = told(run(LUGE, "record", "--", program, scenario).stdout)[function]
        rows = json.loads(luge("report", "-f", "json", "--only", function).stdout)["rows"]
        error = 100 * abs(rows[0]["cpu_ns"] - kernel) / rows[0]["total_ns"]
        yield Row(f"{work}: time in the wrong part", "%", error, "the target", 5, at_most=1)


def bench_fast_event() -> Iterator[Row]:
    ours, plain = events("luge"), events("plain")
    for threads in sorted({1, CORES}):
        work = f"One event under `fast`, {threads} thread{'s' * (threads > 1)}"
        clock, fast = beside_the_clock(threads, [*options("fast"), ours, "calls"])
        yield Row(work, "ns", fast, CLOCK, clock, at_most=0.25)
    record = [LUGE, "record", "--fast"]
    clock, kept, patched = beside_the_clock(
        1,
        [*record, "--", ours, "calls"],
        [*record, "--ring", "64M", "--patch", f"{plain.name}:work", "--", plain, "calls"],
    )
    yield Row("The same under `luge record`", "ns", kept, CLOCK, clock, at_most=0.5)
    yield Row("The same in a patched function", "ns", patched, CLOCK, clock, at_most=0.4)


def bench_fast_programs() -> Iterator[Row]:
    for name, make, arguments, target in (
        ("Duktape", duktape, [DUKTAPE_SCRIPT, 200], 2.0),
        ("JSON for Modern C++", documents, [500], 2.8),
    ):
        ours = [make("luge"), *arguments]
        plain, fast, exact = wall(
            [make("plain"), *arguments], [*options("fast"), *ours], [*options(""), *ours], runs=3
        )
        yield Row(f"{name}, every call under `fast`", "ms", fast, "plain", plain, at_most=target)
        yield Row(f"{name}, every call timed", "ms", exact, "plain", plain)
    plain, fast, exact = least(
        lambda: redis_cpu_ms([]),
        lambda: redis_cpu_ms(on_redis("--fast")),
        lambda: redis_cpu_ms(on_redis()),
        runs=2,
    )
    yield Row("Packaged Redis, every call under `fast`", "ms", fast, "plain", plain, at_most=2)
    yield Row("Packaged Redis, every call timed", "ms", exact, "plain", plain)


def bench_budget() -> Iterator[Row]:
    """CPU time, as 64 threads share the cores."""
    plain, ours = (build("phases", kind, [SOURCES / "phases.c"]) for kind in ("plain", "luge"))
    for work, threads, phases, target in (
        ("steady", 1, 1, 1.07),
        ("other functions every 25 ms", 1, 50, 1.1),
        ("64 threads", 64, 1, 1.1),
    ):
        words = [threads, phases, 150_000_000]
        without, budget = best([plain, *words], [*options("budget=5"), ours, *words], runs=3)
        ours_ms, plain_ms = budget.cpu * 1000, without.cpu * 1000
        yield Row(f"Tiny calls, `budget=5`, {work}", "ms", ours_ms, "plain", plain_ms, target)
