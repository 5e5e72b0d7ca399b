"""luge.h: starting, toggling and snapshots."""

import errno
import os

import pytest
from scenarios import LOG, logs
from traces import Trace

EACH = ["work", "parse_header", "parse_body", "shop::Cart::add(int)"]


def test_nothing_happens_unasked(build, port):
    assert build(port, "library.cc").run("unasked").stderr == ""
    assert os.listdir() == []


def test_start_and_stop(build, target):
    trace = build(target, "library.cc").trace("start_and_stop", how="self")
    assert trace.told == {"start": 0, "start_again": -errno.EALREADY, "stop": 0}
    assert [call.label for call in trace.calls] == EACH


def test_a_normal_exit_writes_the_log(build, port):
    options = "output='a b.xray' skip=shop::* ring=1M"
    trace = build(port, "library.cc").trace(
        "starts_or_goes_on", options, how="self", log="a b.xray"
    )
    assert [call.label for call in trace.calls] == EACH[:3]
    assert open("a b.xray", "rb").read(4) == b"\5\0\1\0"


def test_record_overrides_the_programs_own_start(build, native):
    trace = build(native, "library.cc").trace("starts_or_goes_on", "output=own.xray")
    assert trace.told == {"start": 0}
    assert [call.label for call in trace.calls] == EACH
    assert os.listdir() == [LOG]


@pytest.mark.parametrize(
    "options, error, word",
    [("colour=red", errno.EINVAL, "colour"), ("output=no/a.xray", errno.ENOENT, "no/a.xray")],
)
def test_a_failed_start_gives_its_reason(build, native, options, error, word):
    result = build(native, "library.cc").run("starts_or_goes_on", options)
    assert result.told == {"start": -error}
    assert word in result.stderr


@pytest.mark.parametrize(
    "glob, names",
    [
        ("parse_*", EACH[1:3]),
        ("work", ["work"]),
        ("shop::Cart::add", EACH[3:]),
        ("shop::Cart::add(int)", EACH[3:]),
        ("_ZN4shop*", EACH[3:]),
    ],
)
def test_toggling_by_glob(build, port, glob, names):
    trace = build(port, "library.cc").trace("toggles", glob, how="env", options="off=1")
    assert trace.told == {"on": len(names), "on_again": 0, "off": len(names), "off_again": 0}
    assert trace.paths == dict.fromkeys(names, 2)


def test_toggling_a_glob_that_matches_nothing(build, native, how):
    trace = build(native, "library.cc").trace("toggles", "nothing*", how=how, options="off=1")
    assert set(trace.told.values()) == {-errno.ENOENT}
    assert "nothing*" in trace.stderr and not trace.calls


def test_everything_on_respects_the_filters(build, native, how):
    options = "off=1 only=parse_* only=work skip=*_body"
    trace = build(native, "library.cc").trace("all_on", how=how, options=options)
    assert trace.told == {"on": 2, "off": 2}
    assert trace.paths == {"work": 1, "parse_header": 1}


def test_toggling_a_function_in_mid_call(build, target, how):
    trace = build(target, "library.cc").trace("toggles_in_mid_call", how=how)
    assert [c.path for c in trace.calls] == [
        "switches",
        "switches/work",
        "marker",
        "work",
        "marker",
    ]


def test_a_recursion_that_is_switched_off_ends_only_its_recorded_calls(build, target, how):
    trace = build(target, "library.cc").trace("toggles_in_a_recursion", how=how)
    assert [c.path for c in trace.calls] == [
        "descend",
        "descend/descend",
        "descend/descend/work",
        "descend/descend/descend",
        "descend/descend/descend/marker",
        "marker",
    ]
    assert not any(call.args for call in trace.calls)
    assert trace.told == {"exits_handled": 6}


@pytest.mark.parametrize("glob", ["", "outer", "inner"])
def test_toggling_while_threads_run_gives_no_false_nesting(build, port, glob):
    program = build(port, "library.cc")
    trace = program.trace("toggles_while_threads_run", glob, how="env", options="ring=512K")
    paths = {path.replace("<", "") for path in trace.paths}
    assert {"outer", "outer/inner"} <= paths <= {"outer", "outer/inner", "inner"}
    parents = [call.parent for call in trace.named("inner") if call.parent]
    assert len(parents) == len(set(parents)), "an outer call swallowed later ones"


@pytest.mark.parametrize("how, options", [("env", ""), ("record", "ring=1M"), ("record", "")])
def test_snapshots(build, port, how, options):
    trace = build(port, "library.cc").trace("snapshots", how=how, options=options)
    assert trace.counts == {"session": 1, "parse_header": 10, "parse_body": 20, "work": 1}
    assert Trace("recent.xray").paths == {"<session>": 1, "<session>/parse_body": 20}
    whole = {"session>": 1, "session>/parse_header": 10, "session>/parse_body": 20}
    assert Trace("all.xray").paths == whole


def test_snapshots_take_nothing_from_running_threads(build, port):
    trace = build(port, "library.cc").trace("snapshots_while_threads_run", how="env")
    steps = trace.told["steps"]
    assert trace.paths == {"marker": 5, "outer": steps, "outer/inner": steps}
    snapshots = [Trace(log).counts for log in logs("snapshot-*")]
    assert [counts["marker"] for counts in snapshots] == [1, 2, 3, 4, 5]
    outers = [3, *(counts["outer"] for counts in snapshots), steps]
    assert outers == sorted(outers)


def test_threads_may_start_and_stop_at_once(build, port):
    program = build(port, "library.cc")
    rounds = 3 if port.emulated else 30  # Each start boots an emulator for the recorder.
    trace = program.trace("threads_start_and_stop_at_once", rounds, how="self", log="last.xray")
    assert trace.paths == {"outer": 1, "outer/inner": 1}
    assert set(Trace(*logs()).counts) == {"outer", "inner"}


def test_misuse_harms_nothing_even_if_nobody_reads_the_messages(build, native, how):
    trace = build(native, "library.cc").trace("misuses", how=how)
    errors = {
        "no_path": errno.EINVAL,
        "own_path": errno.EBUSY,
        "no_glob": errno.EINVAL,
        "future": 0,
    }
    assert trace.told == {name: -error for name, error in errors.items()}
    assert trace.paths["work"] == 1 and not Trace("future.xray").calls
