"""Flags and later tools that leave sleds missing, split or dead: the trace is right, or the cause
is named."""

from pathlib import Path

import pytest
from compiling import GCC, SOURCES, assert_traced_as_unwound, case, sleds, write
from support import LUGE, NATIVE, Target, luge, run
from traces import Trace

CLANG = Target("clang-22")
SHAPES = SOURCES / "shapes.c"
pytestmark = pytest.mark.skipif(NATIVE.cpu != "x86_64", reason="the flags are x86-64's")


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        case(NATIVE, "-mtune=silvermont", quick=True),
        case(CLANG, "-march=silvermont -Os"),
        case(CLANG, "-mtune=btver2"),
        case(CLANG, "-fzero-call-used-regs=all-gpr -mharden-sls=all -mretpoline"),
        case(CLANG, "-fbasic-block-sections=all"),
        case(CLANG, "-fbasic-block-sections=all -Os -fcf-protection"),
        case(CLANG, "-pg -mfentry"),
        case(CLANG, "-fsanitize=kcfi"),
        case(GCC, "-pg"),
        case(GCC, "-pg -mfentry -fzero-call-used-regs=all"),
        case(GCC, "-mfunction-return=thunk-inline -fpatchable-function-entry=5,2"),
    ],
)
def test_flags_that_move_or_change_sleds(target, flags):
    program = target.build(SHAPES, *flags)
    assert "main" in sleds(program)
    assert_traced_as_unwound(target, program)


@pytest.mark.full
def test_functions_that_a_profile_splits():
    CLANG.build(SHAPES, "-fprofile-generate")
    run("./shapes", env={"LLVM_PROFILE_FILE": "raw"})
    run("llvm-profdata-22", "merge", "raw", "-o", "profile")
    cold = ["-mllvm", "-mfs-psi-cutoff=0", "-mllvm", "-mfs-count-threshold=2"]
    program = CLANG.build(SHAPES, "-fprofile-use=profile", "-fsplit-machine-functions", *cold)
    assert ".cold" in run("nm", program).stdout
    assert "main" in sleds(program)
    assert_traced_as_unwound(CLANG, program)


def test_a_jump_to_a_return_thunk_is_a_return():
    program = GCC.build(SHAPES, "-mfunction-return=thunk")
    assert sleds(program)["in_red_zone"] == ["entry", "exit"]
    assert "cmp eax, 0; jmp" in luge("sleds", program, "in_red_zone").stdout
    assert_traced_as_unwound(GCC, program)


@pytest.mark.full
@pytest.mark.parametrize("flag", ["-mfunction-return=thunk-extern", "-mlvi-hardening"])
def test_hardening_that_clangs_sleds_undo_is_named(flag):
    command = ["cc", "clang-22", flag, "-S", write("a.c", "void f(void) {}"), "-o", "-"]
    result = luge(*command)
    assert "retq" in result.stdout
    assert f"{flag.split('=')[0]} does not protect the returns" in result.stderr
    result = luge(*command, "-fno-xray-instrument")
    assert "retq" not in result.stdout and not result.stderr


def test_clangs_patchable_entries_give_way_to_sleds():
    result = luge("cc", "clang", "-O2", "-fpatchable-function-entry=5", SHAPES)
    assert "-fpatchable-function-entry is left out" in result.stderr
    assert_traced_as_unwound(NATIVE, "./a.out")


def test_a_patchable_entry_from_an_attribute_is_named(port):
    source = write(
        "a.c",
        "__attribute__((noinline, patchable_function_entry(5))) int f(int x) { return x - 1; }\n"
        "int main(int count, char **words) { return f(count) != 0; }\n",
    )
    program = port.build(source)
    said = port.record(program).stderr
    if port.compiler == "gcc":
        assert Trace("luge.xray").counts == {"main": 1, "f": 1}
    else:
        cause = "the nops of patchable-function-entry in place of its function's entry sled"
        assert cause in said and "such as f:" in said
        assert cause in luge("sleds", program, status=1).stdout
        assert Trace("luge.xray").counts == {"main": 1}


BOLT = "llvm-bolt-22 shapes -reorder-blocks=reverse -o changed"


@pytest.mark.parametrize(
    ("command", "flags", "cause"),
    [
        ("objcopy -R xray_instr_map shapes changed", [], "no xray_instr_map section; keep that"),
        ("llvm-strip --strip-sections shapes -o changed", [], "not the section headers"),
        pytest.param(BOLT, [], "BOLT has moved its code", marks=pytest.mark.full),
        pytest.param(BOLT, ["-Wl,-q"], "BOLT has moved its code", marks=pytest.mark.full),
    ],
)
def test_a_tool_that_runs_after_the_link_is_named(command, flags, cause):
    expected = run(GCC.build(SHAPES, *flags)).stdout
    run(*command.split())
    result = GCC.record("./changed")
    assert result.stdout == expected and cause in result.stderr
    assert cause in luge("sleds", "changed", status=1).stderr
    assert cause in luge("extract", "changed", status=1).stderr


def test_a_file_that_never_had_sleds_is_blamed_on_no_tool():
    GCC.build(SHAPES, "-fno-xray-instrument", "-fuse-ld=gold")
    run("llvm-strip", "--strip-sections", "shapes", "-o", "bare")
    for program, status in ("shapes", 0), ("bare", 1):
        assert "has no sleds; build it" in luge("sleds", program, status=status).stderr


def test_a_packed_file_is_named():
    """UPX leaves no section headers, and its mark after the program headers."""
    GCC.build(SHAPES)
    run("llvm-strip", "--strip-sections", "shapes")
    code = Path("shapes").read_bytes()
    end = 64 + 56 * int.from_bytes(code[56:58], "little")
    Path("shapes").write_bytes(code[:end] + b"\0\0\0\0UPX!" + code[end + 8 :])
    assert "UPX has packed it" in luge("sleds", "shapes", status=1).stderr


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_a_static_program_without_the_runtime_is_named(flag):
    GCC.build(SHAPES, "-c", output="shapes.o")
    run("gcc", flag, "shapes.o", "-o", "bare")
    said = GCC.record("bare", env={"PATH": f"/absent:{Path.cwd()}"}).stderr
    assert "linked statically without Luge's runtime" in said

    said = GCC.record(GCC.build(SHAPES, flag), flags=["--off"]).stderr
    assert "it started with `off`" in said


@pytest.mark.full
def test_a_program_for_musl_is_named():
    flags = ["-wrapper", f"{LUGE},cc,--gcc-step,--"]
    run("musl-gcc", *flags, write("a.c", "int main(void) { return 0; }"))
    assert "is built for musl" in GCC.record("./a.out").stderr
