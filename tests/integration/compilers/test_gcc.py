"""GCC's code gets sleds that give the same traces as clang's."""

import re

import pytest
from compiling import (
    CONDA,
    CROSS_GCC,
    GCC,
    LLD,
    SOURCES,
    assert_traced_as_unwound,
    case,
    sleds,
    write,
)
from support import LUGE, NATIVE, ROOT, Target, luge, run
from traces import Trace

SPLIT = "-O2 -freorder-blocks-and-partition"
GC = "-ffunction-sections -Wl,--gc-sections"
BARE = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
EVERYWHERE = ["-O0 -g", "-O1 -no-pie -fno-pie", "-O3 -g -pipe", f"-Os {GC}", "-O2 -flto=2 -g"]
C_CASES = [
    *[case(GCC, flags, quick=True) for flags in EVERYWHERE],
    *[case(CROSS_GCC, flags) for flags in EVERYWHERE],
    case(GCC, "-O2 --coverage -fcf-protection -fno-plt -fstack-protector-all", quick=True),
    case(GCC, "-O2 -masm=intel -fverbose-asm -mtune=k8"),
    case(GCC, "-O2 -mfunction-return=thunk -mharden-sls=all -fdump-tree-optimized"),
    case(GCC, "-O2 -fpatchable-function-entry=5 -save-temps"),
    case(GCC, f"-O2 {LLD} {GC}"),
    case(CROSS_GCC, f"{SPLIT} -mbranch-protection=standard"),
    case(CROSS_GCC, "-O2 -march=armv8.3-a -mbranch-protection=pac-ret+leaf+b-key"),
    case(CROSS_GCC, "-Os -mcmodel=tiny -fverbose-asm"),
]


@pytest.mark.parametrize(("target", "flags"), C_CASES)
def test_every_shape_of_c_function(target, flags):
    program = target.build(SOURCES / "shapes.c", "-Werror", *flags)
    discards = {"-Wl,--gc-sections", "-flto=2"} & set(flags)
    assert ("never_called" in sleds(program)) != bool(discards)
    trace = assert_traced_as_unwound(target, program)
    assert not [call for call in trace.calls if call.args.keys() - {"lower_bound"}]


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        case(GCC, "-O0", quick=True),
        case(GCC, f"-O2 -g {GC}", quick=True),
        case(GCC, f"-O2 {LLD} {GC}"),
        case(GCC, "-O2 -flto -flto-partition=max"),
        case(CROSS_GCC, f"{SPLIT} {GC} -mbranch-protection=standard"),
        case(CROSS_GCC, "-O0 -march=armv8.3-a -mbranch-protection=pac-ret"),
    ],
)
def test_exceptions_and_comdat_duplicates(target, flags):
    program = target.build(SOURCES / "classes.cc", SOURCES / "other_unit.cc", *flags)
    assert sleds(program)["_Z7checkedIiET_S0_"].count("entry") == 1
    assert_traced_as_unwound(target, program)


@pytest.mark.parametrize(("first", "second"), [(GCC, NATIVE), (NATIVE, GCC)], ids=str)
def test_objects_of_gcc_and_clang_mix(first, second):
    other = second.build(SOURCES / "other_unit.cc", "-c", "-fPIC", output="other.o")
    assert_traced_as_unwound(first, first.build(SOURCES / "classes.cc", other))


@pytest.mark.parametrize(
    ("target", "flags"), [case(GCC, "", quick=True), case(GCC, LLD), case(CROSS_GCC, SPLIT)]
)
def test_a_shared_library_has_no_text_relocations(target, flags):
    flags = ["-shared", "-fPIC", "-Wl,-z,text,--fatal-warnings", *flags]
    library = target.build(SOURCES / "other_unit.cc", *flags, output="libother.so")
    assert_traced_as_unwound(target, target.build(SOURCES / "classes.cc", library))


GCCS = pytest.mark.parametrize(
    "gcc", [GCC, pytest.param(CROSS_GCC, marks=pytest.mark.full)], ids=str
)


@GCCS
def test_code_without_unwind_tables(gcc):
    program = gcc.build(SOURCES / "shapes.c", *SPLIT.split(), *BARE.split())
    assert "tail" in sleds(program)["indirect_tail"]
    gcc.record(program)
    assert Trace("luge.xray").paths["main/switched"] == 26


@pytest.mark.full
def test_a_short_branch_still_reaches_over_many_exits():
    """tbz reaches 32 KiB. The cases take less than that, and twice as much with sleds."""
    cases = "".join(f"case {i}: return g(x + {i}, {i});" for i in range(1500))
    source = write(
        "far.c",
        "int g(int, int); int f(int bits, int x) {"
        f"if (__builtin_expect(bits & 4, 0)) return g(7, 7) + 1; switch (bits) {{{cases}}}"
        "return 0; }",
    )
    library = CROSS_GCC.build(source, "-shared", "-fPIC")
    assert sleds(library)["f"].count("tail") > 700


@pytest.mark.full
def test_a_moved_exit_keeps_its_speculation_barrier_and_its_line():
    source = write("a.c", "int g(void);\nint f(int x) {\nif (x) return g() + 1;\nreturn 0;\n}\n")
    text = CROSS_GCC.build(source, "-g", "-mharden-sls=retbr", "-S").read_text()
    moved = re.findall(r"\.loc 1 5 \d+ ?\n\.Lluge_sled.*\n.*\n.*\n\tret\s+dsb\tsy\s+isb", text)
    assert len(moved) == len(re.findall(r"\tret\b", text)) == 2


