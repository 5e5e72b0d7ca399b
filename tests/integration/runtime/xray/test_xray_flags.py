"""The flags and messages of LLVM's runtime, its profiling mode, and what its logs hold."""

import os
import re
from pathlib import Path

import pytest
from scenarios import SOURCES, logs
from support import ROOT, luge, run
from traces import Trace, llvm_xray_entries

MODES = ["xray-fdr", "xray-basic", "xray-profiling"]
XRAY_LOGS = "xray-log.*"
AUTOMATIC = "patch_premain=true xray_mode="
LOG_NAME = r"(?m)^==\d+==XRay: Log file in '(.*)'$"


@pytest.fixture
def program(build, native):
    return build(native, "xray/xray.cc")


def log_names():
    return sorted(log.name for log in logs(XRAY_LOGS))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("scenario", ["flush", "no_flush", "no_interface"])
def test_verbosity_tells_the_logs_name_once(program, mode, scenario):
    arguments = [scenario, 1] if scenario == "no_interface" else ["baseline", mode, scenario]
    result = program.run(*arguments, env={"XRAY_OPTIONS": f"verbosity=1 {AUTOMATIC}{mode}"})
    assert re.findall(LOG_NAME, result.stderr) == log_names() != []


def test_verbosity_tells_of_a_childs_log_and_of_none_that_is_not_written(program):
    environment = {"XRAY_OPTIONS": "verbosity=1"}
    assert "Log file" not in program.run("in_memory", env=environment).stderr
    said = program.run("forks", env=environment).stderr
    assert sorted(re.findall(LOG_NAME, said)) == log_names() != []


@pytest.mark.parametrize("mode", MODES)
def test_nothing_is_said_without_verbosity(program, mode):
    assert not program.run("baseline", mode).stderr


def test_a_call_in_the_wrong_state_or_with_a_wrong_id_is_explained(build, native):
    program = build(native, "xray/xray_states.cc")
    quiet, verbose = (program.run(env={"XRAY_OPTIONS": f"verbosity={n}"}).stderr for n in (0, 1))
    for words in "object 0 has no function 2", "no loaded object has the id 1":
        assert words in quiet
    for words in "is running already", "was not running", "must be finalized", "init successful":
        assert words in verbose and words not in quiet


@pytest.mark.parametrize(
    ("flags", "pattern"),
    [
        ("log_path=said", r"said\.\d+"),
        ("log_path=said log_exe_name=1 log_suffix=.txt", r"said\.xray\.\d+\.txt"),
    ],
)
def test_log_path_takes_the_messages(program, flags, pattern):
    assert not program.run("baseline", env={"XRAY_OPTIONS": f"verbosity=1 {flags}"}).stderr
    (said,) = logs("said*")
    assert re.fullmatch(pattern, said.name)
    assert re.findall(LOG_NAME, said.read_text()) == log_names()


def test_log_path_may_be_stdout_and_a_wrong_one_loses_nothing(program):
    options = {"XRAY_OPTIONS": "verbosity=1 log_path=stdout"}
    assert "Log file in" in program.run("baseline", env=options).stdout
    said = program.run("baseline", env={"XRAY_OPTIONS": "verbosity=1 log_path=no/where"}).stderr
    assert "cannot write messages to no/where." in said and "Log file in" in said


def test_flags_come_from_included_files(program):
    Path("outer.xray").write_text(
        "include_if_exists=absent\r\n\r\ninclude='in ner'\r\n", newline=""
    )
    Path("in ner").write_text(f"{AUTOMATIC}xray-basic\nxray_logfile_base=included.\n")
    result = program.run("no_interface", 0, env={"XRAY_OPTIONS": "include=outer.%b"})
    assert not result.stderr and Trace(*logs("included.*")).counts == {"slow": 1}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("include=absent", "cannot include absent: No such file"),
        ("include=.", "cannot include .: Is a directory"),
        ("include=circle", "cannot include circle: Too many levels"),
        ("buffer_max=10", "'buffer_max' is ignored here; it is a flag of XRAY_FDR_OPTIONS"),
        ("help=1", "XRAY_PROFILING_OPTIONS  no_flush"),
    ],
)
def test_what_is_said_of_other_flags(program, flags, words):
    Path("circle").write_text("include=circle")
    assert words in program.run("no_interface", 0, env={"XRAY_OPTIONS": flags}).stderr


def llvms_flags(archive):
    """The names that its objects register, which stand alone among their strings."""
    folder = Path(run("clang-22", "-print-runtime-dir").stdout.strip()).parent / "linux"
    (path,) = folder.glob(f"libclang_rt.{archive}-{os.uname().machine}.a")
    flags = run("ar", "p", path, f"{archive.replace('-', '_')}_flags.cpp.o", text=False).stdout
    return set(map(bytes.decode, re.findall(rb"([a-z]+_[a-z_]+)\0[A-Z][a-zA-Z]* [\w ]{10}", flags)))


