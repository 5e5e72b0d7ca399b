"""Handlers that were written for LLVM's defaults, under which small functions have no sleds."""

import pytest

SOURCE = "xray/xray_handlers.cc"
TALLY = {"entries": 600, "exits": 800, "arguments": 200, "events": 400}


@pytest.mark.parametrize("level", [pytest.param("-O0", marks=pytest.mark.full), "-O2"])
def test_what_a_handler_calls_does_not_call_it_again(build, port, level):
    assert build(port, SOURCE, level).run("unmarked").told == TALLY


def test_a_recorder_beside_the_handler_sees_its_calls(build, port):
    trace = build(port, SOURCE, "-O2").trace("unmarked")
    assert trace.told == TALLY
    assert (trace.counts["work"], trace.counts["add"]) == (200, sum(TALLY.values()))


def test_a_handler_may_leave_by_longjmp(build, port):
    assert build(port, SOURCE, "-O2").run("leaves_by_longjmp").told["entries"] == 10
