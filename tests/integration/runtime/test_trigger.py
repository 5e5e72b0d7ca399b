"""A slow call is saved whole, with what the other threads did meanwhile."""

import re
from collections import Counter

import pytest
from scenarios import LOG, logs
from traces import Trace

SLOW_LOGS = "luge.slow-*.xray"
CHILDREN = {"early_child": 1000, "late_child": 1}


def slowest(trace, name):
    """The longest such call, and its children."""
    call = max(trace.named(name), key=lambda call: call.duration)
    return call, Counter(child.label for child in trace.calls if child.parent is call)


@pytest.mark.parametrize("how, ring", [("env", ""), ("record", ""), ("record", "ring=4M")])
def test_only_the_slow_call_is_saved(build, port, how, ring):
    options = f"trigger=handle_*>150ms {ring}"
    whole = build(port, "production.c").trace("requests", 1, 200, 1, how=how, options=options)
    assert whole.paths["serve/handle_request"] == 3
    assert [log.name for log in logs(SLOW_LOGS)] == ["luge.slow-1.xray"]
    trace = Trace("luge.slow-1.xray")
    request, children = slowest(trace, "handle_request")
    assert (request.label, request.parent.name, children) == ("handle_request", "serve", CHILDREN)
    assert request.duration > 200e6

    def meanwhile(trace):
        request, _ = slowest(trace, "handle_request")
        return sum(request.start < call.start < request.end for call in trace.named("neighbour"))

    assert meanwhile(trace) == meanwhile(whole) > 0


def test_a_trigger_that_never_fires_saves_nothing(build, native, how):
    build(native, "production.c").run("requests", 1, how=how, options="trigger=handle_request>1h")
    assert [log.name for log in logs("*")] == [LOG]


def test_a_trigger_that_matches_nothing_is_named(build, native, how):
    result = build(native, "production.c").run("requests", how=how, options="trigger=handel*>1ms")
    assert "handel*" in result.stderr


@pytest.mark.parametrize(
    "arguments, name, ring, children",
    [
        (["requests_in_a_flood", 300], "handle_request", "512K", CHILDREN),
        (["big_request_in_a_flood"], "big_request", "2M", CHILDREN | {"early_child": 40000}),
    ],
    ids=["small", "big"],
)
def test_early_children_survive_a_flood(build, native, how, arguments, name, ring, children):
    options = f"trigger={name}>200ms ring={ring}"
    trace = build(native, "production.c").trace(*arguments, how=how, options=options, log=SLOW_LOGS)
    request, found = slowest(trace, name)
    assert (request.label, found) == (name, children)
    assert trace.counts["neighbour"] > 0


def test_the_slowest_are_kept_and_the_rest_counted(build, native, how):
    options = "trigger=handle_request>5ms trigger-files=2"
    arguments = [10, 400, 10, 10, 10, 10, 300, 10, 10]
    result = build(native, "production.c").run("requests", *arguments, how=how, options=options)
    kept = [slowest(Trace(log), "handle_request")[0].duration for log in logs(SLOW_LOGS)]
    assert len(kept) == 2 and min(kept) > 300e6 and max(kept) > 400e6
    assert re.search(r"9 slow calls: the 2 slowest", result.stderr)


def test_the_file_is_written_while_the_program_runs(build, native, how):
    options = "trigger=handle_request>50ms"
    program = build(native, "production.c")
    trace = program.trace(
        "slow_then_killed", 60, how=how, options=options, log=SLOW_LOGS, status=-9
    )
    assert slowest(trace, "handle_request")[1] == CHILDREN


def test_a_slow_scope(build, port, how):
    options = "trigger=query>150ms"
    trace = build(port, "production.c").trace("slow_scope", how=how, options=options, log=SLOW_LOGS)
    scope, children = slowest(trace, "query")
    assert (scope.args, children) == ({"detail": "the slow one"}, {"work": 1})
    assert "query" not in trace.stderr or "match" not in trace.stderr


def test_a_slow_call_that_never_returns(build, native):
    options = "trigger=throws_itself_out>150ms"
    program = build(native, "production.c")
    trace = program.trace("slow_and_abandoned", how="env", options=options, log=SLOW_LOGS)
    assert trace.paths == {"throws_itself_out!": 1}


def test_a_last_slow_call_is_saved_though_the_program_fakes_its_clocks(build, native, how):
    options = "trigger=slow>10ms"
    program = build(native, "own_clock.c", "-rdynamic")
    result = program.run("ends_with_a_slow_call", how=how, options=options)
    assert "1 slow call saved" in result.stderr and len(logs(SLOW_LOGS)) == 1
