"""`libcalls` shows the C library's calls as leaves, and says who held a lock."""

from pathlib import Path

import pytest
from scenarios import LOG
from support import NATIVE, luge
from traces import Trace
from valuing import SOURCES, UNKNOWN, all_values, values_of


@pytest.fixture
def program(build):
    return lambda target=NATIVE, **more: build(target, SOURCES / "libcalls.c", **more)


def children(trace, name):
    return [
        (call.name, values_of(call))
        for call in trace.calls
        if call.parent and call.parent.name == name
    ]


def test_calls_have_their_paths_sizes_results_and_errors(program, port, how):
    trace = program(port).trace("calls", how=how, options="libcalls=1")
    saving = dict(children(trace, "save"))
    fd, folder = saving["open"]["retval"], Path.cwd()
    assert saving["open"]["path"] == "saved.txt"
    assert saving["write"] == {"fd": fd, "path": f"{folder}/saved.txt", "size": 6, "retval": 6}
    assert saving["rename"] == {"path": "saved.txt", "to": "renamed.txt", "retval": 0}
    assert saving["fdatasync"] == {"fd": fd, "path": f"{folder}/renamed.txt", "retval": 0}
    assert saving["close_nocancel"] == saving["fdatasync"]
    assert b"SECRET" not in Path(LOG).read_bytes()
    assert children(trace, "stumble") == [
        ("open", {"path": "missing", "flags": "0x0", "retval": -1, "errno": "ENOENT"}),
        ("read", {"fd": 999, "path": UNKNOWN, "size": 1, "retval": -1, "errno": "EBADF"}),
    ]
    assert children(trace, "rest") == [
        ("usleep", {"microseconds": 10, "retval": 0}),
        ("nanosleep", {"seconds": 0, "nanoseconds": 20, "retval": 0}),
        ("poll", {"count": 0, "timeout_ms": 1, "retval": 0}),
    ]
    child = trace.told["child"]
    assert children(trace, "spawn")[:2] == [
        ("fork", {"retval": child}),
        ("waitpid", {"pid": child, "retval": child}),
    ]
    parent = trace.only("save").pid
    callers = {call.parent.name for call in trace.calls if call.parent and call.pid == parent}
    assert callers == {"save", "stumble", "rest", "spawn"}


def test_filters(program):
    trace = program().trace("calls", options="libcalls=1 only=rest skip=poll")
    assert [name for name, _ in children(trace, "rest")] == ["usleep", "nanosleep"]
    assert "fdatasync" in trace.paths and "save" not in trace.counts


def test_a_program_without_sleds_needs_nothing_more():
    Path("text").write_text("12345")
    luge("record", "--libcalls", "--", "head", "text")
    first = next(v for v in all_values(Trace(LOG), "read") if v["path"].endswith("/text"))
    assert first["retval"] == 5


@pytest.mark.parametrize("options", ["", "skip=dup2"])
def test_a_reused_descriptor_never_has_its_old_name(program, port, options):
    trace = program(port).trace("reuses", options=f"libcalls=1 {options}")
    told = [line.split()[1] for line in trace.stderr.splitlines() if line[0].isdigit()]
    paths = [values["path"] for values in all_values(trace, "write") if values["fd"] != 2]
    kinds = ["socket", "socket", "pipe", "socket", "pipe"]
    assert paths == [f"{kind}:[{inode}]" for kind, inode in zip(kinds, told, strict=True)]


@pytest.mark.parametrize(
    ("ways", "function", "lock"),
    [
        ("mutex mutex", "pthread_mutex_lock", "item_locks+{offset}"),
        ("mutex mutex heap", "pthread_mutex_lock", "{address}"),
        ("write read", "pthread_rwlock_rdlock", "table_lock"),
        ("write write", "pthread_rwlock_wrlock", "table_lock"),
        ("read write", "pthread_rwlock_wrlock", "table_lock"),
        ("read write late", "pthread_rwlock_wrlock", "table_lock"),
    ],
)
def test_a_wait_names_the_lock_and_its_holder(program, port, ways, function, lock):
    trace = program(port).trace("contends", *ways.split(), options="libcalls=1")
    offset = 3 * (40 if port.cpu == "x86_64" else 48)
    lock = lock.format(offset=hex(offset), address=hex(trace.told["mutex"]))
    expected = {"lock": lock, "holder": trace.told["holder"], "retval": 0}
    assert children(trace, "want") == [(function, expected)]
    assert trace.told["holder"] in {call.tid for call in trace.calls}


def test_a_call_that_jumps_within_the_library_lasts_to_its_end(program, port):
    trace = program(port).trace("gate", options="libcalls=1")
    assert ("pthread_join", {"retval": 0}) in children(trace, "pass_gate")
    assert ("sem_wait", {"semaphore": "gate", "retval": 0}) in children(trace, "pass_gate")
    assert trace.only("pthread_join").end >= trace.only("open_gate").end


def test_locks_that_are_free_are_left_out(program, port):
    trace = program(port, tail_calls=True).trace("alone", options="libcalls=1")
    assert trace.paths == {"lock_alone": 1, "lock_alone/lock_by_jump": 100}
