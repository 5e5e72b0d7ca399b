"""Running, blocked and preempted time in every output."""

import struct
from collections import Counter, defaultdict

import pytest
from made_logs import block
from reading import Converted, ns
from stories import BLOCKED, FAULTS, KEYS, PREEMPTED, Story, by_function, random_story, rows
from support import luge, perfetto

SPLIT = ["cpu_ns", "blocked_ns", "preempted_ns"]
MS = 10**6


def served(blocked=5 * MS, preempted=2 * MS):
    story = Story(["main", "serve", "read", "hash"]).enter("main").run(100).enter("serve").run(100)
    story.enter("read").delay(BLOCKED, blocked).run(1000).leave().run(100)
    story.enter("hash").delay(PREEMPTED, preempted).delay(FAULTS, 4096).run(3 * MS).leave()
    return story.run(100).leave().run(100)


def split(row):
    return [row[key] for key in SPLIT]


def folded(*flags):
    lines = luge("flame", "-f", "folded", *flags).stdout.splitlines()
    return {stack: int(time) for stack, time in (line.rsplit(" ", 1) for line in lines)}


def tree(*arguments):
    found, path = {}, []
    for row in rows("--tree", *arguments):
        path[row["depth"] :] = [row["function"]]
        found[tuple(path)] = row
    return found


def waits_in(row):
    return +Counter({key: row[key] for key in KEYS.values()})


