"""llvm-xray's commands, beside the real ones."""

import re
from pathlib import Path

import pytest
from made_logs import metadata
from raw_logs import (
    ENTER_ARG,
    EXIT,
    argument,
    basic_argument,
    basic_record,
    buffer,
    call,
    enter,
    event,
    header,
    leave,
    llvm_log,
    save,
)
from reading import Converted
from support import FULL, PROGRAMS, luge, run

LLVM_XRAYS = ["llvm-xray-14", "llvm-xray-19", "llvm-xray-22"] if FULL else ["llvm-xray"]
CLANG = "clang++-22" if FULL else "clang++"
MODES = {
    "fdr": ["xray-fdr", "func_duration_threshold_us=0:buffer_size=65536"],
    "basic": ["xray-basic", "func_duration_threshold_us=0"],
}

EXACT = [
    "account -m APP",
    "account --instr_map=APP -format=csv -sort=sum -sortorder=dsc -top=3",
    "account -k -d -f csv -s max",
    "account -recursive-calls-only -f=csv -instr_map APP",
    "stack -m APP",
    "stack -per-thread-stacks",
    "stack -aggregate-threads -keep-going",
    "stack -all-stacks -stack-format=flame -aggregation-type=count -m APP",
    "convert -f=yaml",
    "convert -output-format yaml -symbolize -sort=false -m APP",
]
IN_ANY_ORDER = [
    "graph",
    "graph -m APP -e sum -v count -c med -b max",
    "graph -edge-label=99p -vertex-label=med -color-edges=count -color-vertices=90p",
]


