"""No thread's calls are lost unnoticed, doubled, or given to another."""

from collections import Counter

import pytest
from traces import Trace, paths_of

QUIET = {"quiet_work": 100, "stuck>": 1}


def whole_calls(trace):
    """Those whose entry is in the log. The others count as overwritten."""
    return sum(not call.label.startswith("<") for call in trace.calls)


def test_a_blocked_thread_is_in_the_log(build, port, how):
    trace = build(port, "threads.cc").trace("blocked", 10, how=how)
    pid, quiet = trace.told["pid"], trace.told["quiet_tid"]
    threads = {thread: paths_of(events) for thread, events in trace.threads.items()}
    assert threads == {(pid, pid): {"main_work": 10}, (pid, quiet): QUIET}
    assert trace.metadata("thread_name")[quiet] == "quiet one"


def test_a_busy_thread_does_not_evict_a_quiet_one(build, port, how):
    trace = build(port, "threads.cc").trace("blocked", 500_000, how=how, options="ring=256K")
    assert paths_of(trace.threads[trace.told["pid"], trace.told["quiet_tid"]]) == QUIET
    assert trace.losses == {"overwritten_calls": 500_101 - whole_calls(trace)}


def test_ended_threads_keep_their_last_calls_and_waste_no_ring(build, native, how):
    trace = build(native, "threads.cc").trace("end_before_a_flood", how=how, options="ring=4M")
    assert trace.counts["last_words"] == 9
    assert trace.counts["work"] * 16 > 0.9 * 2**22
    assert trace.losses == {"overwritten_calls": 2_060_212 - whole_calls(trace)}


def test_thousands_of_short_lived_threads(build, port, how):
    count = 400 if port.emulated else 4000
    trace = build(port, "threads.cc").trace("short_lived", count, how=how)
    assert trace.paths == {"job": count, "job/work": 3 * count}
    assert {len(events) % 4 for events in trace.threads.values()} == {0}
    assert len(trace.threads) > count / 2


def test_a_crowd_of_live_threads_loses_nothing_by_default(build, native, how):
    trace = build(native, "threads.cc").trace("crowd", 1000, how=how)
    assert [paths_of(events) for events in trace.threads.values()] == [{"work": 10}] * 1000


@pytest.mark.parametrize(
    "arguments, calls",
    [(["crowd", 100], 1000), (["short_lived", 400], 1600), (["all_busy"], 1_200_000)],
    ids=["crowd", "short_lived", "all_busy"],
)
@pytest.mark.parametrize("ring", ["16K", "256K"])
def test_a_small_ring_counts_exactly_what_it_drops(build, port, arguments, calls, ring):
    trace = build(port, "threads.cc").trace(*arguments, how="env", options=f"ring={ring}")
    assert trace.calls and whole_calls(trace) + sum(trace.losses.values()) == calls
    assert bool(trace.losses) == bool(trace.warnings)
    allowed = {"work"} if arguments[0] == "crowd" else {"job", "job/work"}
    assert {path.translate(dict.fromkeys(b"<>!")) for path in trace.paths} <= allowed


def test_a_crowd_fills_a_small_ring_with_calls(build, native):
    trace = build(native, "threads.cc").trace("crowd", 300, how="env", options="ring=16K")
    assert trace.counts["work"] >= 100
    assert whole_calls(trace) + sum(trace.losses.values()) == 3000


@pytest.mark.parametrize("before", ["busy", "idle"])
def test_destructors_of_ending_threads(build, port, how, before):
    trace = build(port, "threads.cc").trace("destructors", before, how=how)
    expected = Counter(local_destructor=1, key_destructor=4, work=int(before == "busy"))
    expected.update({"local_destructor/in_destructor": 1, "key_destructor/in_destructor": 4})
    assert [paths_of(events) for events in trace.threads.values()] == [expected] * 20


def test_a_thread_asleep_across_a_restart(build, port):
    build(port, "threads.cc").run("asleep_across_a_restart")
    assert Trace("first.xray").paths == QUIET
    second = Trace("second.xray").paths
    del second["<stuck"]
    assert second == {"main_work": 1, "quiet_work": 7}


@pytest.mark.parametrize("options", ["", "control=1"])
def test_the_main_thread_may_end_first(build, port, how, options):
    trace = build(port, "threads.cc").trace("main_ends_first", how=how, options=options)
    assert trace.paths == {"main_work": 1, "job": 1, "job/work": 3}


def test_exit_while_threads_run(build, port, how):
    trace = build(port, "threads.cc").trace("exits_while_threads_run", how=how, options="ring=256K")
    assert len(trace.threads) == 5
    paths = {path.translate(dict.fromkeys(b"<>!")) for path in trace.paths}
    assert paths == {"main_work", "job", "job/work"}


def test_threads_cancelled_in_the_middle_of_an_event(build, native, how):
    program = build(native, "threads.cc")
    trace = program.trace("cancelled_at_any_moment", how=how, options="ring=256K")
    assert {path.strip("<!") for path in trace.paths} == {"work", "main_work"}
