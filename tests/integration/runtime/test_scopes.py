"""Scopes, marks and counters."""

import json

import pytest
from scenarios import LOG
from support import luge
from traces import Trace, count_calls

SCOPES = {
    "Build": 1,
    "Build/Frontend": 2,
    "Build/Frontend/Parse": 2,
    "Build/Frontend/Parse/Lex": 2,
}


def test_scopes_nest_with_calls(build, target, how):
    trace = build(target, "scopes.c").trace("compiles", how=how)
    inside = ["", "/Frontend", "/Frontend/work", "/Frontend/Parse", "/Frontend/Parse/Lex"]
    assert trace.paths == {"Build": 1} | {f"Build/compile{path}": 2 for path in inside}
    assert [call.args["detail"] for call in trace.named("Frontend")] == ["a.c", "long.c"]
    assert "detail" not in trace.named("Parse")[0].args
    assert [(mark.path, mark.args.get("detail")) for mark in trace.instants] == [
        *[("Build/compile/Frontend/Parse/Lex/token", "if")] * 2,
        ("Build/done", None),
    ]
    assert [(c.phase, c.args) for c in trace.named("bytes")] == [
        ("C", {"value": -1}),
        ("C", {"value": 2}),
    ]


def test_scopes_need_no_sleds(build, port, how):
    trace = build(port, "scopes.c", "-fno-xray-instrument").trace("compiles", how=how)
    assert trace.paths == SCOPES
    assert "sled" not in trace.stderr


def test_names_and_details_are_copied(build, port):
    trace = build(port, "scopes.c").trace("reuses_its_buffers", 5000)
    expected = [(f"name {i}", f"detail {i}") for i in range(5000)]
    assert [(call.label, call.args["detail"]) for call in trace.calls] == expected


@pytest.mark.parametrize("text", ['"\\</script>', "\x0e\x0f\n\t\x1b[m", "関数 %s%n", "x" * 1000])
def test_any_text_stays_text(build, native, text):
    trace = build(native, "scopes.c").trace("odd_text", text)
    assert [(event.name, event.args) for event in trace.events] == [
        (text, {"detail": text}),
        (text, {"detail": text}),
        (text, {"value": -(2**63)}),
    ]


def test_a_huge_detail_is_cut_with_a_report(build, port, how):
    trace = build(port, "scopes.c").trace("huge_detail", how=how)
    assert trace.paths == {"huge": 1, "huge/work": 1, "work": 1}
    assert trace.only("huge").args["detail"].startswith("x" * 1000)
    assert "cut" in trace.warnings


def test_a_scope_may_begin_and_end_in_helpers(build, target):
    trace = build(target, "scopes.c").trace("begins_and_ends_in_helpers")
    first, second = trace.named("work")
    assert first.path == "outer/uses_helpers/transaction/work"
    assert second.path == "outer/uses_helpers/work"
    assert (trace.counts["opens"], trace.counts["closes"]) == (1, 1)
    assert trace.only("inside").path == "outer/inside"


def test_unbalanced_scopes_harm_no_call(build, port):
    trace = build(port, "scopes.c").trace("unbalanced")
    paths = ["ends_too_often", "ends_too_often/work", "left open>", "left open>/work"]
    assert [call.path for call in trace.calls] == paths


def test_a_scope_open_across_the_start(build, native):
    trace = build(native, "scopes.c").trace("open_across_the_start", how="self")
    assert trace.paths == {"during": 1, "work": 1}


def test_threads_share_names(build, port):
    trace = build(port, "scopes.c").trace("threads_share_names")
    assert trace.paths == {f"kind {i}": 4 for i in range(500)}
    assert all(call.args["detail"] == call.name for call in trace.calls)


def test_short_scopes_can_be_dropped_in_either_place(build, native):
    program = build(native, "scopes.c")
    program.run("quick_and_slow", how="record")
    converted = Trace(LOG, "--min-duration", "25ms")
    for trace in converted, program.trace("quick_and_slow", options="min-duration=25ms"):
        assert trace.only("slow").args == {"detail": "kept"}
        assert all(event.duration >= 24_900_000 for event in trace.events)


def test_a_scope_stands_around_a_wrapped_ring(build, port):
    trace = build(port, "scopes.c").trace("outlasts_the_ring", how="env", options="ring=64K")
    assert set(trace.paths) - {"<long/<short"} == {"<long", "<long/short"}
    assert {c.args["detail"] for c in trace.calls if c.label == "short"} == {"some detail"}


def test_totals_as_in_clangs_time_trace(build, native):
    trace = build(native, "scopes.c", "-fno-xray-instrument").trace("compiles")
    events = json.loads(luge("convert", LOG, "--totals", "-o", "-").stdout)["traceEvents"]
    totals = {e["name"]: e for e in events if e["name"].startswith("Total ")}
    assert {name: e["args"]["count"] for name, e in totals.items()} == {
        f"Total {name}": count for name, count in trace.counts.items()
    }
    frontend_ns = sum(call.duration for call in trace.named("Frontend"))
    assert totals["Total Frontend"]["dur"] * 1000 == pytest.approx(frontend_ns, abs=20)


@pytest.mark.parametrize("flags", [(), ("-fno-xray-instrument",)], ids=["sleds", "no sleds"])
def test_a_scope_that_ends_after_an_await_ends_no_other(build, native, flags):
    trace = build(native, "stacks/coroutines.cc", "-std=c++20", *flags).trace("awaits")
    assert trace.only("polling").label == "polling"
    assert trace.only("polling").duration >= 4_900_000
    assert trace.only("serving").label == "serving!"


def test_a_span_crosses_an_await_and_threads(build, target, how):
    trace = build(target, "stacks/coroutines.cc", "-std=c++20").trace("awaits", "thread", how=how)
    span = trace.only("request")
    assert (span.path, span.args) == ("request", {"detail": "the first"})
    assert span.duration >= 4_900_000
    assert trace.only("polling").start < span.end < trace.only("nap").start
    threads = [note.args["thread"] for note in trace.named("on thread")]
    assert threads == [trace.told["beginner"], trace.told["ender"]]
    assert trace.only("nap").path == "polling/nap"


def test_each_handle_ends_its_own_span_and_only_once(build, port, how):
    trace = build(port, "scopes.c").trace("spans_overlap", how=how)
    spans = {int(call.args["detail"]): call for call in trace.named("job")}
    assert trace.paths == {"job": 480, "job>": 20}
    for following, ending in enumerate(trace.named("ending"), 1):
        if number := ending.args["value"]:
            assert ending.start <= spans[number].end <= spans[following].start
    assert len({span.tid for span in spans.values()}) == 20
    assert count_calls(LOG)[0] == {"job": 500}


def test_a_handle_from_another_recording_or_process_ends_nothing(build, native):
    trace = build(native, "scopes.c").trace("spans_outlive_their_recording", how="self")
    assert trace.paths == {"inherited": 1, "child": 1}
    assert trace.only("inherited").duration > trace.only("child").duration >= 4_900_000


def test_a_span_fires_a_trigger(build, native):
    program = build(native, "scopes.c")
    trace = program.trace("one_slow_span", options="trigger=job>250ms", log="luge.slow-*")
    assert trace.named("job")[-1].args == {"detail": "slow"}
    assert [trigger["name"] for trigger in trace.other["triggers"]] == ["job"]
