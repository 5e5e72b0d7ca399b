"""A call includes what it tail-calls. Where that cannot be seen, its time is a lower bound."""

import csv
import json
import re
import resource
from collections import Counter
from pathlib import Path

import pytest
from scenarios import LOG, Program, logs
from support import luge, perfetto, run
from traces import Trace, llvm_xray_entries, paths_of

SLOW_NS = 60_000_000
CHAIN_MAX = 32


@pytest.fixture
def program(build, port):
    return build(port, "stacks/tail_calls.c", "-O2", tail_calls=True)


@pytest.fixture
def native_program(build, native):
    return build(native, "stacks/tail_calls.c", "-O2", tail_calls=True)


def lower_bounds(trace):
    return paths_of(call for call in trace.calls if call.args.get("lower_bound"))


def chain(*names, count=1):
    return {"/".join(names[: i + 1]): count for i in range(len(names))}


@pytest.mark.parametrize("level", ["-O2", "-Os"])
def test_a_tail_call_lies_within_its_caller(build, target, level):
    trace = build(target, "stacks/tail_calls.c", level, tail_calls=True).trace("jumps")
    assert trace.told["sum"] == 267
    callers = ["direct", "indirect", "to_plain", "maybe", "either"]
    landings = {"direct": 10, "indirect": 10, "maybe": 5, "either": 3}
    assert trace.paths == {"root": 1} | {f"root/{name}": 10 for name in callers} | {
        f"root/{name}/landing": count for name, count in landings.items()
    }
    assert lower_bounds(trace) == {"root/to_plain": 10, "root/either": 7}


def test_a_conditional_tail_call_that_is_not_taken_ends_nothing(build, target):
    trace = build(target, "stacks/tail_calls.c", "-Os", tail_calls=True).trace("jump_not_taken")
    assert trace.told["sum"] == 110
    assert trace.paths == {"jump_or_call": 10, "jump_or_call/landing": 5}


@pytest.mark.parametrize("level", ["-O2", "-Os"])
def test_jumps_through_registers_and_memory_are_followed(build, target, level):
    trace = build(target, "stacks/tail_calls.c", level, tail_calls=True).trace("operands")
    assert trace.paths == (
        chain("by_member", "entry") | chain("by_index", "entry") | chain("by_fifth_argument", "add")
    )


def test_the_next_call_from_the_same_place_is_no_target(program):
    trace = program.trace("siblings")
    assert trace.paths == {"to_plain": 20, "landing": 20} | chain("direct", "landing", count=10)


def test_an_endless_chain_stays_shallow(program):
    trace = program.trace("endless", 10000)
    assert trace.counts == {"even": 5001, "odd": 5000, "halt": 1, "landing": 1}
    assert max(call.depth for call in trace.calls) == CHAIN_MAX - 1
    assert trace.calls[0].end >= trace.only("halt").end
    assert trace.only("landing").depth == 0
    assert {call.depth for call in trace.calls if call.args} == {CHAIN_MAX - 1}


def test_min_duration_judges_the_whole_call(program):
    trace = program.trace("requests", options="min-duration=50ms")
    assert trace.paths == chain("handle", "dispatch", "query")
    assert trace.only("handle").duration >= trace.only("query").duration >= SLOW_NS


@pytest.mark.parametrize("only", ["", "only=nap"])
def test_a_trigger_judges_the_whole_call(program, only):
    result = program.run("requests", "quick", how="record", options=f"trigger=handle>50ms {only}")
    assert "lower bound" not in result.stderr
    slowest = max((call for call in Trace(*logs("*.slow-*")).calls), key=lambda c: c.duration)
    assert slowest.name == "handle" and slowest.duration >= SLOW_NS


def test_a_trigger_says_when_it_cannot_see_the_end(native_program, how):
    result = native_program.run("requests", how=how, options="trigger=nap>50ms")
    assert re.search("trigger 'nap' may have missed.*lower bound", result.stderr)


def test_status_says_so_too(native_program):
    options = "trigger=nap>50ms control=1"
    with native_program.started("requests", "wait", how="env", options=options) as process:
        assert process.stdout.readline() == "ready=1\n"
        assert "lower bound" in luge("status", process.pid).stdout
        process.communicate()


def test_only_brings_the_targets_in_unless_they_are_skipped(program):
    trace = program.trace("requests", "quick", options="only=handle")
    assert trace.paths == chain("handle", "dispatch", "query", count=20)
    trace = program.trace("requests", "quick", options="only=handle skip=query")
    assert trace.paths == lower_bounds(trace) == chain("handle", "dispatch", count=20)


def test_targets_go_on_and_off_with_the_function(program):
    trace = program.trace("switched", how="self")
    assert trace.paths == chain("handle", "dispatch", "query") | chain(
        "handle", "dispatch", count=2
    )
    assert lower_bounds(trace) == chain("handle", "dispatch")


def check_jumps_into_a_library(port, *flags):
    function = "__attribute__((noinline)) int {}(int x) {{ return {}; }}\n".format
    Path("library.c").write_text(function("inner", "x + 1") + function("middle", "inner(x)"))
    Path("main.c").write_text(
        "int middle(int);\n"
        + function("outer", "middle(x)")
        + "int main(int count, char **words) { return outer(count) + outer(count + 1) != 5; }\n"
    )
    library = port.build(Path.cwd() / "library.c", "-shared", "-fPIC", *flags, output="libinner.so")
    program = Program(port, port.build(Path.cwd() / "main.c", library, *flags))
    expected = chain("outer", "middle", "inner", count=2)
    assert program.trace(options="skip=main").paths == expected
    assert program.trace(options="only=outer").paths == expected