@pytest.mark.full
def test_every_flag_of_llvms_is_known(program):
    run("clang++-22", "-fxray-instrument", SOURCES / "xray/xray_states.cc", "-o", "theirs")
    listing = run("./theirs", env={"XRAY_OPTIONS": "help=1"}).stderr
    general = set(re.findall(r"(?m)^\t(\w+)$", listing))
    assert len(general) > 90
    for log in logs(XRAY_LOGS):
        log.unlink()
    manual = (ROOT / "docs/xray.md").read_text()
    assert all(f"`{flag}`" in manual for flag in general if flag.startswith("xray_"))
    general -= {"include", "xray_mode", "log_path"}
    for mode in MODES:
        own = llvms_flags(mode)
        assert len(own) >= 3 and all(f"`{flag}`" in manual for flag in own)
        environment = {
            "XRAY_OPTIONS": " ".join(f"{flag}=0" for flag in general) + f" xray_mode={mode}",
            f"{mode.upper().replace('-', '_')}_OPTIONS": " ".join(f"{flag}=0" for flag in own),
        }
        environment["XRAY_OPTIONS"] += " verbosity=1"
        assert "is ignored" not in program.run("no_interface", 0, env=environment).stderr


def test_profiling_mode_gives_a_tree_of_every_call(build, port):
    environment = {"XRAY_OPTIONS": f"{AUTOMATIC}xray-profiling"}
    build(port, "xray/xray.cc").run("no_interface", 300_000, env=environment)
    rows = luge("report", "--tree", *logs(XRAY_LOGS))
    assert re.search(r"300,000 .* work", rows.stdout) and not rows.stderr


def test_profiling_mode_through_the_interface(program):
    assert program.trace("baseline", MODES[2], how="self", log=XRAY_LOGS).paths == {
        "outer": 100,
        "outer/inner": 300,
    }
    program.run("baseline", MODES[2], env={"XRAY_PROFILING_OPTIONS": "no_flush=true"})
    assert len(log_names()) == 1


@pytest.mark.parametrize(("mode", "kept"), [("xray-fdr", 100), ("xray-basic", 0)])
def test_only_fdr_keeps_short_calls_that_log_an_argument(build, port, mode, kept):
    trace = build(port, "xray/xray.cc").trace("short_arguments", mode, how="self", log=XRAY_LOGS)
    assert trace.paths["passes_on/with_argument"] == kept
    assert not trace.counts["work"]


def build_libraries(target, names):
    for name in names:
        flags = ["-shared", "-fPIC", f"-DPART={name}"]
        target.build(SOURCES / "xray/xray_library.c", *flags, output=f"{name}.so")


@pytest.mark.parametrize(
    "mode", [MODES[0], *[pytest.param(m, marks=pytest.mark.full) for m in MODES[1:]]]
)
@pytest.mark.parametrize(
    "ending", [[], pytest.param(["crash"], marks=pytest.mark.full)], ids=["flush", "crash"]
)
def test_a_librarys_function_has_the_handlers_id_in_the_log(build, native, mode, ending):
    names = ["first", "second"]
    build_libraries(native, names)
    told = build(native, "xray/xray_library.c").run("ids", mode, *names, *ending, status=None).told
    assert told == {"own": 1, "first": 1 << 24 | 1, "second": 2 << 24 | 1}
    (log,) = logs(XRAY_LOGS)
    assert Trace(log).counts == dict.fromkeys(told, 1)
    table = luge("account", "--format=csv", log).stdout.splitlines()[1:]
    assert {int(row.split(",")[0]) for row in table} == set(told.values())
    if not ending:
        assert set(map(int, llvm_xray_entries("llvm-xray", log))) == set(told.values())


@pytest.mark.full
def test_libraries_past_xrays_ids_keep_their_names_also_in_a_cut(build, native):
    names = [f"part{number}" for number in range(1, 19)]
    build_libraries(native, names)
    told = build(native, "xray/xray_library.c").run("ids", "xray-fdr", *names).told
    (log,) = logs(XRAY_LOGS)
    logged = set(map(int, llvm_xray_entries("llvm-xray", log)))
    assert logged & set(told.values()) == {told[name] for name in ["own", *names[:15]]}
    luge("convert", log, "-o", "cut.xray")
    assert Trace(log).counts == Trace("cut.xray").counts == dict.fromkeys(told, 1)


@pytest.mark.full
def test_each_process_of_a_shared_log_has_its_own_libraries(build, native):
    build_libraries(native, ["first", "second"])
    trace = build(native, "xray/xray_library.c").trace("forks", how="self", log=XRAY_LOGS)
    assert sorted(map(list, trace.by_pid().values())) == [["first"], ["scope", "second"]]
    assert llvm_xray_entries("llvm-xray", *logs(XRAY_LOGS))[str(1 << 24 | 1)] == 2
