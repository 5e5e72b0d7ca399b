"""Makes logs with waits, values and untimed records, and keeps the truth about each call."""

import json
import struct
from collections import Counter
from dataclasses import dataclass, field
from random import Random

from made_logs import block
from raw_logs import EXIT, buffer, enter, event, luge_log, names, note, process, save
from support import luge

PREEMPTED, BLOCKED, FAULTS, MAJOR_FAULTS = range(10, 14)
ARGUMENTS, RESULTS = 5, 6
SIGNED, UNSIGNED, HEX, BOOL, FLOAT, ERRNO, HOLDER, TEXT, LOCK = range(9)
FIRST_TICK = 1000
KEYS = {
    PREEMPTED: "preempted_ns",
    BLOCKED: "blocked_ns",
    FAULTS: "faults",
    MAJOR_FAULTS: "major_faults",
}


def rows(*arguments):
    return json.loads(luge("report", "-f", "json", *arguments).stdout)["rows"]


def by_function(*arguments):
    return {row["function"]: row for row in rows(*arguments)}


@dataclass
class Call:
    name: str
    start: int
    callers: tuple
    end: int = 0
    values: dict = field(default_factory=dict)
    is_timed: bool = True
    delays: list = field(default_factory=list)  # Its own: (kind, start, length or count).
    children: list = field(default_factory=list)

    def waits(self, start=0, end=2**63, own=False):
        """By key, within a time window."""
        found = Counter()
        for kind, time, amount in self.delays:
            if kind in (FAULTS, MAJOR_FAULTS):
                found[KEYS[kind]] += amount if start <= time <= end else 0
            else:
                found[KEYS[kind]] += max(min(time + amount, end) - max(time, start), 0)
        for child in [] if own else self.children:
            found += child.waits(start, end)
        return found


class Story:
    """One thread. A tick is a nanosecond; `now` counts from the log's start."""

    def __init__(self, functions, untimed=(), tid=7):
        self.functions, self.untimed, self.tid = list(functions), untimed, tid
        self.now = self.given = self.buffer_start = 0
        self.buffers, self.records, self.open, self.calls, self.layouts = [], [], [], [], {}

    def run(self, time):
        self.now += time
        return self

    def record(self, name, kind, is_timed):
        delta = self.now - self.given if is_timed else 0
        self.given += delta
        self.records.append(enter(self.functions.index(name) + 1, delta, kind))

    def enter(self, name, is_timed=True):
        call = Call(name, self.now, tuple(c.name for c in self.open), is_timed=is_timed)
        if self.open:
            self.open[-1].children.append(call)
        self.open.append(call)
        self.calls.append(call)
        self.record(name, 0, is_timed)
        return self

    def leave(self, is_timed=True):
        call = self.open.pop()
        call.end = self.now
        call.is_timed &= is_timed
        self.record(call.name, EXIT, is_timed)
        return self

    def call(self, name, time, is_timed=True):
        return self.enter(name, is_timed).run(time).leave(is_timed)

    def delay(self, kind, amount):
        """As the runtime notes it: from the last time given. Only a wait takes time."""
        length = amount if kind in (PREEMPTED, BLOCKED) else 0
        self.open[-1].delays.append((kind, self.given, amount))
        self.given += length
        self.now += length
        self.records.append(note(FIRST_TICK + self.given, kind, 1 if length else amount or 1))
        return self

    def values(self, kind, **values):
        """Each is a number, bytes, or (type, its encoding)."""
        fields = payload = b""
        for name, value in values.items():
            self.open[-1].values[name] = value.decode("latin1") if type(value) is bytes else value
            if isinstance(value, int):
                value = SIGNED, struct.pack("<q", value)
            elif isinstance(value, bytes):
                value = TEXT, bytes([len(value)]) + value
            fields += struct.pack("<BBH", value[0], 64, 0) + name.encode() + b"\0"
            payload += b"\0" + value[1]
        key = self.layouts.setdefault(fields, len(self.layouts) + 1)
        self.records.append(event(struct.pack("<QB", key, 0) + payload, kind, delta=0))
        return self

    def new_buffer(self):
        records = b"".join(self.records)
        self.buffers.append(buffer(records, FIRST_TICK + self.buffer_start, self.tid))
        self.records, self.buffer_start = [], self.given

    def save(self, *blocks, name="luge.xray", options=b"waits=1", end=None):
        self.new_buffer()
        untimed = [self.functions.index(function) + 1 for function in self.untimed]
        parts = [
            block(b"OPTS", bytes(8) + options) + process() + names(self.functions),
            *(block(b"FAST", struct.pack("<II", 1, number)) for number in untimed),
            *(block(b"VALS", struct.pack("<Q", key) + f) for f, key in self.layouts.items()),
        ]
        last = FIRST_TICK + (self.now if end is None else end)
        return save(luge_log(*parts, *self.buffers, *blocks, end=last), name)


def random_story(seed, untimed=(), steps=20_000):
    """Long enough that calls, waits and values lie in several of the reader's slices."""
    random = Random(seed)
    story = Story(["top", *"abcd"], untimed).enter("top")
    has_noted = False
    for _ in range(steps):
        if random.random() < 0.002:
            story.new_buffer()
        story.run(random.randint(1, 50))
        # The runtime reads the clock for the record after a note.
        is_timed, has_noted = has_noted or random.random() < 0.1, False
        chance = random.random()
        if chance < 0.03:
            story.delay(random.choice(list(KEYS)), random.randint(1, 5000))
            has_noted = True
        elif len(story.open) == 1 or chance < 0.6 - len(story.open) / 200:
            name = random.choice("abcd")
            story.enter(name, is_timed or name not in untimed)
            if name == "a":
                story.values(ARGUMENTS, key=random.randint(-2, 2))
        else:
            finish_call(story, random, is_timed)
    while story.open:
        finish_call(story.run(1), random, True)
    return story


def finish_call(story, random, is_timed):
    name = story.open[-1].name
    if name == "a":
        story.values(RESULTS, retval=b"%d" % random.getrandbits(30))
    story.leave(is_timed or name not in story.untimed)
