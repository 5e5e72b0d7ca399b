"""Shared libraries, loaded at the start or later."""

import os
import shutil
from pathlib import Path

import pytest
from scenarios import LOG, SOURCES, Program
from support import Target, run

IN_TURN = {"host": 2, "host/alpha_work": 10, "host/beta_work": 20}
ALPHA = {"host": 1, "host/alpha_work": 10}


@pytest.fixture
def host(build):
    """Puts libalpha.so and libbeta.so into the current folder, and gives their host."""

    def prepare(target, *plugin_flags):
        for name in "alpha", "beta":
            flags = ["-shared", "-fPIC", f"-DNAME={name}_work", *plugin_flags]
            shutil.copy(build(target, "libraries/plugin.c", *flags).path, f"lib{name}.so")
        return build(target, "libraries/libraries.c")

    return prepare


def test_dlopen_is_traced_unasked_and_names_outlive_dlclose(host, target, how):
    assert host(target).trace("in_turn", 1, how=how).paths == IN_TURN


@pytest.mark.parametrize("variant", ["repatch", "deepbind"])
def test_under_the_xray_interface(host, port, variant):
    environment = {
        "XRAY_OPTIONS": "patch_premain=true xray_mode=xray-fdr",
        "XRAY_FDR_OPTIONS": "func_duration_threshold_us=0",
    }
    trace = host(port).trace("in_turn", 1, variant, how="self", log="xray-log.*", env=environment)
    assert trace.paths == IN_TURN


def test_libraries_are_xray_objects(host, port):
    assert host(port).run("xray_objects").stderr == ""


def test_however_many_loads(host, native):
    trace = host(native).trace("in_turn", 600)
    assert trace.paths == {path: 600 * count for path, count in IN_TURN.items()}


def test_a_library_loaded_at_the_start(host, build, port, how):
    host(port)
    library = ["-Wl,--no-as-needed", "-L.", "-lalpha", f"-Wl,-rpath,{os.getcwd()}"]
    program = build(port, "libraries/libraries.c", *library)
    assert program.trace("already_loaded", how=how).paths == ALPHA


def test_a_librarys_constructors_and_destructors(host, port, how):
    trace = host(port, "-DLIVELY").trace("by_name", "./libalpha.so", how=how)
    around = ["plugin_loaded", "plugin_loaded/alpha_work"]
    around += ["plugin_unloaded", "plugin_unloaded/alpha_work"]
    assert trace.paths == ALPHA | dict.fromkeys(around, 1)


@pytest.mark.parametrize(
    "options, expected",
    [
        ("only=beta_*", {"beta_work": 20}),
        ("skip=beta_*", {"host": 2, "host/alpha_work": 10}),
        ("off=1", {}),
    ],
)
def test_the_filters_hold_for_later_libraries(host, native, how, options, expected):
    trace = host(native).trace("in_turn", 1, how=how, options=options)
    assert trace.paths == expected
    assert "beta_*" not in trace.stderr


def test_a_switch_holds_for_later_libraries(host, native):
    assert host(native).trace("switched_before_loading").paths == {"host": 2, "host/beta_work": 20}


@pytest.mark.parametrize("path", ["libalpha.so", "$ORIGIN/plugins/libalpha.so"])
def test_dlopen_searches_as_it_does_untraced(host, build, port, path):
    host(port)
    os.mkdir("plugins")
    os.rename("libalpha.so", "plugins/libalpha.so")
    shutil.copy(build(port, "libraries/libraries.c", "-Wl,-rpath,$ORIGIN/plugins").path, "program")
    assert Program(port, Path("program").resolve()).trace("by_name", path).paths == ALPHA


def test_dlerror_is_as_untraced(host, port, how):
    assert "libmissing" not in host(port).run("missing", how=how).stderr


def test_a_library_replaced_between_loads(host, native):
    assert host(native).trace("replaced_on_disk").paths == IN_TURN


def test_a_relative_path_and_a_later_chdir(host, native):
    assert host(native).trace("starts_after_moving_away", how="self").paths == ALPHA


def test_loading_while_another_thread_toggles(host, port):
    paths = host(port).trace("while_toggling", how="env").paths
    assert paths["host/beta_work"] == 20
    assert set(paths) <= {"host", "host/alpha_work", "alpha_work", "host/beta_work"}


def test_a_traced_plugin_in_an_untraced_host(host, port, how):
    host(port)
    run(*port.driver(), SOURCES / "libraries/untraced_host.c", "-o", "host")
    program = Program(port, Path("host").resolve())
    assert program.trace("./libalpha.so", how=how).paths == {"alpha_work": 20}


@pytest.mark.full
@pytest.mark.parametrize("flags", [[], ["-fxray-shared"]])
def test_a_plugin_built_without_luge(host, how, flags):
    program = host(Target("clang-22"))
    sleds = ["-fxray-instrument", "-fxray-instruction-threshold=1", *flags]
    source = [SOURCES / "libraries/plugin.c", "-DNAME=alpha_work"]
    run("clang-22", "-O2", "-shared", "-fPIC", *sleds, *source, "-o", "libalpha.so")
    assert program.trace("in_turn", 1, how=how).paths == IN_TURN


@pytest.mark.parametrize("linked", ["shared", "static"])
def test_one_runtime_when_linked_and_preloaded(native, how, linked):
    runtime = native.build_folder / "runtime"
    shutil.copy(runtime / "libluge.so", "libcopy.so")
    native.build(SOURCES / "scopes.c", "-c", "-fno-optimize-sibling-calls", output="scopes.o")
    library = [runtime / "libluge.a", "-lelf", "-liberty"]
    if linked == "shared":
        library = [runtime / "libluge.so", f"-Wl,-rpath,{runtime}"]
    run("clang", "scopes.o", *library, "-o", "program")
    preload = {"LD_PRELOAD": os.path.abspath("libcopy.so")}
    program = Program(native, Path("program").resolve())
    trace = program.trace("compiles", how=how, env=preload, log="*.xray*")
    assert (trace.paths["Build/compile/Frontend/work"], len(trace.calls)) == (2, 11)
    assert [path.name for path in Path().glob("*.xray*")] == [LOG]
