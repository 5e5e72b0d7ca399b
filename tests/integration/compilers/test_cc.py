"""`luge cc` as a compiler driver: what it adds, and what it leaves alone."""

import os
import re
from pathlib import Path

import pytest
from compiling import CROSS_GCC, GCC, SOURCES, assert_traced_as_unwound, sleds, write
from support import LUGE, NATIVE, ROOT, luge, run
from traces import Trace

MAIN = "int main(void) { return 0; }\n"
STARTS = '#include <luge.h>\nint main(void) { return luge_start("") || luge_stop(); }\n'


@pytest.fixture(params=["clang", "gcc"])
def driver(request):
    return request.param


def needed(binary):
    return re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", binary).stdout)


def test_libluge_is_linked_and_llvms_runtime_is_not(target):
    program = target.build(write("a.c", MAIN), "-fxray-instrument", "-Wl,--as-needed", "-Werror")
    assert needed(program)[0] == "libluge.so.0"
    assert "__xray" not in run("nm", "--defined-only", program).stdout
    target.run(program)


def test_clang_traces_every_shape_of_function(native):
    assert_traced_as_unwound(native, native.build(SOURCES / "shapes.c"))


def test_our_xray_headers_win(target):
    source = write("a.cc", "#include <xray/xray_interface.h>\n")
    text = target.build(source, "-M", output="a.d").read_text()
    assert "runtime/include/xray/xray_interface.h" in text


@pytest.mark.parametrize(
    "arguments",
    [
        "--version",
        "-v",
        "-dumpmachine",
        "-print-file-name=libc.so",
        "-Wl,--version",
        "",
        "-E a.c",
        "-E -dM -x c -",
        "-MM a.c",
        "-fsyntax-only a.c",
        "-Wall -c warns.c",
        "-c broken.c",
        "-c absent.c",
        "-c a.c -o /dev/null",
        "-c broken.s",
        "-c a.c -o",
        "-c a.c --no-such-flag",
        "-c a.c -o absent/a.o",
        "-Werror -c plain.s",
        "-Werror -c preprocessed.S",
        "-Werror a.h",
        "-Werror -x c-header a.c -o a.pch",
    ],
)
def test_output_and_status_are_the_compilers_own(driver, arguments):
    write("a.c", MAIN)
    write("a.h", "int f(void);\n")
    write("warns.c", "static int unused;\n")
    write("broken.c", "int f(void) { return x; }\n")
    write("broken.s", "no such instruction\n")
    write("plain.s", "nop\n")
    write("preprocessed.S", "#define N nop\nN\n")

    def outcome(*prefix):
        result = run(*prefix, driver, *arguments.split(), status=None, input="")
        errors = re.sub(r"/tmp/\S+", "", result.stderr)
        return result.returncode, sorted(result.stdout.splitlines()), errors

    assert outcome(LUGE, "cc") == outcome()


def test_response_files_are_read(driver):
    write("a b.c", MAIN)
    write("inner", "-fxray-instrument\r\n-o 'a b'\r\n")
    write("outer", '"a b.c" @inner ' + "-Wl,--as-needed " * 3000)
    luge("cc", driver, "@outer")
    assert list(sleds("a b")) == ["main"] and "libluge.so.0" in needed("a b")


def test_assembly_from_dash_s_keeps_its_sleds(driver):
    luge("cc", driver, "-S", write("a.c", MAIN))
    luge("cc", driver, "-Werror", "a.s")
    assert list(sleds("a.out")) == ["main"]


def test_a_partial_link_leaves_the_runtime_to_the_last(driver):
    luge("cc", driver, "-c", write("a.c", MAIN))
    luge("cc", driver, "-r", "a.o", "-o", "partial.o")
    luge("cc", driver, "partial.o")
    assert list(sleds("a.out")) == ["main"]


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_a_static_link_takes_the_static_runtime(driver, flag):
    luge("cc", driver, flag, "-x", "c", "-", input=MAIN)
    assert needed("a.out") == []
    run("./a.out", env={"LUGE_OPTIONS": "output=a.xray"})
    assert Trace("a.xray").counts == {"main": 1}


@pytest.mark.full
def test_a_static_link_takes_what_this_libelf_needs():
    version = run("pkg-config", "--modversion", "libelf").stdout
    libraries = "Libs: -lelf\nLibs.private: -lz -lnewer\n"
    write("pc/libelf.pc", f"Name: libelf\nDescription:\nVersion: {version}{libraries}")
    run("meson", "setup", "build", ROOT, "-Dtests=disabled", f"-Dpkg_config_path={Path.cwd()}/pc")
    assert "-lelf -lz -lnewer" in Path("build/meson-private/luge.pc").read_text()
    for name in "libluge.a", "libluge-catch.a":
        Path("build/runtime", name).symlink_to(NATIVE.build_folder / "runtime" / name)
    env = {"LUGE_LIBDIR": "build/runtime"}
    assert "-lnewer" in luge("cc", "gcc", "-static", write("a.c", MAIN), env=env, status=1).stderr


def test_a_program_without_libc_gets_no_runtime(driver):
    luge("cc", driver, "-nostdlib", write("a.c", "void _start(void) {}"))
    assert needed("a.out") == []


def test_address_sanitizer_and_the_runtime_share_a_program(driver):
    luge("cc", driver, "-fsanitize=address", write("a.c", STARTS))
    run("./a.out")
    assert Path("luge.xray").exists()


def test_a_precompiled_header_is_used():
    write("a.h", "static inline int f(void) { return 0; }\n")
    luge("cc", "gcc", "a.h")
    source = write("a.c", '#include "a.h"\nint main(void) { return f(); }\n')
    assert luge("cc", "gcc", "-H", source).stderr.startswith("! ")
    assert set(sleds("a.out")) == {"f", "main"}


def test_a_compiler_under_any_name_and_behind_a_launcher(driver):
    for name, command in ("compiler", driver), ("ccache", ""):
        write(name, f'#!/bin/sh\nexec {command} "$@"\n').chmod(0o755)
    luge("cc", "./ccache", "./compiler", write("a.c", MAIN))
    assert list(sleds("a.out")) == ["main"]


@pytest.mark.full
def test_a_cross_build_without_its_runtime_keeps_its_sleds():
    result = luge("cc", *CROSS_GCC.driver(), write("a.c", MAIN))
    assert "set LUGE_LIBDIR to the folder of one built for AArch64" in result.stderr
    CROSS_GCC.record("./a.out")
    assert Trace("luge.xray").counts == {"main": 1}


@pytest.mark.parametrize("compiler", [NATIVE, GCC], ids=str)
def test_32_bit_code_is_left_plain(compiler):
    result = luge("cc", *compiler.driver(), "-m32", "-S", write("a.c", MAIN), "-o", "-")
    assert "32-bit code cannot be traced" in result.stderr and "xray" not in result.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "name the compiler first"),
        ("-O2 a.c", 2, "name the compiler first"),
        ("gcc-0 a.c", 127, "cannot run 'gcc-0': No such file"),
        ("a.c -o a", 2, "'a.c' is no compiler"),
        ("gcc -wrapper env a.c", 2, "leave yours out"),
    ],
)
def test_a_mistake_is_named(arguments, status, message):
    assert message in luge("cc", *arguments.split(), status=status).stderr


def test_a_missing_runtime_is_named():
    result = luge("cc", "gcc", write("a.c", MAIN), env={"LUGE_LIBDIR": os.getcwd()}, status=1)
    assert "libluge.so is missing" in result.stderr
