"""Reads a log the way a viewer does: through `luge convert`, nesting calls by their times."""

import csv
import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from support import luge, run

LOSSES = ["lost_calls", "lost_events", "overwritten_calls", "unwritten_calls"]


@dataclass(eq=False)
class Event:
    """A call, a mark or a counter. Times are nanoseconds."""

    phase: str
    name: str
    pid: int
    tid: int
    start: int
    end: int
    args: dict
    parent: "Event | None" = field(default=None, repr=False)
    depth: int = 0

    @property
    def duration(self):
        return self.end - self.start

    @property
    def label(self):
        """The name, with `<` before it if its start is clipped, `>` after it if its end is, and
        `!` if it was abandoned."""
        clipped = self.args.get("clipped")
        before = "<" if clipped in ("start", "both") else ""
        after = ">" if clipped in ("end", "both") else ""
        return before + self.name + after + ("!" if self.args.get("abandoned") else "")

    @property
    def path(self):
        return f"{self.parent.path}/{self.label}" if self.parent else self.label


def refuse_constant(word):
    raise ValueError(f"{word} is not JSON")


def paths_of(events):
    return Counter(event.path for event in events)


class Trace:
    def __init__(self, *arguments):
        result = luge("convert", *arguments, "-o", "-", text=False)
        self.warnings = result.stderr.decode()
        self.json = json.loads(result.stdout.decode(), parse_constant=refuse_constant)
        self.other = self.json["otherData"]
        assert self.other["damaged_bytes"] == self.other["unmatched_exits"] == 0, self.warnings
        self.waits = [e for e in self.json["traceEvents"] if e.get("cat") == "wait" and "args" in e]
        self.threads = defaultdict(list)
        for e in self.json["traceEvents"]:
            if e["ph"] != "M" and e.get("cat") != "wait":
                start = round(e["ts"] * 1000)
                end = start + round(e.get("dur", 0) * 1000)
                event = Event(e["ph"], e["name"], e["pid"], e["tid"], start, end, e.get("args", {}))
                self.threads[event.pid, event.tid].append(event)
        for events in self.threads.values():
            self.nest(events)
        self.events = [event for events in self.threads.values() for event in events]
        self.calls = [event for event in self.events if event.phase == "X"]

    @staticmethod
    def nest(events):
        starts = [event.start for event in events if event.phase == "X"]
        assert starts == sorted(starts), "time runs backwards"
        events.sort(key=lambda event: event.start)
        stack = []
        for event in events:
            assert 0 <= event.start <= event.end, event
            while stack and stack[-1].end <= event.start:
                stack.pop()
            if stack:
                assert event.end <= stack[-1].end, f"{event} overlaps {stack[-1]}"
                event.parent, event.depth = stack[-1], len(stack)
            if event.phase == "X":
                stack.append(event)

    @property
    def paths(self):
        """How often each stack occurs, such as {"outer": 1, "outer/inner": 3}; see Event.label."""
        return paths_of(self.calls)

    @property
    def counts(self):
        return Counter(call.name for call in self.calls)

    @property
    def losses(self):
        return {name: self.other[name] for name in LOSSES if self.other[name]}

    @property
    def instants(self):
        return [event for event in self.events if event.phase == "i"]

    def named(self, name):
        return [event for event in self.events if event.name == name]

    def only(self, name):
        (event,) = self.named(name)
        return event

    def by_pid(self):
        pids = {call.pid for call in self.calls}
        return {pid: paths_of(call for call in self.calls if call.pid == pid) for pid in pids}

    def metadata(self, kind):
        events = self.json["traceEvents"]
        return {e.get("tid"): e["args"]["name"] for e in events if e["name"] == kind}


def count_calls(log):
    """Each function's calls by `luge report`, and its warnings. For logs too large for a Trace."""
    result = luge("report", "-f", "csv", log)
    rows = csv.DictReader(result.stdout.splitlines())
    return {row["function"]: int(row["calls"]) for row in rows}, result.stderr


def llvm_xray_entries(tool, log, *flags):
    """How often llvm-xray finds each function entered, having checked that the exits match."""
    run(tool, "fdr-dump", "--verify", log)
    text = run(tool, "convert", "-f", "yaml", *flags, log).stdout
    pattern = r"function: '?(.*?)'?,.* thread: (\d+), process: (\d+), kind: function-([a-z-]+)"
    entries, stacks = Counter(), defaultdict(list)
    for function, *thread, kind in re.findall(pattern, text):
        if kind.startswith("enter"):
            entries[function] += 1
            stacks[tuple(thread)].append(function)
        else:
            assert stacks[tuple(thread)].pop() == function
    return entries
