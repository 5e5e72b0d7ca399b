"""`fast` leaves the clock unread for hot, short functions, and all else stays exact."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from scenarios import LOG, Program
from support import PROGRAMS, ROOT, luge, run
from traces import Trace, llvm_xray_entries

SOURCE = "../timing/fast.c"
MS = 1_000_000


def rows(log=LOG):
    table = json.loads(luge("report", "-f", "json", log).stdout)["rows"]
    return {row["function"]: row for row in table}


def stacks():
    """How often each stack occurs."""
    table = json.loads(luge("report", "--tree", "-f", "json", LOG).stdout)["rows"]
    path, found = [], Counter()
    for row in table:
        path[row["depth"] :] = [row["function"]]
        found["/".join(path)] += row["calls"]
    return found


def stacks_of_rounds(count):
    deepest = "round_of_calls/descends/descends/descends/jumps/leaf"
    paths = [deepest.rsplit("/", up)[0] for up in range(5)]
    paths += ["round_of_calls/has_large_frame", "round_of_calls/has_large_frame/other_leaf"]
    return {"round_of_calls": count, **dict.fromkeys(paths, 100 * count)}


@pytest.fixture
def program(build, native):
    return build(native, SOURCE, tail_calls=True)


def test_counts_and_nesting_stay_exact(build, port):
    build(port, SOURCE, tail_calls=True).run("rounds", 1000, how="record", options="fast=1")
    assert stacks() == stacks_of_rounds(2000)
    found = rows()
    assert not found["round_of_calls"]["estimated_calls"]
    # Under an emulator, a call may never be short enough.
    assert found["leaf"]["estimated_calls"] or port.emulated


def test_the_clock_is_read_every_few_dozen_events(program):
    program.run("rounds", 200, how="record", options="fast=1")
    records = luge("convert", "-f", "yaml", LOG).stdout
    readings = Counter(re.findall(r"thread: (\d+).*tsc: (\d+)", records))
    assert 30 < max(readings.values()) <= 80


def test_signals_lose_and_repeat_nothing(program):
    told = program.run("rounds", 4000, "signals", how="record", options="fast=1").told
    found = rows()
    assert found["leaf"]["estimated_calls"] and told["ticks"]
    expected = dict(leaf=800_000, descends=2_400_000, other_leaf=800_000 + told["ticks"])
    assert {name: found[name]["calls"] for name in expected} == expected


def test_a_child_without_forks_handlers_writes_records_of_its_own(program):
    program.run("forks_bare", 500, how="record", options="fast=1")
    assert stacks() == stacks_of_rounds(1500)


def test_toggling_leaves_no_call_open(program):
    trace = program.trace("toggles", how="env", options="fast=1 ring=1M")
    assert trace.calls and not any(call.args.get("abandoned") for call in trace.calls)


def test_a_function_that_is_slow_at_times_is_timed_again(program):
    program.run("stalls", how="record", options="fast=1")
    slow = Trace(LOG, "--min-duration", "15ms", "--only", "slow_at_times").calls
    assert sum(not call.args.get("estimated") for call in slow) >= 4
    assert rows()["slow_at_times"]["max_ns"] >= 20 * MS


def test_a_hot_function_is_not_timed_for_its_callers_sleep(program):
    def untimed_share():
        program.run("sleeps_between", how="record", options="fast=1")
        leaf = rows()["leaf"]
        return leaf["estimated_calls"] / leaf["calls"]

    # A long interrupt within the function rightly has it timed for the rest of a run.
    assert any(untimed_share() > 0.5 for _ in range(8))


@pytest.mark.parametrize("function", ["leaf", "other_leaf"], ids=["jumped to", "called"])
def test_a_new_chunk_adds_no_timed_call(program, function):
    """Those would hold Luge's own work, and outnumber the samples in a ring of small chunks."""

    def timed_share():
        program.run("rounds", 2000, how="env", options="fast=1 ring=4M")
        row = rows()[function]
        return 1 - row["estimated_calls"] / row["calls"]

    assert any(timed_share() < 0.004 for _ in range(8))


def test_a_watched_function_is_always_timed(program):
    program.run("rounds", 1000, how="record", options="fast=1 trigger=leaf>1h")
    found = rows()
    assert found["other_leaf"]["estimated_calls"] and not found["leaf"]["estimated_calls"]


def test_timing_is_exact_by_default(program):
    program.run("rounds", 300, how="record")
    assert not any(row["estimated"] for row in rows().values())


def test_llvm_xray_reads_untimed_records(program, llvm_xray):
    program.run("rounds", 40, how="record", options="fast=1")
    entries = llvm_xray_entries(llvm_xray, LOG, "-y", "-m", program.path)
    assert entries["leaf"] == 8000 and entries["descends"] == 24000


def assert_dropped_functions_are_named(program, slow_by, options=""):
    options += " budget=5 trigger=request>40ms"
    program.run("rare_large_requests", slow_by, how="record", options=options)
    assert "walk_list" in luge("report", "--skip-list", LOG).stdout.split()
    incidents = json.loads(luge("why", "-f", "json").stdout)["rows"]
    assert ["request", "command", "walk_list"] in [row["path"][:3] for row in incidents]


@pytest.mark.parametrize("slow_by", ["calls", "sleeps"])
def test_a_saved_slow_call_names_functions_that_the_budget_had_dropped(program, slow_by):
    assert_dropped_functions_are_named(program, slow_by)


def test_a_saved_slow_call_names_dropped_functions_that_have_no_sleds(port):
    source = PROGRAMS / "timing/fast.c"
    run(*port.driver(), "-O2", "-pthread", f"-I{ROOT}/runtime/include", source, "-o", "plain")
    assert_dropped_functions_are_named(
        Program(port, Path("plain").resolve()), "sleeps", "patch=plain"
    )
