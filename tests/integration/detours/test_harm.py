"""A program with detours does what it does without."""

import platform
import re

import pytest
from detouring import SOURCES, plain, verdicts
from support import LUGE, NATIVE, PORTS, Target, luge, run

only_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the code is x86-64's")
GUARDS = {"x86_64": "-fcf-protection", "aarch64": "-mbranch-protection=standard"}


@pytest.fixture(scope="module")
def unharmed(tmp_path_factory):
    built = {}

    def build(target):
        output = tmp_path_factory.mktemp("unharmed") / "unharmed"
        flags = ["-fnon-call-exceptions", "-fasynchronous-unwind-tables", GUARDS[target.cpu]]
        if target not in built:
            built[target] = plain(target, SOURCES / "unharmed.cc", *flags, output=output)
        return built[target]

    return build


@only_x86
def test_assembly_is_traced_rightly_or_left_out_with_a_reason():
    program = plain(Target("gcc"), SOURCES / "by_hand.c", "-fno-toplevel-reorder")
    reasons = {name: reason for name, reason in verdicts(program.path).items() if reason}
    assert reasons == {
        "_start": "it has no caller",
        "calls_a_register": "there is no room for a jump at its entry",
        "gives_a_carry": "it passes a value in the flags",
        "holds_data": "its code is read as data",
        "computes_a_label": "it computes where to jump, and not from a table",
        "jumps_into_another": "it jumps into another function's code",
        "returns_elsewhere": "it returns with its frame in place",
    }
    assert program.run(how="record", options="patch=plain").stdout == program.run().stdout
    trace = program.trace(options="patch=plain")
    thrice = "loops_at_entry return_is_a_target conditional_tail runs_on is_run_into in_a_crowd "
    thrice += "skips_a_lock takes_a_carry shares_its_end calls_at_once calls_by_the_got"
    assert trace.counts == {
        "main": 1,
        "plus_one": 2 + 6 + 3 + 3,
        **dict.fromkeys(thrice.split(), 3),
    }
    assert not [call for call in trace.calls if call.args.get("abandoned")]


def test_a_signal_handler_unwinds_through_stubs(unharmed, port):
    options = "patch=unharmed skip=*look_back* ring=1M"
    told = unharmed(port).run("unwinds_from_signals", how="record", options=options).told
    assert told["in_stubs"] >= 20


@only_x86
@pytest.mark.parametrize("target", [port for port in PORTS if not port.emulated], ids=str)
def test_each_instruction_of_a_stub_can_be_unwound(unharmed, target):
    options = (
        "patch=unharmed:leaf patch=unharmed:tail patch=unharmed:framed patch=unharmed:calls_* off=1"
    )
    told = unharmed(target).run("unwinds_from_each_instruction", how="record", options=options).told
    assert told["in_stubs"] >= 40


@pytest.mark.parametrize("scenario", ["is_cancelled_anywhere", "throws_from_a_fault"])
def test_destructors_run_when_unwinding_starts_in_a_stub(unharmed, port, scenario):
    trace = unharmed(port).trace(scenario, options="patch=unharmed ring=256K")
    assert {"framed", "load"} & set(trace.counts)


def test_a_static_unwinder_finds_the_stubs():
    flags = ["-fnon-call-exceptions", "-static-libgcc", "-static-libstdc++"]
    program = plain(Target("gcc"), SOURCES / "unharmed.cc", *flags)
    assert "load" in program.trace("throws_from_a_fault", options="patch=plain:load").counts


def test_a_c_program_unwinds_through_stubs(native):
    """glibc loads its unwinder late, and privately."""
    program = plain(native, SOURCES / "switched.c")
    assert program.trace("looks_back_from_a_fault", options="patch=plain").counts["load"] == 1


def test_the_c_library_can_be_patched(unharmed, port):
    """Luge's own calls of it are not recorded."""
    trace = unharmed(port).trace("uses_the_library", options="patch=*")
    main = trace.only("tail").pid
    ours = [call for call in trace.calls if call.pid == main]
    assert len([call for call in ours if call.name == "leaf"]) == 3
    copies = [c for c in ours if re.fullmatch(r"(__GI_)?_*strdup", c.name)]
    assert len([call for call in copies if "uses_the_library" in call.parent.name]) == 20000
    own = {
        "syscall",
        "__errno_location",
        "pthread_setcancelstate",
        "pthread_setcanceltype",
        "clock_gettime",
        "sched_yield",
    }
    assert not [c.path for c in ours if c.name in own and "uses_the_library" in c.parent.name]
    assert not trace.losses
    # The children of system() and popen() have pids of their own.
    children = {call.pid for call in trace.calls if re.fullmatch(r"(__GI_)?_*execve", call.name)}
    assert len(children) == 2 and main not in children


def test_annotations_call_nothing_of_a_patched_c_library(build, port):
    trace = build(port, SOURCES / "annotated.c", "-Wl,-z,now").trace(
        "annotates", options="patch=libc"
    )
    inside = {call.name for call in trace.calls if "/annotate/" in call.path}
    assert inside == {"outer", "inner", "a longer name"}
    assert "fiber" not in trace.stderr  # The calls of Luge's own start are on no other stack.
    assert trace.counts["outer"] == 300 and trace.counts["a longer name"] == 300


def test_a_program_keeps_its_signal_handlers():
    status = ["grep", "^Sig", "/proc/self/status"]
    handled = re.compile(r"Sig(?:Blk|Ign|Cgt):.*")
    traced = luge("record", "--patch", "*", "--", *status)
    assert handled.findall(traced.stdout) == handled.findall(run(*status).stdout)
    assert " calls on 1 thread" in traced.stderr


def under_gdb(*words):
    gdb = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off"]
    return run(LUGE, "record", "--patch", "unharmed", "--", *gdb, *words, status=None)


@pytest.mark.full
def test_gdb_finds_the_callers_of_a_stub(unharmed):
    shown = under_gdb("-ex", "run", "-ex", "bt", "--args", unharmed(NATIVE).path, "crashes").stdout
    assert re.search(r"#0 .* in luge_detour .*\n#1 .* in scenario_crashes.*\n#2 .* in main", shown)


@pytest.mark.full
def test_a_function_with_a_breakpoint_is_left_alone(unharmed):
    commands = [
        "-ex",
        "break framed",
        "-ex",
        "run",
        "-ex",
        "bt",
        "-ex",
        "delete",
        "-ex",
        "continue",
    ]
    result = under_gdb(*commands, "--args", unharmed(NATIVE).path, "is_cancelled_anywhere")
    assert re.search(r"#0 .* in framed .*\n#1 .* in spin", result.stdout)
    assert "exited normally" in result.stdout
    assert "such as framed" in result.stderr and "breakpoint" in result.stderr
