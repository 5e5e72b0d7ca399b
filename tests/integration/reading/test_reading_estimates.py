"""Untimed records, and what the budget dropped."""

import csv
import struct
from random import Random

import pytest
from made_logs import block
from raw_logs import TAIL, enter
from reading import Converted
from stories import BLOCKED, FIRST_TICK, Story, by_function, random_story, rows
from support import luge, perfetto

MS = 10**6


def every_call(*arguments):
    """In the order of their starts."""
    found = rows("--slowest", 10**6, *arguments)
    return sorted(found, key=lambda row: (row["start_ns"], len(row["callers"])))


@pytest.mark.parametrize("seed", range(2))
def test_order_nesting_and_timed_calls_stay_exact(seed):
    story = random_story(seed, untimed="bc", steps=12_000)
    log = story.save()
    luge("convert", log, "-o", "cut.xray")
    lines = [line[24:] for line in luge("replay", "--skip", "x").stdout.splitlines()[2:]]
    lines = [line for line in lines if "* " not in line]
    assert len(lines) == len(story.calls)
    for line, call in zip(lines, story.calls, strict=True):
        assert line.startswith("  " * len(call.callers) + call.name) or len(call.callers) >= 50
        assert ("[estimated]" in line) == (not call.is_timed)
    found = every_call(log)
    timed = [(r["function"], r["start_ns"], r["duration_ns"]) for r in found if not r["estimated"]]
    assert timed == [(c.name, c.start, c.end - c.start) for c in story.calls if c.is_timed]
    assert sum(row["self_ns"] for row in found) == story.now
    assert found[0]["blocked_ns"] == story.calls[0].waits()["blocked_ns"]
    assert [r["args"] for r in found if r["args"]] == [c.values for c in story.calls if c.values]
    assert every_call("cut.xray") == found


def test_the_estimates_tell_a_slow_function_from_a_quick_one():
    random, costs = Random(1), {"quick": 4, "slow": 200}
    story = Story(["main", *costs], untimed=costs).enter("main")
    for _ in range(10_000):
        name = random.choice(list(costs))
        is_sample = random.random() < 1 / 64
        story.run(20).enter(name, is_sample or random.random() < 1 / 64)
        story.run(costs[name]).leave(is_sample or random.random() < 1 / 64)
    story.run(1).leave().save()
    found = by_function()
    for name, cost in {**costs, "main": 20 * 10_000}.items():
        assert found[name]["self_ns"] / found[name]["calls"] == pytest.approx(cost, rel=0.15, abs=6)


def looping(middle=lambda story: None):
    story = Story(["main", "tiny", "never"], untimed=["tiny", "never"]).enter("main")
    for i in range(100):
        story.run(5).call("tiny", 7, is_timed=i % 10 == 0)
        story.run(5).call("never", 3, is_timed=False)
        if i == 59:
            middle(story)
    return story.run(5).leave().save()


def test_percentiles_come_from_timed_calls_or_are_blank():
    found = by_function(looping())
    figures = ["calls", "estimated_calls", "median_ns", "p99_ns", "max_ns", "estimated"]
    assert [found["tiny"][key] for key in figures] == [100, 90, 7, 7, 7, True]
    assert [found["never"][key] for key in figures] == [100, 100, None, None, None, True]
    assert [found["main"][key] for key in figures] == [1, 0, 2005, 2005, 2005, True]
    account = list(csv.DictReader(luge("account", "-f", "csv").stdout.splitlines()))
    assert [(row["min"], row["function"]) for row in account[1:]] == [
        ("7.000000e-09", "tiny [estimated]"),
        ("", "never [estimated]"),
    ]


def test_every_output_marks_estimates():
    luge("convert", looping(), "--only", "tiny", "-o", "cut.xray")
    for log in "luge.xray", "cut.xray":
        assert "tiny [estimated]" in luge("report", log).stdout
        assert ", estimated" in luge("flame", log).stdout
        assert "estimated" in luge("flame", "-f", "folded", log).stderr
        marks = Converted(log, "--only", "tiny").arguments
        assert marks == [{"estimated": True} if i % 10 else {} for i in range(100)]
    assert "main [self estimated]" in luge("report").stdout


@pytest.mark.full
def test_perfetto_shows_the_mark():
    luge("convert", looping(), "-o", "trace.pftrace")
    sql = "select count(*) from slice join args using (arg_set_id) where key = 'debug.estimated'"
    assert perfetto("trace.pftrace", sql)[-1] == ["190"]


@pytest.mark.parametrize("is_wait", [False, True])
def test_a_stall_goes_to_the_call_that_surely_holds_it(is_wait):
    def stall(story):
        story.run(5).call("never", 3 if is_wait else 9 * MS, is_timed=False)
        if is_wait:
            story.delay(BLOCKED, 9 * MS)

    luge("convert", looping(stall), "-o", "cut.xray")
    for log in "luge.xray", "cut.xray":
        found = by_function(log)
        assert found["tiny"]["total_ns"] + found["never"]["total_ns"] < MS
        assert found["main"]["calls_with_stalls"] == 1
        assert found["main"]["blocked_ns"] == is_wait * 9 * MS
        assert "[stall]" in luge("report", log).stdout
        assert "[here or in an untimed call nearby]" in luge("replay", log).stdout


def test_a_function_that_is_not_listed_is_timed_even_with_a_delta_of_zero():
    story = Story(["main", "tiny", "other"], untimed=["tiny"]).enter("main")
    story.run(9).call("other", 0).run(100).leave().save()
    assert by_function()["other"]["estimated"] is False


@pytest.mark.parametrize("is_untimed", [False, True])
def test_a_jump_says_itself_whether_it_was_timed(is_untimed):
    def of_jump(kind, count):
        return struct.pack("<BQBBxI", 0x07, FIRST_TICK, kind, is_untimed, count)

    story = Story(["main", "jumper", "target"], untimed=["jumper"]).enter("main").enter("jumper")
    story.records += [of_jump(6, 1), enter(2, 0, TAIL), enter(3, 0), of_jump(7, 3), of_jump(7, 2)]
    story.open.pop()
    found = by_function(story.run(500).leave().save())
    assert found["target"]["estimated_calls"] == (found["target"]["total_ns"] > 0) == is_untimed


def switch(time, function, on, *callers):
    payload = struct.pack(f"<QIIB{len(callers)}I", FIRST_TICK + time, 1, function, on, *callers)
    return block(b"BUDG", payload)


def test_a_partial_row_has_its_share_and_its_callers_a_mark():
    story = Story(["main", "seen", "hot", "told"]).enter("main")
    story.enter("seen").call("hot", 100).run(400).leave().call("told", 500).leave()
    story.save(switch(200, 3, False, 4), switch(900, 3, True), switch(950, 3, False))
    luge("convert", "--skip", "main", "-o", "cut.xray")
    for log in "luge.xray", "cut.xray":
        found = by_function(log)
        assert found["hot"]["kept_percent"] == 25
        assert {name for name, row in found.items() if row["dropped_callees"]} == {"seen", "told"}
        assert "hot [partial] [kept 25% of the time]" in luge("report", log).stdout
        assert "told [dropped callees]" in luge("report", log, "--slowest", 9).stdout
    assert by_function("--to", "400ns")["hot"]["kept_percent"] == 50
