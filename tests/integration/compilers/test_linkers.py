"""What linkers do to sleds as they drop unused functions and fold equal ones."""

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
from support import NATIVE, Target, luge, run
from traces import Trace

GOLD, MOLD = "-fuse-ld=gold", "-fuse-ld=mold"
NEW_MOLD = f"{MOLD} -B{CONDA}/mold/bin"
FOLD = ["-ffunction-sections", "-Wl,--gc-sections,--icf=all"]
CLANG = Target("clang-22")
BOTH = "fruit::add_pears(int) | add_apples"
OTHERS = {"main": 1, "Basket::Basket()": 1, "Basket::~Basket()": 1, "real": 1}


def link_plainly(target, source, *flags):
    """Only the compiler runs under `luge cc`."""
    target.build(source, "-c", "-ffunction-sections", output="a.o")
    run(*target.driver(cxx=True), "a.o", *flags, "-o", "plain")
    return "./plain"


@pytest.mark.parametrize(
    ("target", "flags"),
    [case(GCC, GOLD, quick=True), case(CROSS_GCC, GOLD), case(GCC, f"{GOLD} -static")]
    + [case(CLANG, GOLD), case(CLANG, "--ld-path=/usr/bin/ld.gold")]
    + [case(target, linker) for target in (GCC, CLANG) for linker in (LLD, MOLD, NEW_MOLD)],
)
def test_sleds_survive_collecting_and_folding(target, flags):
    program = target.build(SOURCES / "classes.cc", SOURCES / "other_unit.cc", *FOLD, *flags)
    assert "main" in sleds(program)
    assert_traced_as_unwound(target, program)


def test_a_library_from_gold_keeps_its_sleds_and_exports_nothing_of_ours():
    library = GCC.build(SOURCES / "shapes.c", "-shared", "-fPIC", GOLD, *FOLD)
    assert "twice" in sleds(library)
    assert not re.search("luge_kept|xray", run("nm", "-D", library).stdout)


@pytest.mark.parametrize(
    ("target", "flags"),
    [case(GCC, GOLD, quick=True), case(NATIVE, GOLD), case(CROSS_GCC, GOLD)]
    + [case(GCC, LLD), case(CLANG, LLD), case(Target("clang-22", "aarch64"), LLD)],
)
def test_folded_functions_show_under_all_their_names(target, flags):
    program = target.build(SOURCES / "equal.cc", *FOLD, *flags)
    assert len(target.record(program).stderr.splitlines()) == 1
    assert Trace("luge.xray").counts == {BOTH: 30, **OTHERS}
    assert sleds(program, "add_apples") == {"_ZN5fruit9add_pearsEi | add_apples": ["entry", "exit"]}


def test_every_output_has_all_names_and_every_glob_finds_each():
    program = GCC.build(SOURCES / "equal.cc", *FOLD, GOLD)
    for glob in "add_apples", "fruit::add_pears", "_ZN5fruit*":
        GCC.record(program, flags=[f"--only={glob}"])
        assert Trace("luge.xray").counts == {BOTH: 30}
    GCC.record(program, flags=["--skip=fruit::*"])
    assert Trace("luge.xray").counts == OTHERS
    for glob in "add_apples", "fruit::add_pears":
        GCC.record(program, flags=["--only=main", f"--trigger={glob}>10s"])
        assert Trace("luge.xray").counts[BOTH] == 30

    GCC.record(program)
    assert Trace("luge.xray", "--only=add_apples").counts == {BOTH: 30}
    for command in "report", "report --tree", "replay", "flame -o -", "account", "stack", "graph":
        text = luge(*command.split(), "luge.xray").stdout
        assert re.search(r"fruit::add_pears\(int\) \\?\| add_apples", text), command
    assert BOTH in luge("extract", "--symbolize", program).stdout


def test_luge_on_finds_a_folded_function_by_either_name():
    source = write(
        "a.c",
        "#include <luge.h>\n"
        "__attribute__((noipa)) int one(void) { return 0; }\n"
        "__attribute__((noipa)) int two(void) { return 0; }\n"
        'int main(void) { one(); luge_on("two"); one(); luge_off("one"); return two(); }\n',
    )
    GCC.record(GCC.build(source, *FOLD, GOLD), flags=["--off"])
    assert Trace("luge.xray").counts == {"one | two": 1}


