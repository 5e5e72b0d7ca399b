"""Calls that never return end all the same, and later calls nest rightly."""

import re

import pytest
from support import run


@pytest.fixture(params=["throw", "longjmp"])
def way(request):
    return request.param


def caught_in(catcher, then=None):
    paths = ["", "/middle!", "/middle!/leaver!", *([f"/{then}"] if then else [])]
    return {catcher + path: 10 for path in paths}


def test_the_catcher_goes_on(build, target, way):
    trace = build(target, "stacks/unwinding.cc").trace("recovers", way)
    assert trace.paths == caught_in("catcher", then="recover")


@pytest.mark.parametrize(
    "scenario, expected",
    [
        ("returns_at_once", caught_in("quiet_catcher") | {"recover": 1}),
        ("caught_by_untraced_code", {"middle!": 10, "middle!/leaver!": 10, "recover": 1}),
        ("recovers_through_a_library", caught_in("sorting_catcher", then="compare")),
        ("recovers_below_alloca", caught_in("growing_catcher", then="recover")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wherever_the_next_call_stands_on_the_stack(build, port, way, scenario, expected):
    assert build(port, "stacks/unwinding.cc").trace(scenario, way).paths == expected


@pytest.mark.parametrize("flag", ["-static", "-static-libstdc++"])
def test_a_catch_is_seen_in_a_program_with_its_own_libstdcxx(build, port, flag):
    trace = build(port, "stacks/unwinding.cc", flag).trace("recovers_below_alloca", "throw")
    assert trace.paths == caught_in("growing_catcher", then="recover")


def test_a_static_link(build, port, way):
    trace = build(port, "stacks/unwinding.cc", "-static").trace("recovers", way)
    assert trace.paths == caught_in("catcher", then="recover")


def test_recursion_unwinds_to_the_right_level(build, port, way):
    trace = build(port, "stacks/unwinding.cc").trace("recovers_within_recursion", way)
    labels = ["recurse"] * 2 + ["recurse!"] * 3 + ["leaver!"]
    expected = [*enumerate(labels), (2, "recover"), (0, "recover")]
    assert [(call.depth, call.label) for call in trace.calls] == expected


GUARDED = ["guarded!", "guarded!/scope", "guarded!/clean_up"]
GUARDED += ["guarded!/scope/middle!", "guarded!/scope/middle!/leaver!"]


def test_destructors_run_inside_their_function(build, target):
    trace = build(target, "stacks/unwinding.cc").trace("runs_destructors", "throw")
    assert trace.paths == dict.fromkeys([*GUARDED, "recover"], 1)


def test_a_rethrow(build, port):
    paths = ["", "/middle!", "/middle!/leaver!", "/clean_up"]
    expected = [*(f"rethrower!{path}" for path in paths), "recover"]
    assert [
        c.path for c in build(port, "stacks/unwinding.cc").trace("rethrows", "throw").calls
    ] == expected


def test_a_scope_is_abandoned_with_its_function(build, port, way):
    trace = build(port, "stacks/unwinding.cc").trace("abandons_a_scope", way)
    leaver = "/outer scope/scoped_leaver!"
    paths = ["", "/outer scope", "/outer scope/recover", leaver, f"{leaver}/never ended!"]
    paths.append(f"{leaver}/never ended!/leaver!")
    assert trace.paths == {f"scope_catcher{path}": 10 for path in paths}


@pytest.mark.parametrize("way", ["pthread_exit", "pthread_cancel"])
def test_a_thread_that_ends_early_ends_its_calls(build, port, how, way):
    trace = build(port, "stacks/unwinding.cc").trace("thread_ends_early", way, how=how)
    assert trace.paths == dict.fromkeys(GUARDED, 3) | {"recover": 1}
    assert all(call.end < trace.only("recover").start for call in trace.named("guarded"))


@pytest.mark.parametrize("scenario", ["fibers_below_the_stack", "fibers_above_the_stack"])
def test_each_fiber_nests_by_itself(build, port, scenario):
    trace = build(port, "stacks/unwinding.cc").trace(scenario)
    steps = {"fiber_a": 1, "fiber_b": 1, "fiber_a/step_a": 10, "fiber_b/step_b": 10}
    assert trace.paths == steps | {"schedule": 1, "schedule/recover": 1}


def test_backtrace_passes_through_the_trampolines(build, target):
    result = build(target, "stacks/unwinding.cc").run("backtrace_from_a_handler")
    assert result.told == {"walks": 4, "whole_walks": 4}


@pytest.mark.full
def test_a_debugger_unwinds_through_the_trampolines(build, native):
    commands = ["break walk_the_stack", "run", *["bt", "continue"] * 4]
    flags = [word for command in commands for word in ("-ex", command)]
    program = build(native, "stacks/unwinding.cc")
    output = run("gdb", "-nx", "-batch", *flags, "--args", program.path, "backtrace_from_a_handler")
    stacks = output.stdout.split("\n#0 ")[1:]
    ours = r"in (recover|walked|call_walked|main)\b"
    outer, inner = ["walked", "call_walked", "main"], ["recover", "walked", "call_walked", "main"]
    assert [re.findall(ours, stack) for stack in stacks] == [outer, inner, inner, outer]
