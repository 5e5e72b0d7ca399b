"""Programs in a recorded tree that cannot be traced run as they would without Luge."""

import os
import shutil
from pathlib import Path

import pytest
from scenarios import LOG, SOURCES
from support import BUILD, LUGE, Target, run, sysroot
from traces import Trace

BYSTANDER = SOURCES / "bystander.c"
# Debian's gcc-multilib cannot be installed beside a cross compiler.
FOR_32_BITS = ["gcc", "-m32", "-isystem/usr/include/x86_64-linux-gnu", "-nostdlib", "-no-pie"]
FOR_32_BITS += ["-Wl,--no-as-needed", "/usr/lib32/crt1.o", "/usr/lib32/libc.so.6"]


def with_glibc(version, *flags):
    root = sysroot(version)
    folders = [f"-B{root}/usr/lib64", f"-L{root}/lib64", f"-Wl,-rpath,{root}/lib64"]
    loader = f"-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2"
    return ["gcc", f"--sysroot={root}", *folders, loader, "-Wl,--no-as-needed", *flags]


def full(*values, **keywords):
    return pytest.param(*values, marks=pytest.mark.full, **keywords)


BUILDS = [
    pytest.param(["gcc"], [], id="this glibc"),
    pytest.param(["gcc", "-static"], [], id="static"),
    pytest.param(["musl-gcc"], [], id="musl"),
    full(with_glibc("2.17"), [], id="glibc 2.17"),
    full(with_glibc("2.28"), [], id="glibc 2.28"),
    full(with_glibc("2.28", "-ldl", "-pthread"), [], id="glibc 2.28 with libdl"),
    full(FOR_32_BITS, [], id="32-bit"),
    full(Target("gcc", "aarch64").driver(), ["qemu-aarch64"], id="emulated"),
]


@pytest.fixture(scope="module")
def moved_luge(tmp_path_factory):
    """A copy of the build, in a folder whose name has a space."""
    folder = tmp_path_factory.mktemp("moved") / "my tools"
    for name in "meson-private", "tools":
        (folder / name).mkdir(parents=True)
    shutil.copytree(BUILD / "runtime/luge", folder / "runtime/luge")
    for name in "libluge.so", "libluge.so.0":
        shutil.copy(BUILD / "runtime" / name, folder / "runtime")
    return shutil.copy(LUGE, folder / "tools")


@pytest.mark.parametrize("compiler, emulator", BUILDS)
def test_a_program_without_sleds_runs_untouched(moved_luge, compiler, emulator):
    run(*compiler, BYSTANDER, "-o", "bystander")
    alone = run(*emulator, "./bystander", status=3)
    assert "errno=0\ndlerror=0\nstack=rw-p" in alone.stdout
    for luge in LUGE, moved_luge:
        script = ["sh", "-c", 'exec "$@" 2>errors', "sh", *emulator, "./bystander"]
        recorded = run(luge, "record", "--", *script, status=3)
        assert (recorded.stdout, Path("errors").read_text()) == (alone.stdout, "")


def test_constructors_are_traced_in_a_program_that_does_not_link_luge(moved_luge):
    sleds = ["-fxray-instrument", "-fxray-instruction-threshold=1", "-fno-optimize-sibling-calls"]
    source = [SOURCES / "libraries/plugin.c", "-DNAME=work", "-DLIVELY"]
    run("clang", "-O2", "-c", "-fPIC", *sleds, *source)
    run("clang", "-shared", "plugin.o", "-o", "libplugin.so")
    run("gcc", BYSTANDER, "-Wl,--no-as-needed", os.path.abspath("libplugin.so"), "-o", "host")
    for luge in LUGE, moved_luge:
        assert "errno=0\ndlerror=0" in run(luge, "record", "--", "./host", status=3).stdout
        assert set(Trace(LOG).paths) == {
            f"plugin_{moment}{callee}"
            for moment in ["loaded", "unloaded"]
            for callee in ["", "/work"]
        }


def test_the_preloaded_library_asks_nothing_of_the_loader():
    libraries = list((BUILD / "runtime/luge").glob("*/*.so"))
    assert libraries
    for library in libraries:
        headers = run("readelf", "-dW", library).stdout
        assert "(STRTAB)" in headers
        assert not any(tag in headers for tag in ["NEEDED", "VERNEED", "RELACOUNT", "RELR"])
