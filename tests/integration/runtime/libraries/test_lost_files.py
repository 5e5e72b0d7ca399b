"""Modules whose paths no longer lead to their files are traced and named all the same."""

import os
import shutil
from pathlib import Path

import pytest
from scenarios import LOG, Program
from support import run
from traces import Trace

WHOLE = {"host": 1, "host/alpha_work": 10}


@pytest.fixture
def program(build):
    def prepare(target, *flags):
        for name in "alpha", "gamma":
            library = build(
                target, "libraries/plugin.c", "-shared", "-fPIC", f"-DNAME={name}_work", *flags
            )
            shutil.copy(library.path, f"lib{name}.so")
        shutil.copy(build(target, "libraries/lost_files.c").path, "program")
        return Program(target, Path("program").resolve())

    return prepare


@pytest.mark.parametrize(
    "scenario", ["unlinked", "replaced", "memfd", "unreadable", "changed_in_memory"]
)
def test_no_privilege_is_needed(program, real_kernel, scenario):
    trace = program(real_kernel).trace(scenario, "unprivileged", how="self")
    assert (trace.paths, trace.stderr) == (WHOLE, "")


@pytest.mark.parametrize("flag", ["-Wl,--build-id=none", "-Wl,-z,noseparate-code"])
def test_a_replacement_with_the_same_headers_lends_no_names(program, real_kernel, flag):
    assert program(real_kernel, flag).trace("replaced", "unprivileged", how="self").paths == WHOLE


@pytest.mark.parametrize(
    "scenario, cause",
    [
        ("unlinked", "deleted or replaced"),
        ("memfd", "memfd that is closed"),
        ("unreadable", "may not read"),
    ],
)
def test_where_nothing_helps_the_true_cause_is_named(program, real_kernel, scenario, cause):
    trace = program(real_kernel).trace(scenario, "unprivileged", "locked", how="self")
    assert trace.paths == {"host": 1}
    assert cause in trace.stderr and len(trace.stderr.splitlines()) == 1


@pytest.mark.full
def test_in_a_chroot(program, native):
    result = run("unshare", "-r", program(native).path, "jailed")
    assert (Trace(f"jail/{LOG}").paths, result.stderr) == (WHOLE, "")


@pytest.mark.full
def test_a_chroot_is_not_taken_for_a_deletion(program, native):
    said = run("unshare", "-r", program(native).path, "jailed", "locked").stderr
    assert "libalpha.so is not traced" in said and "chroot" in said and "deleted" not in said


@pytest.mark.full
def test_a_program_found_on_the_path_where_proc_is_not_mounted(program, native):
    os.mkdir("bin")
    os.rename(program(native).path, "bin/found")
    run(
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs none /proc && PATH="$PWD/bin" found unreadable',
    )
    assert Trace(LOG).paths == WHOLE
    assert f"{os.getcwd()}/bin/found".encode() in Path(LOG).read_bytes()
