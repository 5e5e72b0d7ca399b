"""Each call of a process tree appears once, under its own pid."""

import os
import shlex
from pathlib import Path

import pytest
from scenarios import LOG, logs, wait_until
from support import luge
from traces import Trace

PARENT = {"before_fork": 10, "in_parent": 20}
EVERY_LOG = "*.xray*"


@pytest.mark.parametrize("variant", ["exit", "_exit"])
def test_fork(build, port, how, variant):
    trace = build(port, "processes.c").trace("forks", variant, how=how, log=EVERY_LOG)
    parent, child = trace.told["parent"], trace.told["child"]
    assert trace.by_pid() == {parent: PARENT, child: {"in_child": 30}}
    assert set(trace.threads) == {(parent, parent), (child, child)}
    assert os.listdir() == [LOG]


def test_a_fork_that_runs_no_handlers(build, native, how):
    """Not under qemu-user, which ignores MADV_WIPEONFORK."""
    trace = build(native, "processes.c").trace("forks", "_Fork", how=how, log=EVERY_LOG)
    assert trace.by_pid() == {trace.told["parent"]: PARENT, trace.told["child"]: {"in_child": 30}}


def test_a_call_that_forks_appears_only_in_the_parent(build, port, how):
    trace = build(port, "processes.c").trace("forks_inside_a_call", how=how, log=EVERY_LOG)
    assert trace.by_pid() == {
        trace.told["parent"]: {"split": 1, "in_parent": 20},
        trace.told["child"]: {"in_child": 1, "work": 1},
    }


def test_fork_while_other_threads_trace(build, port, how):
    program = build(port, "processes.c")
    trace = program.trace("forks_while_threads_run", how=how, options="ring=8M", log=EVERY_LOG)
    processes = trace.by_pid()
    assert processes.pop(trace.told["parent"]) == {"work": trace.told["steps"]}
    assert list(processes.values()) == [{"in_child": 5}] * 20


def test_exec(build, port, how):
    program = build(port, "processes.c")
    trace = program.trace("executes", "--", *program.command("executed"), how=how, log=EVERY_LOG)
    assert trace.counts == {"before_fork": 10, "replace_image": 1, "after_exec": 40}
    assert trace.paths["after_exec"] == 40
    assert {call.pid % 10_000_000 for call in trace.calls} == {trace.told["parent"]}


def test_a_failed_exec(build, port, how):
    trace = build(port, "processes.c").trace("executes", "--", "./missing", how=how)
    assert trace.paths == PARENT | {"replace_image": 1}


@pytest.mark.parametrize("way", ["fork", "vfork", "posix_spawn"])
def test_starting_a_program(build, port, how, way):
    program = build(port, "processes.c")
    arguments = ["starts_a_program", way, "--", *program.command("executed")]
    trace = program.trace(*arguments, how=how, log=EVERY_LOG)
    assert trace.by_pid() == {trace.told["parent"]: PARENT, trace.told["child"]: {"after_exec": 40}}


def test_calls_in_a_vfork_child_are_not_the_parents(build, native, how):
    program = build(native, "processes.c")
    arguments = ["starts_a_program", "vfork", "traced", "--", *program.command("executed")]
    trace = program.trace(*arguments, how=how, log=EVERY_LOG)
    assert trace.by_pid()[trace.told["parent"]] == PARENT
    assert trace.only("replace_image").pid % 10_000_000 == trace.told["child"]
    assert trace.paths["after_exec"] == 40


def test_a_shell_script_of_different_programs(build, native):
    first = shlex.join(map(str, build(native, "calls.c").command("nested")))
    second = shlex.join(map(str, build(native, "processes.c").command("executed")))
    luge("record", "--", "sh", "-c", f"{first} | {second}; cd /; ({first}) & wait")
    trace = Trace(LOG)
    nested = {"outer": 100, "outer/inner": 300}
    assert sorted(trace.by_pid().values(), key=len) == [{"after_exec": 40}, nested, nested]
    assert {"calls", "processes"} <= {
        e["args"]["name"] for e in trace.json["traceEvents"] if e["name"] == "process_name"
    }


def test_a_daemon_that_closes_every_descriptor(build, port, how):
    build(port, "processes.c").run("becomes_a_daemon", how=how)
    wait_until(Path("daemon-done").exists)
    wait_until(lambda: any(log.read_bytes()[:4] != b"LUGE" for log in logs()))
    assert Trace(*logs()).paths == {"before_fork": 1, "in_child": 30000}
    assert Path("own-file").stat().st_size == 0


def test_each_image_of_one_process_keeps_its_calls(build, native, how):
    program = build(native, "processes.c")
    trace = program.trace("executes_itself_again", how=how, options="ring=1M", log=EVERY_LOG)
    assert trace.paths == {"work": 4}


@pytest.mark.full
def test_a_server_that_gives_up_its_rights(build, native, how):
    trace = build(native, "processes.c").trace("gives_up_its_rights", how=how)
    assert trace.paths == {"before_fork": 1, "work": 20000}
