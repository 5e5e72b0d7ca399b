"""The budget switches off what is hot and short, and says so. The benchmark checks its cost."""

import re
from pathlib import Path

import pytest
from scenarios import LOG
from support import luge
from traces import Trace, count_calls


def test_hot_functions_go_in_each_phase_and_the_rest_stay_whole(build, port, how):
    build(port, "production.c").run("two_phases", how=how, options="budget=5")
    trace = Trace(LOG, "--skip", "hot_*")
    assert sorted(trace.other["partial_functions"]) == ["hot_first", "hot_second"]
    assert trace.paths == {"round_of": 300, "round_of/rare": 300}
    assert not trace.losses and re.search("budget.*hot_(first|second)", trace.warnings)
    assert not any(call.args.get("partial") for call in trace.calls)


def test_the_json_marks_partial_functions(build, native):
    build(native, "production.c").run("two_phases", how="env", options="budget=5 ring=1M")
    calls = Trace(LOG).named("hot_second")
    assert calls and all(call.args["partial"] for call in calls)


@pytest.mark.parametrize(
    "argument, options, dropped",
    [
        ("named", "", ["hot_second"]),
        ("", "only=hot_first only=*_of", []),
        ("", "trigger=hot_first>1h", ["hot_second"]),
    ],
    ids=["on", "only", "trigger"],
)
def test_a_function_asked_for_by_name_is_never_dropped(build, native, argument, options, dropped):
    program = build(native, "production.c")
    program.run("two_phases", argument, how="env", options=f"budget=5 ring=64M {options}")
    assert luge("report", "--skip-list", LOG).stdout.split() == dropped
    assert count_calls(LOG)[0]["hot_first"] > 100_000


def test_what_the_budget_can_pay_for_stays(build, native):
    build(native, "production.c").run("hot_and_warm", how="env", options="budget=50")
    assert luge("report", "--skip-list", LOG).stdout.split() == ["hot_first"]


def test_what_has_cooled_down_comes_back(build, native):
    build(native, "production.c").run("cools_down", how="env", options="budget=5")
    assert Trace(LOG, "--depth", 1).counts["hot_first"] > 300


def test_the_list_can_be_fed_back(build, native):
    program = build(native, "production.c")
    program.run("two_phases", how="record", options="budget=5")
    Path("hot.txt").write_text(luge("report", "--skip-list", LOG).stdout)
    trace = program.trace("two_phases", options="skip=@hot.txt")
    assert trace.paths == {"round_of": 300, "round_of/rare": 300} and not trace.warnings


def test_record_suggests_a_budget_only_after_a_heavy_slowdown(build, native):
    program = build(native, "production.c")
    assert "--fast or --budget" in program.run("two_phases", how="record", options="ring=1M").stderr
    assert "budget" not in program.run("two_phases", how="record", options="skip=hot_*").stderr