@pytest.mark.parametrize("flag", ["-Wl,-z,lazy", "-Wl,-z,now", "-fno-plt"])
def test_jumps_into_a_library_are_followed_from_the_first(port, flag):
    check_jumps_into_a_library(port, flag)


def test_a_longjmp_abandons_the_whole_chain(program):
    assert program.trace("left").paths == chain("to_escape!", "escape!", count=3) | {"landing": 1}


def test_a_scope_outlives_the_chain_that_began_it(program):
    trace = program.trace("scope_of_a_helper")
    assert trace.paths == chain("to_open_scope", "open_scope") | chain("scope", "landing")
    assert trace.only("scope").args == {"detail": "detail"}


def test_a_targets_argument_is_logged(native_program):
    assert native_program.trace("logged_argument", 41).only("logged").args == {"arg0": 42}


@pytest.mark.parametrize("depth", [1, 700])
def test_a_ring_carries_calls_that_have_jumped(program, llvm_xray, depth):
    program.run("wrapped", depth, how="record", options="ring=256K")
    trace = Trace(LOG)
    assert trace.losses.keys() == {"overwritten_calls"}
    assert [call.label for call in trace.calls[: 2 * depth + 2]] == ["<to_fill", "<fill"] * (
        depth + 1
    )
    assert {call.parent.name for call in trace.named("landing")} == {"direct"}
    assert llvm_xray_entries(llvm_xray, LOG).total() == len(trace.calls)


def test_a_log_that_lacks_its_middle_keeps_chains_whole(native_program, llvm_xray):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    native_program.run("wrapped", 2, how="record", preexec_fn=limit)
    trace = Trace(LOG)
    assert trace.losses == {"unwritten_calls": 200_006 - len(trace.calls)}
    assert trace.paths.keys() == chain(*["to_fill", "fill"] * 3, "direct", "landing").keys()
    assert llvm_xray_entries(llvm_xray, LOG).total() == len(trace.calls)


@pytest.mark.full
@pytest.mark.parametrize("flag", ["-fuse-ld=lld", "-fuse-ld=mold", "-fcf-protection"])
def test_each_linkers_stubs_are_followed(native, flag):
    check_jumps_into_a_library(native, flag, *["-Wl,-z,ibtplt"] * (flag == "-fcf-protection"))


def test_signals_leave_chains_whole(program, llvm_xray):
    trace = program.trace("interrupted")
    calls, signals = trace.told["calls"], trace.told["signals"]
    below = Counter((call.parent.name, call.label) for call in trace.calls if call.parent)
    assert below["outer", "direct"] == trace.counts["outer"] == calls
    assert below["in_handler", "direct"] == trace.counts["in_handler"] == signals
    assert below["direct", "landing"] == trace.counts["landing"] == calls + signals
    assert not any(call.args for call in trace.calls)
    assert llvm_xray_entries(llvm_xray, LOG).total() == len(trace.calls)


def test_toggling_nests_nothing_wrongly(program):
    trace = program.trace("toggled")
    right = chain("outer", "direct", "landing") | chain("direct", "landing") | chain("landing")
    assert trace.calls and trace.paths.keys() <= right.keys()
    parents = {call.parent for call in trace.calls}
    for call in trace.calls:
        assert call.name == "landing" or call in parents or call.args["lower_bound"]


def test_every_output_marks_a_lower_bound(native_program):
    native_program.run("jumps", how="record")
    for command in (["report"], ["report", "--tree"], ["report", "--slowest", 99], ["replay"]):
        marked = [line for line in luge(*command).stdout.splitlines() if " [lower bound]" in line]
        assert {re.search("to_plain|either|$", line)[0] for line in marked} == {
            "to_plain",
            "either",
        }
    rows = csv.DictReader(luge("report", "-f", "csv").stdout.splitlines())
    counts = Counter({row["function"]: int(row["lower_bound_calls"]) for row in rows})
    assert +counts == {"to_plain": 10, "either": 7}
    assert luge("flame").stdout.count(", a lower bound") == 2
    assert "lower bound for to_plain, either" in luge("flame", "-f", "folded").stderr
    events = json.loads(luge("convert", "--totals", "-o", "-").stdout)["traceEvents"]
    assert next(e for e in events if e["name"] == "Total to_plain")["args"]["lower_bound"]
    luge("convert", LOG, "-o", "copy.xray")
    assert lower_bounds(Trace("copy.xray")) == lower_bounds(Trace(LOG))


@pytest.mark.full
def test_perfetto_gets_the_mark(native_program):
    native_program.run("jumps", how="record")
    luge("convert", "-f", "perfetto", "-o", "trace.pftrace")
    sql = "select distinct name from slice where extract_arg(arg_set_id, 'debug.lower_bound')"
    assert sorted(perfetto("trace.pftrace", sql)) == [["either"], ["to_plain"]]


def test_to_llvm_xray_a_call_ends_at_its_jump(native_program, llvm_xray):
    native_program.run("requests", "quick", how="record")
    records = run(llvm_xray, "convert", "-f", "yaml", "-y", "-m", native_program.path, LOG).stdout
    pattern = r"function: '?(\w+).*kind: function-([a-z-]+)"
    assert re.findall(pattern, records)[:6] == [
        ("handle", "enter"),
        ("handle", "tail-exit"),
        ("dispatch", "enter"),
        ("dispatch", "tail-exit"),
        ("query", "enter"),
        ("query", "exit"),
    ]
    for command in (["account", "-f", "csv"], ["convert", "-f", "yaml", "-y"]):
        arguments = [*command, "-m", native_program.path, LOG]
        theirs, ours = run(llvm_xray, *arguments).stdout, luge(*arguments).stdout
        assert [line.split(",")[:9] for line in ours.splitlines()] == [
            line.split(",")[:9] for line in theirs.splitlines()
        ]
