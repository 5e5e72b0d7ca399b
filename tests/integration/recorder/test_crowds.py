"""A pool's use follows the events, and not how many tracks or processes there are or were."""

import re

import pytest
from scenarios import LOG
from support import luge
from traces import Trace, count_calls


@pytest.mark.parametrize(
    "kind, others, calls_of_each, ring_mib",
    [
        ("threads", 1500, 1, 4),
        ("threads", 1500, 300, 4),
        ("fibers", 10_000, 1, 4),
        pytest.param("threads", 10_000, 1, 64, marks=pytest.mark.full),
        pytest.param("fibers", 100_000, 1, 64, marks=pytest.mark.full),
    ],
)
@pytest.mark.parametrize("laps", [1.1, 2.7])
def test_a_busy_thread_keeps_its_history(program, kind, others, calls_of_each, ring_mib, laps):
    alone = ring_mib * 2**20 // 16
    arguments = [others, calls_of_each, int(alone * laps), kind]
    program("crowds").run("floods", *arguments, how="env", options=f"ring={ring_mib}M")
    calls, warnings = count_calls(LOG)
    assert calls["work"] > 0.75 * alone and "lost" not in warnings
    assert calls["rest"] > min(others, 1000) / (3 if calls_of_each == 1 else 30)


@pytest.mark.parametrize("kind", ["threads", "fibers"])
def test_nothing_is_dropped_while_the_calls_fit(program, how, kind):
    others = 9000 if how == "record" and kind == "fibers" else 2500
    trace = program("crowds").trace("floods", others, 1, 1000, kind, how=how)
    assert trace.paths == {"rest>": others, "rest>/hello": others, "work": 1000}
    assert not trace.losses


def test_threads_that_lose_their_chunks_lose_no_calls(program):
    program("crowds").run("takes_turns", 600, how="env")
    trace = Trace(LOG, "--skip", "work")
    assert trace.paths == {"round_of": 24_000, "round_of/hello": 24_000} and not trace.losses
    assert count_calls(LOG)[0]["work"] == 960_000


@pytest.mark.parametrize("ring", ["64K", "1M"])
def test_in_a_small_ring_they_count_what_they_drop(program, ring):
    trace = program("crowds").trace("takes_turns", 200, how="env", options=f"ring={ring}")
    whole = sum(call.label[0] != "<" for call in trace.calls)
    assert whole + sum(trace.losses.values()) == 200 * (80 + 1600)
    assert not any(call.label.endswith(">") for call in trace.calls)


def test_children_that_are_killed_at_any_instant_leak_nothing(program, how):
    program("service").run("kills_busy_children", 600, how=how, options="ring=256K")
    assert count_calls(LOG)[0]["parse"] > 0.75 * 256 * 1024 / 16


def test_threads_have_their_latest_names_after_a_crash(program, how):
    trace = program("service").trace("renames_and_dies", how=how, status=-9)
    assert sorted(trace.metadata("thread_name").values()) == ["by another", "by itself", "service"]


@pytest.mark.full
def test_processes_of_other_pid_namespaces_get_tracks_of_their_own(program):
    sandboxed = f"unshare -rpf {program('times').path} naps"
    closing = luge(
        "record", "--", "sh", "-c", f"{sandboxed} & {sandboxed}; {sandboxed}; wait"
    ).stderr
    assert re.search("3 calls on 3 threads", closing)
    assert list(Trace(LOG).by_pid().values()) == [{"nap": 1}] * 3
