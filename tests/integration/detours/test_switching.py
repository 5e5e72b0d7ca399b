"""Which files and functions `patch` picks, and switching them while the program runs."""

import os
import re
from pathlib import Path

import pytest
from detouring import SOURCES, plain
from scenarios import LOG, Program
from support import PROGRAMS, luge, run
from traces import Trace

NO_TAIL_CALLS = "-fno-optimize-sibling-calls"


@pytest.fixture
def switched(port):
    return plain(port, SOURCES / "switched.c", NO_TAIL_CALLS, "-rdynamic")


def plugin(target):
    return plain(target, SOURCES / "plugin.c", "-shared", "-fPIC", output="libplugin.so.1.2").path


def test_functions_are_switched_while_threads_run_them(switched):
    trace = switched.trace("toggles", options="patch=plain off=1 ring=1M")
    assert trace.counts["rare"] == 1 and not trace.other["lost_calls"]


def test_a_start_among_running_threads_counts_what_stays_off(switched):
    library = switched.target.build_folder / "runtime/libluge.so.0"
    variable = "QEMU_SET_ENV" if switched.target.emulated else "LD_PRELOAD"
    value = f"LD_PRELOAD={library}" if switched.target.emulated else str(library)
    options = f"output={LOG} patch=plain:hot patch=plain:outer patch=plain:rare"
    trace = switched.trace("starts_late", options, how="self", env={variable: value})
    missing = {"hot", "outer", "rare"} - set(trace.counts)
    assert bool(missing) == (switched.target.cpu == "x86_64")
    for text in trace.stderr, luge("report").stderr:
        assert sum(map(int, re.findall(r"(\d+) functions of \S+ stay off", text))) == len(missing)


def test_what_the_budget_drops_is_as_it_was_built(switched):
    switched.run("until_dropped", how="record", options="patch=plain budget=5 ring=1M")
    trace = Trace(LOG)
    assert {"hot", "outer"} <= set(trace.other["partial_functions"]) and trace.counts["rare"] == 1


def test_a_library_is_patched_each_time_it_is_loaded(switched):
    trace = switched.trace("loads", plugin(switched.target), options="patch=libplugin:plugin_*")
    assert trace.paths == {
        "plugin_start": 3,
        "plugin_start/plugin_inner": 3,
        "plugin_work": 3,
        "plugin_work/plugin_inner": 6,
    }


def test_a_library_that_is_noticed_before_its_turn_is_patched(native):
    """As the budget's thread may notice it. A library without _init() does not tell of itself."""
    Path("early.c").write_text("""
        int luge_on(const char *);
        __attribute__((constructor)) static void early(void) { luge_on(0); }
    """)
    shared = ["-shared", "-fPIC"]
    early = plain(native, "early.c", *shared, "-nostartfiles", output="libearly.so").path
    library = plain(native, SOURCES / "plugin.c", *shared, early, output="libplugin.so").path
    program = plain(native, SOURCES / "switched.c")
    trace = program.trace("loads", library, options="patch=libplugin:plugin_* patch=plain:rare")
    assert trace.counts == {"plugin_start": 3, "plugin_work": 3, "plugin_inner": 9}


def test_a_file_goes_by_any_of_its_names(native):
    program = plain(native, SOURCES / "switched.c", output="app-1.0")
    os.symlink("app-1.0", "app")
    for name in "app", "app-1.0", "app-*", "./app-1.0", program.path, "*/app-1.0":
        luge("record", "--patch", f"{name}:rare", "--", "./app", "generates_code")
        assert Trace(LOG).paths == {"rare": 1}


def test_sleds_and_detours_share_a_file(port):
    how = "record" if port.emulated else "env"
    source = PROGRAMS / "compilers/shapes.c"
    program = Program(port, port.build(source))
    with_sleds = program.trace(how=how)
    mixed = program.trace(how=how, options="patch=shapes")
    assert "seen" not in with_sleds.counts and mixed.counts["seen"] > 50
    assert {name: mixed.counts[name] for name in with_sleds.counts} == with_sleds.counts
    assert [call.parent.name for call in mixed.named("seen")].count("variadic") == 1


def test_what_is_left_out_is_told(native):
    program = plain(native, SOURCES / "switched.c")
    told = program.run("generates_code", how="record", options="patch=libc:syscall").stderr
    assert "1 of 1 functions cannot be patched safely: syscall; `luge sleds --patch" in told
    assert "code that the program generates" in told
    told = program.run("generates_code", how="record", options="patch=plain:absent").stderr
    assert "patch='plain:absent' matches no function" in told
    told = program.run("generates_code", how="record", options="patch=absent").stderr
    assert "no process loaded a file that `patch` names" in told


def test_a_run_without_sleds_suggests_the_option(native):
    plain(native, SOURCES / "switched.c", output="my app")
    told = luge("record", "--", "./my app", "generates_code").stderr
    assert "--patch 'my app'" in told


def test_go_is_left_alone(native):
    Path("mark.s").write_text('.section .gopclntab, "aR"; .byte 1; .section .note.GNU-stack, ""\n')
    program = plain(native, SOURCES / "switched.c", "mark.s")
    told = program.run("generates_code", how="record", options="patch=plain").stderr
    assert "it holds Go code" in told and "nothing was recorded" in told
    assert "it holds Go code" in luge("sleds", program.path, status=1).stderr


def test_a_plan_is_kept_until_its_file_changes(native, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    program = plain(native, SOURCES / "switched.c", "-Wl,--build-id=0xabcdef01")

    def plans():
        assert program.trace("generates_code", options="patch=plain").counts["rare"] == 1
        return {path: path.read_bytes() for path in Path("cache/luge/plans").iterdir()}

    ((path, first),) = plans().items()
    assert path.name.startswith("abcdef01_")
    path.write_bytes(first[:200] + bytes(len(first) - 200))
    assert plans() == {path: first}
    plain(native, SOURCES / "switched.c", "-O1", "-Wl,--build-id=0xabcdef01")
    assert len(plans()) == 2
    run("chmod", "o+w", "cache/luge/plans")
    plain(native, SOURCES / "switched.c", "-O0")
    assert len(plans()) == 2
