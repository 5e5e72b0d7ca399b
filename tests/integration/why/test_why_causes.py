"""The cause that `luge why` gives, on logs whose waits and values are chosen."""

import struct

import pytest
from explaining import incidents
from raw_logs import note
from stories import (
    ARGUMENTS,
    BLOCKED,
    FAULTS,
    FIRST_TICK,
    HOLDER,
    LOCK,
    MAJOR_FAULTS,
    PREEMPTED,
    Story,
)
from support import luge

US, MS = 1000, 1000_000
CARRIED = 2
FUNCTIONS = ["loop", "read_request", "handle", "parse", "work", "lock", "flush", "sleep"]


def serve(odd, usual=lambda story: story.run(10 * US), watched="handle"):
    """The loop sleeps before each request, once for very long. The 20th request is odd."""
    story = Story(FUNCTIONS).enter("loop")
    for number in range(40):
        story.enter("read_request").delay(BLOCKED, 2000 * MS if number == 5 else MS).leave()
        for name in "handle", "parse":
            story.enter(name)
            if name == watched:
                story.values(ARGUMENTS, path=b"/%d" % number, size=number)
        story.run(US).leave().enter("work")
        (odd if number == 20 else usual)(story)
        story.leave().leave()
    return story.leave()


def first_line():
    return luge("why").stdout.splitlines()[0]


@pytest.mark.parametrize(
    "odd, cause, words",
    [
        (lambda s: s.run(50 * MS), "running", "running 100%"),
        (lambda s: s.delay(BLOCKED, 40 * MS).run(10 * MS), "blocked", "blocked 80%, running 20%"),
        (lambda s: s.delay(PREEMPTED, 49 * MS).run(MS), "preempted", "preempted 98%  "),
        (lambda s: s.delay(PREEMPTED, 55 * MS).run(45 * MS), "running", "45%, preempted 55%"),
        (lambda s: s.delay(FAULTS, 25000).run(50 * MS), "faults", "25,000 page faults; running"),
        (lambda s: s.delay(FAULTS, 100).run(50 * MS), "running", "running 100%"),
        (lambda s: s.delay(MAJOR_FAULTS, 60).delay(BLOCKED, 50 * MS), "faults", "; blocked 100%"),
    ],
    ids=["running", "blocked", "preempted", "busy_host", "faults", "few_faults", "major_faults"],
)
def test_each_cause(odd, cause, words):
    serve(odd).save()
    (row,) = incidents()
    assert (row["cause"], row["path"], row["callers"]) == (cause, ["handle", "work"], ["loop"])
    assert row["cpu_ns"] + row["blocked_ns"] + row["preempted_ns"] == row["duration_ns"]
    assert (row["args"], row["args_of"]) == ({"path": "/20", "size": 20}, "handle")
    assert 'handle("/20", size=20) > work' in first_line() and words in first_line()
    assert any("--libcalls would name" in hint for hint in row["hints"]) == (cause == "blocked")


def test_the_cause_is_what_has_grown():
    def usual(story):
        return story.delay(BLOCKED, 100 * MS)

    serve(lambda story: usual(story).run(60 * MS), usual).save()
    assert incidents("--only", "handle")[0]["cause"] == "running"


def test_the_path_follows_a_dropped_call_that_was_found_late():
    def odd(story):
        story.run(40 * MS).records.append(note(FIRST_TICK + story.given, CARRIED, 1))
        story.call("flush", 5 * MS)

    serve(odd).save()
    assert incidents()[0]["path"] == ["handle", "work", "flush"]
    assert "flush [began earlier]" in luge("why").stdout


def test_a_callee_may_have_the_request():
    serve(lambda story: story.run(50 * MS), watched="parse").save()
    (row,) = incidents()
    assert (row["args"]["path"], row["args_of"]) == ("/20", "parse")
    assert 'handle [parse("/20", size=20)] > work' in first_line()


def test_without_values_it_says_how_to_get_them():
    serve(lambda story: story.run(50 * MS), watched=None).save()
    assert "--args 'handle' would say which request it was." in incidents()[0]["hints"]


def wait_for_lock(story):
    lock = LOCK, b"\x05locks" + struct.pack("<Q", 0x140)
    story.enter("lock").values(ARGUMENTS, lock=lock, holder=(HOLDER, struct.pack("<Q", 8)))
    story.delay(BLOCKED, 50 * MS).leave()


def other_thread(tid, *names):
    """It is in the last of these calls from well before the odd request until after it."""
    story = Story(FUNCTIONS, tid=tid).run(1000 * MS)
    for name in names:
        story.enter(name)
    story.delay(BLOCKED, 1100 * MS)
    while story.open:
        story.leave()
    story.new_buffer()
    return story.buffers


def test_a_lock_has_its_name_and_its_holder():
    idle = [part for tid in range(9, 30) for part in other_thread(tid, "read_request")]
    serve(wait_for_lock).save(*other_thread(8, "loop", "flush", "sleep"), *idle)
    row = incidents("--only", "handle")[0]
    assert (row["cause"], row["holder_tid"]) == ("blocked", 8)
    assert row["holder"] == ["loop", "flush", "sleep"]
    text = luge("why", "--only", "handle").stdout
    assert "lock(locks+0x140)  blocked 100%; held by 8 in flush > sleep" in text
    assert "thread 9 and 20 more: blocked 100% in read_request" in text


def test_the_holder_is_shown_where_it_was_as_the_wait_began():
    waiter = serve(wait_for_lock)
    start = next(call.start for call in waiter.calls if call.name == "lock")
    holder = Story(FUNCTIONS, tid=8).enter("loop").run(start - US).enter("flush")
    holder.call("parse", 2 * US).run(10 * MS).leave().call("sleep", 90 * MS).leave().new_buffer()
    waiter.save(*holder.buffers)
    assert incidents("--only", "handle")[0]["holder"] == ["loop", "flush", "parse"]
    assert "held by 8 in loop > flush  " in luge("why", "--only", "handle").stdout


def test_a_holder_that_the_log_lacks_has_no_stack():
    serve(wait_for_lock).save()
    (row,) = incidents()
    assert (row["holder"], row["holder_tid"]) == (None, 8)
