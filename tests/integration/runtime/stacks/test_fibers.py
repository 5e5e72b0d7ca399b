"""Each stack has a track, however many there are and however the program switches."""

import re
from collections import Counter

import pytest
from scenarios import LOG
from support import luge
from traces import Trace, count_calls


@pytest.fixture(params=["swapcontext", "own", "longjmp"])
def switch(request):
    return request.param


def tasks(count, under=""):
    paths = {"task": count, "task/waiter": 20 * count, "task/waiter/tick": 20 * count}
    return {under + path: calls for path, calls in paths.items()}


def test_a_fiber_outlasts_thousands_of_others(build, port, how):
    trace = build(port, "stacks/fibers.c").trace("one_waits_while_many_pass", how=how)
    assert trace.paths == {"waiter": 1, "waiter/tick": 1, "request": 5000, "request/tick": 5000}
    assert len(trace.threads) == 2


def test_suspended_fibers_stay_open(build, port, how):
    trace = build(port, "stacks/fibers.c").trace("many_wait", 1000, how=how)
    assert trace.paths == {"waiter>": 1000} and not trace.losses


@pytest.mark.full
def test_a_hundred_thousand_wait_at_once(build, native):
    build(native, "stacks/fibers.c").run("many_wait", 100_000, "own", "finish", how="record")
    assert count_calls(LOG) == ({"waiter": 100_000, "tick": 100_000}, "")


def test_an_untraced_scheduler_keeps_the_threads_own_track(build, port, switch):
    trace = build(port, "stacks/fibers.c").trace("untraced_scheduler", switch)
    assert trace.paths == {"pick": 20} | tasks(1)
    own = Counter(call.name for call in trace.calls if call.tid == trace.told["tid"])
    assert own == {"pick": 20} and len(trace.threads) == 2


def test_fibers_are_not_counted_as_threads(build, native, how):
    program = build(native, "stacks/fibers.c")
    result = program.run("within_the_threads_stack", how=how)
    assert how != "record" or "on 1 thread and 4 fibers" in result.stderr
    assert re.search(r"threads +1 in 1 process, and 4 fibers", luge("info", LOG).stdout)
    assert len(re.findall("^thread ", luge("replay", LOG).stdout, re.M)) == 1


@pytest.mark.parametrize("order", ["upward", "downward"])
def test_small_stacks_side_by_side(build, target, switch, order):
    trace = build(target, "stacks/fibers.c").trace("side_by_side", switch, order)
    assert trace.paths == tasks(8) and len(trace.threads) == 8


@pytest.mark.parametrize("flag", ["-static", "-fno-asynchronous-unwind-tables"])
def test_without_import_hooks_or_unwind_tables(build, native, switch, flag):
    trace = build(native, "stacks/fibers.c", flag).trace("side_by_side", switch, "downward")
    assert trace.paths == tasks(8)


def test_stacks_within_the_threads_own(build, port, switch):
    trace = build(port, "stacks/fibers.c").trace("within_the_threads_stack", switch)
    own = {"owner": 1, "owner/pick": 2, "owner/request": 1, "owner/request/tick": 1}
    assert trace.paths == own | tasks(4)


def test_large_frames_are_no_switch(build, target, switch):
    trace = build(target, "stacks/fibers.c").trace("large_frames", switch, "downward")
    inside = {"": 20, "/tick": 40, "/scope": 20, "/scope/tick": 20}
    assert trace.paths == {"grower": 5} | {f"grower/large{p}": n for p, n in inside.items()}
    assert {mark.path for mark in trace.named("mark")} == {"grower/large/mark"}
    assert len(trace.threads) == 5


def test_the_log_says_which_thread_ran_a_fiber(build, port, switch):
    whole = build(port, "stacks/fibers.c").trace("between_threads", switch)
    luge("convert", LOG, "-o", "cut.xray")
    for trace in whole, Trace("cut.xray"):
        assert trace.paths == {"traveller": 4, "traveller/leg": 80}
        for events in trace.threads.values():
            noted, ran = None, []
            for event in events:
                noted = event.args.get("thread", noted)
                if event.name == "tid":
                    assert noted == event.args["value"]
                    ran.append(noted)
            assert len(ran) == 20 and len(set(ran)) == 11


def test_threads_share_fibers(build, port, switch):
    trace = build(port, "stacks/fibers.c").trace("shared_by_threads", switch)
    assert trace.paths == {"job": 16} | tasks(16 * 25, under="job/")


def test_a_reused_stack_ends_the_calls_that_it_held(build, port, switch):
    trace = build(port, "stacks/fibers.c").trace("reused_stacks", switch)
    assert trace.paths == dict.fromkeys(["task!", "task!/waiter!", "request", "request/tick"], 40)


@pytest.mark.parametrize("stack", ["same", "alternate"])
def test_a_handler_nests_in_the_fiber_that_it_interrupts(build, port, stack):
    trace = build(port, "stacks/fibers.c").trace("signals", "own", stack)
    paths = ["", "/handler", "/handler/tick", "/tick"]
    assert trace.paths == {f"signalled{path}": 4 for path in paths}


def test_a_jump_within_a_fiber_is_no_switch(build, port, switch):
    trace = build(port, "stacks/fibers.c").trace("jumps_within_fibers", switch)
    assert trace.paths == {"catcher": 4, "catcher/thrower!": 4, "catcher/tick": 4}


def test_scopes_follow_their_stack(build, port, switch):
    trace = build(port, "stacks/fibers.c").trace("scopes_alone", switch, "downward")
    assert trace.paths == {"outer": 20, "outer/inner": 20}


@pytest.mark.parametrize("library", ["-lboost_context", "-l:libboost_context.a"])
def test_boost_context(build, native, library):
    trace = build(native, "stacks/boost_fibers.cc", library).trace("rounds")
    requests = trace.named("request")
    assert Counter(call.label for call in requests) == {"request": 50, "request!": 10}
    assert all(re.fullmatch(r"serve\(.*!", call.parent.label) for call in requests)
    assert all(call.duration >= 1_950_000 for call in requests)
    assert Counter(call.parent.name for call in trace.named("tick")) == {"request": 110}
