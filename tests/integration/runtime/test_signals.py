"""Traced signal handlers are recorded in full, wherever they land."""

import platform
from collections import Counter

import pytest


@pytest.fixture(params=["same", "below", "above"])
def stack(request):
    """Where the handler's stack is, seen from the code that it interrupts."""
    return request.param


def parents(trace, name):
    return Counter(call.parent and call.parent.name for call in trace.named(name))


def test_a_storm_of_nesting_signals(build, port, how, stack):
    pace = "slowly" if port.emulated else "quickly"
    trace = build(port, "signals.c").trace("storm", stack, pace, how=how)
    ticks, tocks, calls = (trace.told[name] for name in ("ticks", "tocks", "calls"))
    expected = Counter(storm=1, work=calls, on_tick=ticks, tick_body=ticks, on_tock=tocks)
    assert Counter(call.label for call in trace.calls) == expected
    assert parents(trace, "work") == {"storm": calls}
    assert parents(trace, "tick_body") == {"on_tick": ticks}
    assert [call.name for call in trace.calls if not call.parent] == ["storm"]
    assert not trace.losses


def test_handlers_that_never_return(build, port, how, stack):
    trace = build(port, "signals.c").trace("never_returns", stack, how=how)
    assert [call.label for call in trace.named("on_tick_jump")] == ["on_tick_jump!"] * 100
    assert parents(trace, "tick_body") == {"on_tick_jump": 100}
    assert trace.paths["jumps/landed"] == 100
    assert set(parents(trace, "work")) <= {"jumps"}


def test_signals_in_a_threads_first_and_last_calls(build, port, how):
    trace = build(port, "signals.c").trace("first_and_last_calls", how=how)
    ticks = trace.told["ticks"]
    assert trace.counts == Counter(work=300, on_tick=ticks, tick_body=ticks)
    assert parents(trace, "tick_body") == Counter(on_tick=ticks)
    assert parents(trace, "work") == {None: 300}


def test_fork_in_a_handler(build, port, how):
    trace = build(port, "signals.c").trace("forks_in_a_handler", how=how, log="*.xray")
    assert trace.counts == {"work": trace.told["calls"], "on_tick_fork": 10, "tick_body": 10}
    assert len({call.pid for call in trace.calls}) == 11


@pytest.mark.parametrize("interrupted", ["calling", "toggling"])
def test_exit_in_a_handler(build, port, how, interrupted):
    trace = build(port, "signals.c").trace("exits_in_a_handler", interrupted, how=how)
    assert trace.calls[-1].path.endswith("on_tick_exit>/tick_body") and not trace.warnings


single_steps = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="only x86-64 lets a program single-step itself"
)


# Stepping is so slow that with `waits` each event looks for one, which is a much longer way.
LOOKING = pytest.param("waits=1", marks=pytest.mark.full)


@pytest.mark.parametrize("options", ["", "min-duration=1ns", "trigger=work>1h", LOOKING])
@single_steps
def test_a_signal_at_every_instruction_of_an_event(build, native, stack, options):
    program = build(native, "signals.c")
    stride = "stride" if options == "waits=1" else ""
    trace = program.trace(
        "every_instruction", stack, stride, how="env", options=f"waits=0 {options}"
    )
    calls = trace.told["calls"]
    assert calls > (15 if stride else 40)
    expected = dict(steps=1, work=calls + 1, on_tick=calls, tick_body=calls, landed=calls)
    assert Counter(call.label for call in trace.calls) == expected
    assert parents(trace, "work") == {"steps": calls + 1}
    assert parents(trace, "tick_body") == {"on_tick": calls}
    assert trace.paths["steps/landed"] == calls


@single_steps
def test_a_jump_away_from_every_instruction_of_an_event(build, native, stack):
    program = build(native, "signals.c")
    trace = program.trace("every_instruction", stack, "jump", how="env", options="waits=0")
    calls = trace.told["calls"]
    assert calls > 40
    assert parents(trace, "tick_body") == {"on_tick_jump": calls}
    assert set(parents(trace, "work")) == {"steps"}
    assert trace.paths["steps/landed"] == calls


@single_steps
def test_backtrace_from_every_instruction_of_an_event(build, native):
    program = build(native, "signals.c")
    told = program.run("every_instruction", "walk", how="env", options="waits=0").told
    assert told["walks"] > 40 and told["broken_walks"] == 0