@pytest.fixture(params=LLVM_XRAYS)
def llvm_xray(request):
    return request.param


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A program with LLVM's runtime, and its logs from that runtime and from Luge's."""
    folder = tmp_path_factory.mktemp("llvm")
    flags = ["-O2", "-g", "-fxray-instrument", "-fxray-instruction-threshold=1"]
    run(CLANG, *flags, PROGRAMS / "llvm_logged.cc", "-o", folder / "app")
    for mode, arguments in MODES.items():
        run(folder / "app", *arguments, env={"XRAY_OPTIONS": f"xray_logfile_base={folder}/{mode}."})
        next(folder.glob(f"{mode}.*")).rename(folder / mode)
    luge("record", "-o", folder / "luge", "--", folder / "app")
    return folder


def both(llvm_xray, *arguments):
    return luge(*arguments).stdout, run(llvm_xray, *arguments).stdout


def without_nodes(dot):
    return sorted(re.sub(r"^F\d+ (-> F\d+ )?", "", line) for line in dot.splitlines())


@pytest.mark.parametrize("writer", ["fdr", "basic", "luge"])
def test_reports_are_those_of_llvm_xray(llvm_xray, recorded, writer):
    for command in EXACT + IN_ANY_ORDER:
        # Luge's logs have names, which llvm-xray gets only from the program.
        named = command if "APP" in command or writer != "luge" else command + " -m APP"
        ours, theirs = both(
            llvm_xray, *named.replace("APP", str(recorded / "app")).split(), recorded / writer
        )
        arrange = sorted if command in IN_ANY_ORDER else list
        assert arrange(ours.splitlines()) == arrange(theirs.splitlines()), command


@pytest.mark.parametrize("writer", ["fdr", "luge"])
@pytest.mark.parametrize("flags", [[], ["-verify"]])
def test_fdr_dump(llvm_xray, recorded, writer, flags):
    ours, theirs = both(llvm_xray, "fdr-dump", *flags, recorded / writer)
    assert ours.splitlines() == theirs.splitlines()


@pytest.mark.parametrize("flags", [[], ["-s"], ["--symbolize", "--no-demangle"]])
def test_extract(llvm_xray, recorded, flags):
    ours, theirs = both(llvm_xray, "extract", *flags, recorded / "app")
    assert ours == theirs
    Path("map.yaml").write_text(theirs)
    assert luge("extract", *flags, "map.yaml").stdout == theirs


def test_graph_diff(llvm_xray):
    before = save(llvm_log(buffer(call(1, call(2), call(3, call(2), call(2)), call(4)))), "before")
    after = save(llvm_log(buffer(call(1, *[call(2)] * 4, call(3, call(2)), call(5)))), "after")
    for flags in [
        "",
        "-e sum -c sum -v count -b sum",
        "-edge-label=med -vertex-color=max -t 1 -k1 -d2",
    ]:
        ours, theirs = both(llvm_xray, "graph-diff", before, after, *flags.split())
        assert without_nodes(ours) == without_nodes(theirs)


@pytest.mark.parametrize("version", range(1, 6))
def test_every_version_of_fdr(llvm_xray, version):
    custom = event(b"note") if version == 5 else metadata("iQ", 0x0B, 4, 1025) + b"note"
    records = (
        enter(1, kind=ENTER_ARG)
        + argument(5)
        + argument(6)
        + enter(2)
        + custom
        + leave(2)
        + leave(1)
    )
    log = save(llvm_log(buffer(records, version=version), version=version))
    for command in ["convert -f yaml", "account -f csv", "fdr-dump"]:
        ours, theirs = both(llvm_xray, *command.split(), log)
        # Version 2 has no pid, and llvm-xray gives the tid in its place.
        assert ours == (theirs.replace(" process: 7,", "") if version == 2 else theirs)


@pytest.mark.parametrize("version", range(1, 4))
def test_every_version_of_basic_mode(llvm_xray, version):
    records = (
        basic_record(1, 5, ENTER_ARG, cpu=3) + basic_argument(1, 42) + basic_record(1, 2**40, EXIT)
    )
    log = save(header(version, 0) + records)
    ours, theirs = both(llvm_xray, "convert", "-f", "yaml", log)
    assert ours == theirs
    assert luge("convert", "-f", "raw", log, text=False).stdout == Path(log).read_bytes()


def test_threads_merge_by_time_in_yaml_and_raw(llvm_xray):
    threads = [buffer(call(tid, call(9)) * 700, 1000 + tid, tid=tid) for tid in (1, 2, 3)]
    log = save(llvm_log(*threads))
    ours, theirs = both(llvm_xray, "convert", "-f", "yaml", log)
    assert ours.splitlines() == theirs.splitlines()
    luge("convert", "-f", "raw", log, "-o", "raw")
    again = run(llvm_xray, "convert", "-f", "yaml", "raw").stdout
    assert again.splitlines()[7:] == theirs.splitlines()[7:]
    Path("trace.yaml").write_text(ours)
    assert Converted("trace.yaml").calls == Converted(log, "-f", "trace_event").calls


def test_percentiles_are_exact_among_many_distinct_durations():
    durations = [i * 7919 % 700_001 + 1 for i in range(700_001)]
    log = save(llvm_log(buffer(b"".join(enter(1) + leave(1, d) for d in durations)), frequency=1))
    row = luge("account", log).stdout.splitlines()[2]
    assert [float(x) for x in re.findall(r"[\d.]+", row)[1:7]] == [
        700_001,
        1,
        350_001,
        630_001,
        693_001,
        700_001,
    ]


def test_account_sorts_by_name():
    log = save(llvm_log(buffer(call(2) + call(10) + call(3))))
    rows = luge("account", log, "-s", "func", "-r", "dsc").stdout.splitlines()[2:]
    assert [row.split()[-1] for row in rows] == ["#3", "#2", "#10"]


def test_folded_stacks_give_self_time():
    log = save(llvm_log(buffer(enter(1) + enter(2, 1) + leave(2, 50_000) + leave(1, 2))))
    folded = luge("stack", log, "-all", "-stack-format=flame").stdout
    assert folded == "thread_7;#1; 3\nthread_7;#1;#2; 50000\n"


def test_account_needs_no_flag_for_threads_wraps_or_lost_exits():
    wrapped = leave(5) + call(1) + call(2, enter(3)) + enter(4)
    log = save(llvm_log(*(buffer(wrapped, 9000 - 100 * tid, tid=tid) for tid in range(1, 30))))
    result = luge("account", "-f", "csv", log)
    assert [line.split(",")[:2] for line in result.stdout.splitlines()[1:]] == [
        [f"{i}", "29"] for i in (1, 2, 3)
    ]
    assert "58 calls are not counted" in result.stderr


def test_without_a_frequency_account_prints_ticks():
    result = luge("account", save(llvm_log(buffer(enter(7) + leave(7, 250)), frequency=0)))
    assert "250.000000" in result.stdout and "times are in ticks" in result.stderr


@pytest.mark.parametrize("flags", [[], ["-ffunction-sections"]])
def test_extract_lists_an_object_file_as_it_does_the_program(target, flags):
    def sleds(path):
        rows = re.findall(
            r"address: (\w+), function: (\w+), kind: ([\w-]+), .*name: (\w+)",
            luge("extract", "-s", path).stdout,
        )
        return sorted((name, int(at, 16) - int(start, 16), kind) for at, start, kind, name in rows)

    source = PROGRAMS / "last_words.c"
    listed = sleds(target.build(source, "-c", *flags, output="app.o"))
    assert {name for name, _, _ in listed} == {"step", "give_up", "main"}
    assert listed == sleds(target.build(source, *flags))
