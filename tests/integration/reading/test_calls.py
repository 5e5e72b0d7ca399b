"""The call reconstruction and the cuts, beside a plain model, on logs of many slices."""

import json
import random
from collections import Counter
from dataclasses import dataclass, field

import pytest
from raw_logs import (
    CARRIED,
    ENTER,
    EPOCH_NS,
    EXIT,
    TAIL,
    basic_record,
    buffer,
    call,
    enter,
    header,
    leave,
    llvm_log,
    luge_log,
    names,
    note,
    process,
    save,
    segment,
    thread,
)
from reading import Converted, converted
from support import LUGE, luge, perfetto, run

FUNCTIONS = 9


@dataclass
class Node:
    name: str
    start: int
    end: int = 0
    flags: dict = field(default_factory=dict)
    children: list = field(default_factory=list)


def random_events(rng, count, ties, unbalanced):
    """(ticks, id, kind). The depth drifts, so that many calls span slices."""
    events, stack, now = [], [], 1000
    for i in range(count):
        now += rng.choice([0, 0, 0, 9]) if ties else rng.randint(1, 40)
        if unbalanced and rng.random() < 0.002:
            del stack[rng.randint(0, len(stack)) :]
            events.append((now, rng.randint(1, FUNCTIONS + 3), EXIT))
        elif stack and rng.random() < (0.46 if len(stack) < 5 + i // 3000 % 3 * 15 else 0.6):
            events.append((now, stack.pop(), rng.choice([EXIT, EXIT, TAIL])))
        else:
            stack.append(rng.randint(1, FUNCTIONS))
            events.append((now, stack[-1], ENTER))
    return events


def encode(events, per_buffer):
    buffers = []
    for i in range(0, len(events), per_buffer):
        part = events[i : i + per_buffer]
        times = [part[0][0]] + [event[0] for event in part]
        records = (enter(f, t - before, k) for (t, f, k), before in zip(part, times, strict=False))
        buffers.append(buffer(b"".join(records), ticks=times[0]))
    return buffers


def model(events, step):
    """The outermost calls, with times from the first."""
    roots, stack, now, first = [], [], 0, events[0][0]
    for ticks, function, kind in events:
        name, now = f"#{function}", max(ticks, now + step)
        if kind == ENTER:
            node = Node(name, now)
            (stack[-1].children if stack else roots).append(node)
            stack.append(node)
        elif any(node.name == name for node in stack):
            while stack[-1].name != name:
                stack[-1].flags["abandoned"] = True
                stack.pop().end, now = now, now + step
            stack.pop().end = now
        elif not stack:
            roots = [Node(name, first - step, now, {"clipped": "start"}, roots)]
    for node in reversed(stack):
        node.end = now = now + step
        node.flags["clipped"] = "end"
    origin = roots[0].start
    for node, _ in flatten(roots):
        node.start, node.end = node.start - origin, node.end - origin
    return roots


def flatten(nodes, path=()):
    for node in nodes:
        yield node, path
        yield from flatten(node.children, (*path, node.name))


def cut(nodes, wanted, depth=0, under=False):
    """A new tree of what the cuts keep."""
    start, end = wanted.get("from", 0), wanted.get("to", 10**15)
    kept = []
    for node in nodes:
        below = under or wanted.get("under", node.name) == node.name
        keep = (
            below
            and node.name != wanted.get("skip")
            and wanted.get("only", node.name) == node.name
            and depth < wanted.get("depth", 10**9)
            and node.end - node.start >= wanted.get("min-duration", 0)
            and (node.end > start or node.start >= start)
            and (node.start < end or node.end <= end)
        )
        children = cut(node.children, wanted, depth + keep, below)
        clipped = Node(node.name, max(node.start, start), min(node.end, end), {}, children)
        kept += [clipped] if keep else children
    return kept


def flags_of(wanted):
    unit = {"from": "ns", "to": "ns", "min-duration": "ns"}
    return [f"--{name}={value}{unit.get(name, '')}" for name, value in wanted.items()]


def spans(nodes):
    return [(node.name, node.start, node.end) for node, _ in flatten(nodes)]


def folded(*arguments):
    flags = ["--all-stacks", "--stack-format=flame", "--aggregate-threads"]
    lines = luge("stack", *flags, *arguments).stdout.splitlines()
    return {tuple(line.split(";")[:-1]): int(line.split()[-1]) for line in lines}


@pytest.mark.parametrize("seed", range(8))
def test_calls_match_the_model(seed):
    rng = random.Random(seed)
    events = random_events(rng, 30_000, ties=seed & 1, unbalanced=seed & 2)
    if seed & 4:
        events = events[rng.randint(5000, 9000) :]
    buffers = encode(events, rng.choice([300, 2000, 30_000]))
    if not seed & 1:
        rng.shuffle(buffers)
    trace = converted(llvm_log(*buffers))
    expected = model(events, step=1)
    assert trace.calls == spans(expected)
    assert trace.arguments == [node.flags for node, _ in flatten(expected)]


@pytest.mark.parametrize("seed", range(16))
def test_cuts_match_the_model(seed):
    rng = random.Random(seed)
    events = random_events(rng, 24_000, ties=False, unbalanced=False)[seed % 2 * 4000 :]
    choices = {
        "from": rng.randint(0, 200_000),
        "to": rng.randint(200_001, 380_000),
        "only": "#3",
        "skip": "#4",
        "under": "#5",
        "depth": rng.randint(1, 12),
        "min-duration": rng.choice([50, 2000]),
    }
    wanted = dict(rng.sample(sorted(choices.items()), rng.randint(1, 3)))
    log = save(llvm_log(*encode(events, 1500)))
    assert Converted(log, *flags_of(wanted)).calls == spans(cut(model(events, 1), wanted))

    exact = cut(model(events, 0), wanted)
    stacks = Counter()
    for node, path in flatten(exact):
        stacks[(*path, node.name)] += (
            node.end - node.start - sum(c.end - c.start for c in node.children)
        )
    assert folded(log, *flags_of(wanted)) == dict(stacks)

    rows = luge("convert", "-f", "yaml", log, *flags_of(wanted)).stdout.splitlines()
    entered = [f"#{row.split()[5][:-1]}" for row in rows if "function-enter" in row]
    from_the_start = [n for n, _ in flatten(model(events, 0)) if n.flags.get("clipped") == "start"]
    assert entered == [node.name for node, _ in flatten(exact)][-len(entered) :] or not entered
    assert 0 <= len(spans(exact)) - len(entered) <= len(from_the_start)


@pytest.mark.parametrize("window", [{}, {"from": 100_000, "to": 300_000}])
def test_self_times_match_the_model(window):
    events = random_events(random.Random(1), 24_000, ties=False, unbalanced=True)[3000:]
    expected = Counter()
    for node, _ in flatten(cut(model(events, 0), window)):
        expected[node.name] += node.end - node.start - sum(c.end - c.start for c in node.children)
    log = save(llvm_log(*encode(events, 1500)))
    rows = luge("report", "-f", "json", log, *flags_of(window)).stdout
    assert {row["function"]: row["self_ns"] for row in json.loads(rows)["rows"]} == dict(expected)


@pytest.mark.full
@pytest.mark.parametrize("output", ["trace.json", "trace.json.gz", "trace.pftrace"])
def test_perfetto_shows_the_depths_even_when_records_share_a_tick(output):
    events = random_events(random.Random(2), 20_000, ties=True, unbalanced=True)
    luge("convert", save(llvm_log(*encode(events, 1000))), "-o", output)
    rows = perfetto(output, "select name, ts, depth from slice where dur > 0 order by ts, depth")
    assert rows == [[n.name, str(n.start), str(len(path))] for n, path in flatten(model(events, 1))]


def test_a_recursion_whose_edges_outgrow_memory():
    depth, rounds = 50_000, 5
    log = llvm_log(
        *[buffer(enter(1, 1) * depth + leave(1, 1) * depth, 10**6 * i) for i in range(rounds)]
    )
    calls = converted(log, "--min-duration", f"{2 * depth - 4}ns").calls
    assert calls == [
        ("#1", 10**6 * i + d, 10**6 * i + 2 * depth - 1 - d) for i in range(rounds) for d in (0, 1)
    ]


def test_a_wrapped_log_that_starts_at_tick_0():
    log = llvm_log(buffer(leave(2, 0) + call(1) * 4000, 0), buffer(call(1), 10**6))
    assert converted(log).calls[:2] == [("#2", 0, 1), ("#1", 11, 21)]


def test_threads_interleaved_record_by_record_in_basic_mode():
    records = [basic_record(t, 10 * i + t, i % 2, tid=t) for i in range(4000) for t in (1, 2, 3)]
    trace = converted(header(3, 0) + b"".join(records))
    assert Counter((e["name"], e["tid"], e["dur"]) for e in trace.events("X")) == {
        (f"#{t}", t, 0.01): 2000 for t in (1, 2, 3)
    }


def test_open_calls_end_with_the_recording_or_with_their_own_image():
    first = buffer(note(1000, CARRIED, 1) + enter(1, 0) + enter(2))
    alone = converted(luge_log(names(["a", "b"]), first, end=5000))
    assert alone.calls == [("a", 0, 4001), ("b", 10, 4000)]
    assert alone.arguments == [{"clipped": "both"}, {"clipped": "end"}]

    after_exec = names(["c"], key=2, image=2, path=b"/other") + buffer(
        call(1), 3000, serial=2, image=2
    )
    both = converted(luge_log(names(["a", "b"]), first, after_exec, end=5000))
    assert both.calls == [("a", 0, 12), ("b", 10, 11), ("c", 2010, 2020)]


def test_a_forked_image_inherits_the_ids_that_it_does_not_name():
    parent = (
        process()
        + names(["shared"])
        + names(["mine"], 2, 1, 2, b"/a.so")
        + buffer(call(1) + call(2))
    )
    child = process(2, 8, parent=1) + names(["yours"], 3, 2, 2, b"/b.so")
    child += buffer(call(1) + call(2), pid=8, tid=8, serial=2, image=2)
    child += process(3, 9, parent=2) + buffer(call(2), pid=9, tid=9, serial=3, image=3)
    expected = ["shared", "mine", "shared", "yours", "yours"]
    assert converted(luge_log(parent, child)).names == expected


def test_logs_merge_on_the_wall_clock_and_keep_their_processes_apart():
    late = luge_log(names(["late"]), buffer(call(1)), epoch_ns=EPOCH_NS + 5000, frequency=10**8)
    early = luge_log(names(["early"]), buffer(call(1)))
    trace = Converted(save(late, "late.xray"), save(early, "early.xray"))
    assert trace.calls == [("late", 5090, 5190), ("early", 0, 10)]
    assert [event["pid"] for event in trace.events("X")] == [7, 10_000_007]
    assert trace.json["beginningOfTime"] == EPOCH_NS // 1000


def test_logs_of_one_recording_keep_their_names_once():
    table = names(["f", *(f"{i:01000}" for i in range(1000))])
    logs = [save(luge_log(table, buffer(call(1), pid=i)), f"{i}.xray") for i in range(100)]
    report = run("prlimit", "--data=80000000", LUGE, "report", "-f", "json", *logs).stdout
    assert [(row["function"], row["calls"]) for row in json.loads(report)["rows"]] == [("f", 100)]


def test_more_logs_than_the_soft_limit_on_open_files():
    logs = [save(luge_log(names(["f"]), buffer(call(1), pid=i)), f"{i}.xray") for i in range(80)]
    result = run("prlimit", "--nofile=32:", LUGE, "account", "-f", "csv", *logs)
    assert result.stdout.splitlines()[1].startswith("1,80,")


def test_threads_are_chosen_by_tid_or_by_name():
    threads = [
        thread(i, name) + buffer(segment(1000, call(i)), None, tid=10 + i, serial=i)
        for i, name in enumerate([b"main", b"worker-1", b"worker-2"], 1)
    ]
    log = save(luge_log(names(["a", "b", "c"]), *threads))
    assert Converted(log, "--thread", "worker*").names == ["b", "c"]
    assert Converted(log, "--thread", "11", "--thread", "13").names == ["a", "c"]
    assert "--thread matches no thread" in Converted(log, "--thread", "99").said


def test_a_window_may_count_from_the_end_and_marks_what_it_clips():
    log = save(luge_log(names(["a", "b"]), buffer(call(1, call(2), call(2)))))
    trace = Converted(log, "--from", "-15ns", "--to=-5ns")
    assert trace.calls == [("a", 35, 45), ("b", 35, 40)]
    assert trace.arguments == [{"clipped": "both"}, {"clipped": "start"}]
    assert "the trace lasts 5e-08 s" in luge("convert", log, "--from", "1s", status=1).stderr
    assert "--only 'zz*' matches no function" in Converted(log, "--only", "zz*").said
