"""`luge sleds`, and through it the map reader, on what real compilers and linkers write."""

import random
import re

import pytest
from compiling import CROSS_GCC, GCC, LLD, SOURCES, case, sleds, write
from support import CLANGS, NATIVE, Target, luge, run

X86 = ["-no-pie -fno-pie", f"-Os -fcf-protection {LLD}"]
ARM = [
    "-mbranch-protection=standard",
    f"-no-pie -march=armv8.3-a -mbranch-protection=pac-ret {LLD}",
]


@pytest.mark.parametrize(
    ("target", "flags"),
    [case(NATIVE, "-O0", quick=True), case(GCC, "-O2", quick=True), case(CROSS_GCC, ARM[0])]
    + [case(Target(clang), flags) for clang in CLANGS for flags in X86]
    + [case(Target(clang, "aarch64"), flags) for clang in CLANGS for flags in ARM],
)
def test_ids_addresses_and_kinds_are_llvm_xrays(target, flags):
    program = target.build(SOURCES / "shapes.c", *flags)
    pattern = r"id: (\d+), address: (\w+),.* kind: (?:function-)?(\w+).* function-name: '?([\w.]+)"
    text = run("llvm-xray", "extract", "--symbolize", program).stdout
    expected = [
        (int(number), int(address, 16), kind.replace("enter", "entry"), name)
        for number, address, kind, name in re.findall(pattern, text)
    ]
    *lines, summary = luge("sleds", program).stdout.splitlines()
    listed = []
    for first, second, *_ in map(str.split, lines):
        if first.isdigit():
            number, name = int(first), second
        else:
            listed.append((number, int(first, 16), second, name))
    assert listed == expected
    assert summary.endswith(f": {number} functions, {len(expected)} sleds, 0 faults")


def test_sleds_are_disassembled_and_globs_pick_functions(port):
    program = port.build(SOURCES / "classes.cc", SOURCES / "other_unit.cc")
    heading, entry, leaving, summary = luge("sleds", program, "Both::left").stdout.splitlines()
    assert re.fullmatch(r"\d+ Both::left\(\)", heading)
    assert re.search("nop|cmp", entry) and "ret" in leaving
    assert summary.endswith("1 function, 2 sleds, 0 faults")
    assert "matches 'Both::up'" in luge("sleds", program, "Both::up", status=1).stderr


@pytest.mark.parametrize("gcc", [GCC, pytest.param(CROSS_GCC, marks=pytest.mark.full)], ids=str)
def test_every_way_out_without_a_sled_is_reported(gcc):
    flags = [SOURCES / "shapes.c", "-freorder-blocks-and-partition"]
    exits = {name: len(kinds) - 1 for name, kinds in sleds(gcc.build(*flags)).items()}
    program = gcc.build(*flags, "-fxray-instrumentation-bundle=function-entry")
    listing = luge("sleds", "--faults", program, status=1).stdout
    reported = {
        name: rows.count("FAULT: this way out has no exit sled")
        for name, rows in re.findall(r"(?m)^\d+ (.*)\n((?: .*\n)+)", listing)
    }
    assert reported == exits


EMPTY_COLD_PART = r"""
int first(int x)
{
    __asm__("test %0, %0; js 1f; .pushsection .text.unlikely; first.cold: 1: .popsection" ::"r"(x));
    return x;
}
__attribute__((cold, noinline)) int rare(int x);
int second(int x) { return x ? x + 1 : rare(x) + 2; }
"""


@pytest.mark.skipif(GCC.cpu != "x86_64", reason="the assembly is x86-64's")
def test_an_empty_cold_part_is_not_taken_for_its_neighbour():
    source = write("cold.c", EMPTY_COLD_PART)
    library = GCC.build(source, "-shared", "-fPIC", "-fno-toplevel-reorder")
    assert luge("sleds", "--faults", library).stdout.startswith(
        "x86-64: 2 functions, 5 sleds, 0 faults\n"
    )


def test_a_damaged_sled_is_reported(native):
    program = native.build(SOURCES / "shapes.c")
    code = program.read_bytes()
    program.write_bytes(code.replace(b"\xc3\x2e\x66\x0f\x1f\x84", b"\xc3\x90\x90\x0f\x1f\x84", 1))
    heading, fault, summary = luge("sleds", "--faults", program, status=1).stdout.splitlines()
    assert re.fullmatch(r"\d+ \w+", heading) and summary.endswith(" 1 fault")
    assert "ret; nop (2 times)" in fault and fault.endswith("its bytes are not an idle sled's")


def test_a_stripped_file_is_checked_too():
    flags = [SOURCES / "shapes.c", "-fxray-instrumentation-bundle=function-entry"]
    named = luge("sleds", GCC.build(*flags), status=1).stdout
    stripped = luge("sleds", GCC.build(*flags, "-s"), status=1).stdout
    assert "1 (no symbol)" in stripped
    assert stripped.count("FAULT") == named.count("FAULT") > 10


def test_a_file_without_unwind_tables_says_what_was_not_checked():
    program = GCC.build(
        SOURCES / "shapes.c", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"
    )
    assert "were not all checked" in luge("sleds", program).stdout


def test_a_name_cannot_drive_the_terminal(native):
    source = write("odd.c", 'void f(void) __asm__("a\\033[2Jb"); void f(void) {} int main() {}')
    assert "1 a\\x1b[2Jb\n" in luge("sleds", native.build(source)).stdout


def test_files_without_sleds_get_a_reason(native):
    native.build(SOURCES / "shapes.c", "-c", output="shapes.o")
    for path, reason in [
        ("shapes.o", "not a linked executable or shared library"),
        (SOURCES / "shapes.c", "not an ELF file"),
        (".", "not an ELF file"),
        ("absent", "No such file"),
    ]:
        assert reason in luge("sleds", path, status=1).stderr
    assert "has no sleds; build" in luge("sleds", "--faults", "/bin/sh", status=1).stderr
    assert "name a program" in luge("sleds", status=2).stderr


def test_a_damaged_file_never_crashes_it():
    program = GCC.build(SOURCES / "shapes.c")
    original, chance, statuses = program.read_bytes(), random.Random(1), set()
    for _ in range(150):
        damaged = bytearray(original)
        for _ in range(chance.choice([1, 30, 300])):
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        program.write_bytes(damaged)
        statuses.add(luge("sleds", program, status=None, timeout=20).returncode)
    assert statuses == {0, 1}