@GCCS
def test_a_function_that_assembly_leaves_is_named_and_left_alone(gcc):
    result = luge("cc", *gcc.driver(), "-O2", "-Werror", "-c", SOURCES / "unsafe.c")
    assert re.findall(r"(\w+) is left untraced: its inline assembly", result.stderr) == [
        "returns_in_assembly",
        "jumps_away",
    ]
    program = gcc.build(SOURCES / "unsafe.c", "-Wl,--gc-sections")
    assert set(sleds(program)) == {"answer", "main"}
    assert "left untraced: jumps_away: its inline assembly" in luge("sleds", program).stdout
    gcc.record(program)
    assert Trace("luge.xray").paths == {"main": 1, "main/answer": 1}


@pytest.mark.parametrize(
    ("code", "flags", "reason"),
    [
        ('__attribute__((naked)) void f(void) { __asm__("ud2"); }', "", "naked"),
        ("__attribute__((interrupt)) void f(void *p) {}", "-mgeneral-regs-only", "interrupt"),
        ("void f(void (*g)(void)) { g(); }", "-mindirect-branch=thunk", "retpoline"),
        (
            "void f(void (*g)(void)) { g(); }",
            "-mindirect-branch=thunk-inline",
            "not an ordinary return",
        ),
        ("int g(); int f(void) { return g() + 1; }", "-fsplit-stack", "another stack"),
    ],
)
def test_other_unsafe_functions_are_named(code, flags, reason):
    result = luge("cc", "gcc", "-O2", *flags.split(), "-S", "-xc", "-", "-o", "-", input=code)
    assert re.match(f"luge: f is left untraced: .*{reason}", result.stderr)
    assert "xray_instr_map" not in result.stdout


@pytest.mark.parametrize("flags", ["-O0", "-pipe", "-save-temps"])
def test_map_sections_end_up_with_one_name(flags):
    """With and without `luge cc`, which takes -pipe out."""
    for command in [*GCC.luge, "cc", "g++"], ["g++", "-wrapper", f"{LUGE},cc,--gcc-step,--"]:
        run(*command, flags, f"-I{ROOT}/runtime/include", "-c", SOURCES / "other_unit.cc")
        names = re.findall(r" (xray_instr_map\S*)", run("readelf", "-SW", "other_unit.o").stdout)
        assert len(names) > 2 and set(names) == {"xray_instr_map"}


def test_equal_functions_keep_their_own_names():
    source = write(
        "twins.c",
        "volatile int cell;\n"
        "static __attribute__((noinline)) void one(void) { cell++; cell++; }\n"
        "static __attribute__((noinline)) void two(void) { cell++; cell++; }\n"
        "int main(void) { one(); two(); two(); return 0; }\n",
    )
    GCC.record(GCC.build(source))
    assert Trace("luge.xray").counts == {"main": 1, "one": 1, "two": 2}


def test_the_rest_of_the_assembly_is_gccs_own():
    def own_lines(*command):
        text = run(
            *command, "-O2", "-fno-ipa-icf", "-fno-ipa-ra", "-S", SOURCES / "shapes.c", "-o", "-"
        ).stdout
        text = re.sub(r"(?s)\t\.pushsection\txray.*?popsection\n", "", text)
        text = re.sub(r"\t\.byte\t0xc3,.*", "\tret", text)
        text = re.sub(r"\t\.p2align 1\n|.*\.Lluge.*\n|\t\.byte\t0x.*\n", "", text)
        return [line.rstrip() for line in text.splitlines()]

    include = f"-I{ROOT}/runtime/include"
    assert own_lines(*GCC.luge, "cc", "gcc") == own_lines("gcc", include)


@pytest.mark.full
@pytest.mark.parametrize("flags", ["-O0", "-O0 -fcf-protection", "-O2"])
def test_gdb_stops_with_the_right_arguments_and_stack(flags):
    program = GCC.build(SOURCES / "shapes.c", "-g", *flags.split())
    output = run("gdb", "-batch", "-ex", "break library_tail", "-ex", "run", "-ex", "bt", program)
    assert re.search(r'#0  library_tail \(text=\S+ "42"\).*\n#1 .* in main', output.stdout)


@pytest.mark.full
def test_gcc_11():
    older = Target("gcc-11")
    assert_traced_as_unwound(older, older.build(SOURCES / "shapes.c", "-Werror"))


@pytest.mark.full
@pytest.mark.parametrize("flags", ["-O0 -g", "-O3 -fhardened -march=x86-64-v2", f"-Os -flto {GC}"])
def test_the_newest_gcc(flags):
    flags = ["-Werror", "-Wl,--allow-shlib-undefined", *flags.split()]
    for driver, *sources in ("gcc", "shapes.c"), ("g++", "classes.cc", "other_unit.cc"):
        luge("cc", CONDA / "gxx/bin" / driver, *flags, *[SOURCES / name for name in sources])
        assert "GCC: (conda-forge gcc 16." in run("readelf", "-p", ".comment", "a.out").stdout
        assert "main" in sleds("a.out")
        assert_traced_as_unwound(GCC, "./a.out")