@pytest.mark.parametrize("seed", range(3))
def test_waits_agree_with_a_model_in_any_window(seed):
    story = random_story(seed)
    log = story.save()
    start, end = [(0, story.now), (story.now // 3, story.now // 2), (story.now // 2, story.now)][
        seed
    ]
    window = ["--from", f"{start}ns", "--to", f"{end}ns"]
    total, own = defaultdict(Counter), defaultdict(Counter)
    for call in story.calls:
        own[call.name] += call.waits(start, end, own=True)
        if call.name not in call.callers:
            total[call.name] += call.waits(start, end)
    luge("convert", log, *window, "-o", "cut.xray")
    for found in by_function(log, *window), by_function("cut.xray"):
        assert len(found) == 5
        for name, row in found.items():
            assert waits_in(row) == total[name]
            assert row["self_blocked_ns"] == own[name]["blocked_ns"]
            assert row["self_preempted_ns"] == own[name]["preempted_ns"]
            assert sum(split(row)) == row["total_ns"]


@pytest.mark.parametrize(
    "cut",
    ["--only=b", "--skip=a", "--drop=c", "--under=d", "--depth=3", "--min-duration=3us"],
)
def test_a_cut_moves_no_wait_out_of_a_call_that_it_keeps(cut):
    log = random_story(3, steps=8000).save()
    luge("convert", log, cut, "-o", "cut.xray")
    direct, again = tree(log, cut), tree("cut.xray")
    assert any(row["blocked_ns"] for row in direct.values())
    assert {k: waits_in(r) for k, r in direct.items()} == {k: waits_in(r) for k, r in again.items()}
    wall, cpu, wait = (folded(log, cut, "--time", kind) for kind in ["wall", "cpu", "wait"])
    assert wall == {stack: cpu[stack] + wait[stack] for stack in wall}
    assert wait == folded("cut.xray", "--time", "wait")


def test_the_text_shows_the_split_and_the_faults():
    served().leave().save()
    lines = [line.split() for line in luge("report", "--sort", "blocked").stdout.splitlines()]
    assert lines[0][6:] == ["cpu", "blocked", "preempt", "function"]
    assert lines[2][6:] == ["1.00us", "5.00ms", "0ns", "read"]
    assert lines[4][6:] == ["3.00ms", "0ns", "2.00ms", "hash", "[4,096", "faults]"]
    assert [line[16:] for line in luge("replay", "--under", "serve").stdout.splitlines()[2:]] == [
        "10.0ms  serve [blocked 5.00ms, preempted 2.00ms, 4,096 faults]",
        "5.00ms    read [blocked 5.00ms]",
        "5.00ms      * blocked",
        "5.00ms    hash [preempted 2.00ms, 4,096 faults]",
        "2.00ms      * preempted",
    ]
    assert split(rows("--slowest", 1, "--only", "hash")[0]) == [3 * MS, 0, 2 * MS]
    assert "[blocked 5.00ms]" in luge("flame", "--time", "wait").stdout
    assert folded("--time", "wait")["main;serve;read"] == 5 * MS


def test_waits_are_no_whole_events_on_the_timeline():
    trace = Converted(served().leave().save())
    assert trace.names == ["main", "serve", "read", "hash"] and not any(trace.arguments)
    pairs = zip(trace.events("B"), trace.events("E"), strict=True)
    assert [(b["name"], b["cat"], round(ns(e["ts"] - b["ts"]), -2)) for b, e in pairs] == [
        ("blocked", "wait", 5 * MS),
        ("preempted", "wait", 2 * MS),
        ("page faults", "wait", 0),
    ]
    assert not Converted("luge.xray", "--drop", "serve").events("B")


@pytest.mark.full
@pytest.mark.parametrize("output", ["trace.json", "trace.pftrace"])
@pytest.mark.parametrize("window", [[], ["--from", "1ms", "--to", "6ms"]])
def test_perfetto_shows_a_wait_inside_its_call(output, window):
    luge("convert", served().leave().save(), *window, "-o", output)
    found = perfetto(
        output,
        """select s.name, p.name from slice s join slice p on p.id = s.parent_id
           where s.category = 'wait' and s.dur > 0
           union all select name, 'error' from stats where value and severity != 'info'""",
    )
    assert found[-2:] == [["blocked", "read"], ["preempted", "hash"]]


@pytest.mark.parametrize("options", [b"", b"waits=0", b"only=awaits=1"])
def test_a_log_without_waits_does_not_claim_that_all_was_running(options):
    Story(["main"]).enter("main").save(options=options, end=MS)
    assert split(rows()[0]) == split(rows("--slowest", 1)[0]) == [None] * 3
    assert "cpu" not in luge("report").stdout
    assert "needs waits" in luge("flame", "--time", "cpu", status=1).stderr
    assert "needs waits" in luge("report", "--sort", "cpu", status=1).stderr


def test_a_merge_splits_only_the_rows_that_were_measured():
    unmeasured = Story(served().functions).call("main", 9)
    logs = served().leave().save(), unmeasured.save(name="b.xray", options=b"")
    found = by_function(*logs)
    assert split(found["main"]) == [None] * 3 and split(found["read"]) == [1000, 5 * MS, 0]
    assert "b.xray has none" in luge("flame", *logs, "--time", "cpu", status=1).stderr
    luge("convert", *logs, "-o", "both.xray")
    assert split(by_function("both.xray")["main"]) == [None] * 3


def test_a_last_stretch_counts_as_blocked_unless_it_was_measured():
    Story(["main", "idle"]).enter("main").run(MS).enter("idle").save(end=9 * MS)
    luge("convert", "--from", "5ms", "-o", "cut.xray")
    for log, idle in ("luge.xray", 8 * MS), ("cut.xray", 4 * MS):
        row = by_function(log)["idle"]
        assert (split(row), row["estimated_blocked_ns"]) == ([0, idle, 0], idle)
        assert "[wait estimated]" in luge("report", log).stdout
        assert "* blocked [estimated]" in luge("replay", log).stdout
        assert Converted(log).events("B")[0]["args"] == {"estimated": True}
    Story(["spin"]).enter("spin").delay(BLOCKED, 0).save(end=9 * MS)
    assert split(rows()[0]) == [9 * MS, 0, 0]


def test_a_diff_sets_preemption_apart_but_not_a_new_sleep():
    before = served().leave().save(name="before.xray")
    served(preempted=50 * MS).leave().save()
    result = luge("report", "--diff", before, "--fail-above", 5)
    assert "Waiting for a CPU is set apart: 2.00ms before, 50.0ms after." in result.stdout
    served(blocked=50 * MS).leave().save()
    result = luge("report", "--diff", before, "--fail-above", 5, status=3)
    assert "read [by waiting]" in result.stdout
    (row,) = rows("--diff", before)
    assert (row["other_blocked_per_call_ns"], row["blocked_per_call_ns"]) == (5 * MS, 50 * MS)


def test_a_diff_puts_running_before_waiting_and_leaves_out_an_idle_end():
    for name, factor in ("before.xray", 1), ("luge.xray", 2):
        story = Story(["idle", "sleep", "work"]).call("work", factor * MS).enter("sleep")
        story.delay(BLOCKED, factor * 9 * MS).leave().enter("idle")
        story.save(name=name, end=story.now + factor * 99 * MS)
    found = [(row["function"], row["by_waiting"]) for row in rows("--diff", "before.xray")]
    assert found == [("work", False), ("sleep", True)]


def test_the_slowest_calls_of_a_triggers_file_are_its_own():
    story = served().call("read", 90 * MS)
    slow = story.calls[1]
    story.save(block(b"TRIG", struct.pack("<QQIII", 1000 + slow.start, 1000 + slow.end, 1, 2, 1)))
    assert [row["function"] for row in rows("--slowest", 9)] == ["serve", "read", "hash"]
    assert rows("--slowest", 1, "--only", "*")[0]["function"] == "main"
    luge("convert", "--from", f"{slow.start}ns", "--to", f"{slow.end}ns", "-o", "cut.xray")
    assert [row["function"] for row in rows("--slowest", 2, "cut.xray")] == ["serve", "read"]
    both = rows("--slowest", 2, "luge.xray", "luge.xray")
    assert [row["function"] for row in both] == ["serve", "serve"]
