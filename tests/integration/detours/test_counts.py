"""Detours record the calls that sleds do. LUGE_TEST_SEED picks other random programs."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest
import random_code
from detouring import left_out, plain
from scenarios import LOG, Program
from support import PROGRAMS, TARGETS, Target, luge, run
from traces import Trace

FIRST_SEED = int(os.environ.get("LUGE_TEST_SEED", 0))
COMPILED = PROGRAMS / "compilers"
PROGRAM_SOURCES = {
    "C": [COMPILED / "shapes.c"],
    "C++": [COMPILED / "classes.cc", COMPILED / "other_unit.cc"],
}
GUARDS = {"x86_64": "-fcf-protection", "aarch64": "-mbranch-protection=standard"}
FLAG_SETS = ["-O2", "-Os -no-pie -fno-pie", "-O3 GUARDS", "-O0", "-O1 -fPIC -fno-plt"]


def flags_for(target, text):
    return text.replace("GUARDS", GUARDS[target.cpu]).split()


@pytest.mark.parametrize("language", PROGRAM_SOURCES)
def test_counts_equal_a_sled_builds(port, language):
    with_sleds = Program(port, port.build(*PROGRAM_SOURCES[language])).trace()
    program = plain(port, *PROGRAM_SOURCES[language])
    result = program.run(how="record", options="patch=plain")
    assert result.stdout == program.run().stdout  # It tells how deep the unwinder finds each call.
    detoured = Trace(LOG)
    assert left_out(program.path) <= {"_start", "__do_global_dtors_aux", "__libc_csu_fini"}
    assert {name: detoured.counts[name] for name in with_sleds.counts} == with_sleds.counts

    def abandoned(trace):
        return Counter(call.name for call in trace.calls if call.args.get("abandoned"))

    assert {n: c for n, c in abandoned(detoured).items() if n in with_sleds.counts} == abandoned(
        with_sleds
    )


@pytest.mark.full
@pytest.mark.parametrize("level", [0, 2])
def test_counts_equal_those_of_rustcs_sleds(native, level):
    def counts(flags, options):
        command = ["rustc", f"-Copt-level={level}", *flags, COMPILED / "panic.rs", "-o", "app"]
        run(*command, env={"RUSTC_BOOTSTRAP": "1"})
        result = Program(native, Path("app").resolve()).run(how="record", options=options)
        assert result.stdout == "12 7 5\n"
        return Trace(LOG, "--only", "panic::*").counts

    with_sleds = counts(["-Zinstrument-xray=always"], "")
    assert counts([], "patch=app") == with_sleds and "panic::attempt" in with_sleds


def assert_counts_its_own_calls(target, seed, flags):
    Path("random.c").write_text(random_code.source(seed))
    program = plain(target, "random.c", *flags)
    missing = left_out(program.path)
    expected = program.run().told
    names = re.findall(r"(?m)^0*(\w+) [tT] (f\d+)$", run("llvm-nm", program.path).stdout)
    if seed % 2:
        run("llvm-strip", program.path)
    trace = program.trace(options="patch=plain")
    assert trace.told == expected
    by_address = {f"plain+0x{address}": name for address, name in names}
    counts = {by_address.get(name, name): count for name, count in trace.counts.items()}
    traced = [name for name in by_address.values() if name not in missing]
    assert len(traced) >= 0.85 * random_code.FUNCTIONS, luge("sleds", program.path).stdout
    assert {name: counts.get(name) for name in traced} == {name: expected[name] for name in traced}
    assert not trace.losses and not [call for call in trace.calls if call.args.get("abandoned")]


@pytest.mark.parametrize("flags", ["-pie", "-no-pie -fno-pie"])
@pytest.mark.parametrize("strips", [False, True])
def test_a_cold_part_that_only_a_computed_goto_reaches(flags, strips):
    source = PROGRAMS / "detours/cold_labels.c"
    program = plain(Target("gcc"), source, *flags.split(), *["-s"] * strips)
    trace = program.trace(options="patch=plain")
    assert trace.told == program.run().told
    assert sorted(trace.counts.values())[-5:] == [1, 21, 30, 30, 60]
    assert not [call for call in trace.calls if call.args.get("abandoned")]


@pytest.mark.full
@pytest.mark.parametrize(
    ("compiler", "seed"),
    [("clang-19", 167), ("clang-14", 165)],
    ids=["a jump table", "an array beside one of labels"],
)
def test_a_stripped_function_is_no_cold_part_because_of(compiler, seed):
    target = Target(compiler)
    assert_counts_its_own_calls(target, seed, flags_for(target, FLAG_SETS[seed % len(FLAG_SETS)]))


@pytest.mark.parametrize("turn", range(2))
def test_random_programs(target, turn):
    seed = FIRST_SEED + 2 * TARGETS.index(target) + turn
    assert_counts_its_own_calls(target, seed, flags_for(target, FLAG_SETS[seed % len(FLAG_SETS)]))


def test_luges_own_start_is_not_among_the_calls_of_a_patched_c_library(native):
    Path("empty.c").write_text("#include <unistd.h>\nint main(void) { _exit(0); }\n")
    trace = plain(native, "empty.c").trace(options="patch=libc")
    assert ["__libc_start_main" in call.name for call in trace.calls if not call.parent] == [True]