def test_a_crowd_of_folded_functions_is_counted_unless_full_names_are_asked_for():
    names = [f"function_{i:03}" for i in range(100)]
    text = "".join(f"__attribute__((noipa)) int {name}(void) {{ return 7; }}\n" for name in names)
    source = write("crowd.c", f"{text}int main(void) {{ return function_099() - 7; }}")
    GCC.record(GCC.build(source, *FOLD, GOLD), flags=["--only=function_099"])
    assert Trace("luge.xray").counts == {" | ".join([*names[:14], "(86 more)"]): 1}
    assert Trace("luge.xray", "--full-names").counts == {" | ".join(names): 1}


def test_folded_templates_are_counted_where_their_short_names_are_equal():
    long = "a_name_that_leaves_no_room_for_its_arguments" * 2
    source = write(
        "a.cc",
        f"template <class T> [[gnu::noipa]] int {long}() {{ return 0; }}\n"
        f"int main() {{ return {long}<int>() + {long}<long>(); }}",
    )
    GCC.record(GCC.build(source, *FOLD, GOLD))
    assert Trace("luge.xray").counts == {"main": 1, f"{long}<...> | (1 more)": 2}


@pytest.mark.full
@pytest.mark.parametrize("linker", [MOLD, NEW_MOLD])
def test_mold_keeps_functions_apart_or_else_the_nameless_are_counted(linker):
    GCC.record(GCC.build(SOURCES / "equal.cc", *FOLD, *linker.split()))
    counts = Trace("luge.xray").counts
    assert (counts["add_apples"], counts["fruit::add_pears(int)"]) == (10, 20)

    GCC.record(link_plainly(GCC, SOURCES / "equal.cc", *FOLD, *linker.split()))
    (name,) = [name for name, count in Trace("luge.xray").counts.items() if count == 30]
    assert name in ("add_apples | (1 unnamed)", "fruit::add_pears(int) | (1 unnamed)")


@pytest.mark.full
def test_a_debug_file_gives_all_names():
    program = GCC.build(SOURCES / "equal.cc", *FOLD, LLD, "-Wl,--build-id")
    run("objcopy", "--only-keep-debug", program, "equal.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=equal.debug", program)
    GCC.record(program)
    assert Trace("luge.xray").counts == {BOTH: 30, **OTHERS}


EQUAL_PARTS = """
volatile int sink;
__attribute__((cold, noinline)) void rare(void) { sink++; }
#define PART(name, n) \\
    __attribute__((noinline)) void name(int x) { sink = n; if (x) rare(); else sink = 9; }
PART(one, 1) PART(two, 2)
int main(int count, char **words) { one(count); two(count); two(count - 1); return 0; }
"""


@pytest.mark.full
@pytest.mark.parametrize("linker", [GOLD, LLD])
def test_gccs_equal_cold_parts_stay_apart(linker):
    program = GCC.build(write("parts.c", EQUAL_PARTS), *FOLD, linker)
    parts = re.findall(r"(\w+) t (?:one|two)\.cold", run("nm", program).stdout)
    assert len(set(parts)) == 2
    assert len(GCC.record(program).stderr.splitlines()) == 1
    assert Trace("luge.xray").counts == {"main": 1, "one": 1, "two": 2, "rare": 2}


@pytest.mark.full
def test_a_sled_that_two_functions_share_is_refused():
    flags = ["-fbasic-block-sections=all", "-funique-basic-block-section-names", *FOLD, LLD]
    program = CLANG.build(write("parts.c", EQUAL_PARTS), *flags)
    cause = "--icf has merged a part of its function with another function's"
    assert cause in CLANG.record(program).stderr
    assert Trace("luge.xray").counts == {"main": 1, "rare": 2}
    assert luge("sleds", program, status=1).stdout.count(cause) == 2


def test_a_map_that_gold_dropped_is_named():
    program = link_plainly(GCC, SOURCES / "equal.cc", GOLD, "-Wl,--gc-sections")
    cause = "which gold's --gc-sections drops; link it with `luge cc`"
    assert cause in GCC.record(program).stderr
    assert cause in luge("sleds", program, status=1).stderr
