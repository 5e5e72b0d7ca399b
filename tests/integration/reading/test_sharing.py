"""Smaller logs, luge info, and times on the wall clock."""

import gzip
import json
import platform
import re
from pathlib import Path
from random import Random

import pytest
from made_logs import Call, block, make_log, random_calls
from raw_logs import (
    MARK,
    buffer,
    call,
    enter,
    event,
    leave,
    llvm_log,
    log_with_everything,
    luge_log,
    names,
    process,
    save,
    thread,
)
from reading import Converted, converted
from scenarios import without_a_recorder
from support import ROOT, luge, run

UTC = {"TZ": "UTC0"}
BERLIN = {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}
CUTS = [
    "",
    "--from 300ms --to 6s",
    "--only a --only b",
    "--skip a --depth 3",
    "--drop b",
    "--under c --drop a --from 2s",
    "--min-duration 10ms --thread 102",
]


def on_the_wall_clock(*arguments):
    return luge("replay", "--wall-clock", *arguments, text=False).stdout


@pytest.mark.parametrize("seed, cut", list(enumerate(CUTS * 2)))
def test_a_cut_log_holds_what_the_cut_keeps(seed, cut):
    random, end = Random(seed), 10**10
    threads = [[Call("top", 0, end, random_calls(random, "abcd", 0, end, 7))] for _ in range(3)]
    make_log("luge.xray", *threads, events_per_buffer=random.choice([3, 1000]))
    luge("convert", *cut.split(), "-o", "cut.xray")
    assert on_the_wall_clock("cut.xray") == on_the_wall_clock(*cut.split())
    hides_callees = bool(re.search("only|skip|drop|min", cut))
    assert ("callers' own" in luge("fdr-dump", "--verify", "cut.xray").stderr) == hides_callees


def test_a_log_keeps_everything_when_it_is_written_again():
    save(log_with_everything())
    luge("convert", "log.xray", "-o", "again.xray")
    before, after = (
        json.loads(luge("convert", log).stdout.replace(log, "LOG"))
        for log in ["log.xray", "again.xray"]
    )
    for trace in before, after:
        trace["otherData"]["warnings"].sort()
    assert after == before


def test_a_cut_without_the_slow_call_has_no_trigger():
    luge("convert", save(log_with_everything()), "--skip", "main", "-o", "cut.xray")
    assert Converted("cut.xray").other["triggers"] == []


def test_a_long_thread_and_merged_logs_stay_readable_to_llvm_xray(llvm_xray):
    calls = [Call("f", 10 * i, 10 * i + 5) for i in range(100_000)]
    make_log("a.xray", [Call("main", 0, 10**6, calls)], [Call("late", 500, 900)])
    save(luge_log(names(["g"], path=b"/other"), buffer(call(1))), "b.xray")
    luge("convert", "a.xray", "b.xray", "--to", "900us", "-o", "cut.xray")
    assert on_the_wall_clock("cut.xray") == on_the_wall_clock("a.xray", "b.xray", "--to", "900us")
    table = run(llvm_xray, "account", "-f", "csv", "cut.xray").stdout.splitlines()[1:]
    assert [row.split(",")[1] for row in table] == ["1", "90000", "1", "1"]


def test_a_cut_of_llvms_log_takes_its_names_along(native):
    program = native.build(ROOT / "tests/logs/sample.c")
    save(llvm_log(buffer(call(3, call(1), call(900)))))
    expected = Converted("log.xray", "-m", program).names
    luge("convert", "log.xray", "-m", program, "-o", "cut.xray.gz")
    program.unlink()
    trace = converted(gzip.decompress(Path("cut.xray.gz").read_bytes()))
    assert trace.names == expected and {"main", "#900"} < set(expected)
    assert "the date is a guess" in trace.said


def test_a_cut_remembers_damage():
    log = luge_log(names(["f"]), buffer(call(1) * 50))
    luge("convert", save(log[:-200]), "-o", "cut.xray")
    assert "cut short" in Converted("cut.xray").said


def test_drop_takes_callees_and_marks_along():
    inner = call(2, call(3), event(b"hidden\0", MARK))
    log = luge_log(
        names(["main", "log", "f"]), buffer(call(1, inner, call(3), event(b"seen\0", MARK)))
    )
    trace = converted(log, "--drop", "log")
    assert trace.names == ["main", "f"]
    assert [mark["name"] for mark in trace.events("i")] == ["seen"]
    assert converted(log, "--drop", "log", "--under", "f").names == ["f"]


def test_drop_reaches_across_a_long_call():
    log = luge_log(names(["main", "log", "f"]), buffer(call(1, call(2, call(3) * 20_000), call(3))))
    assert converted(log, "--drop", "log").names == ["main", "f"]


@pytest.fixture
def seconds():
    """A call in each second from 2023-11-14T22:13:20Z."""
    make_log("luge.xray", [Call(f"s{i}", i * 10**9, i * 10**9 + 10**8) for i in range(10)])


def test_replay_shows_the_local_time(seconds):
    assert luge("replay", "--wall-clock", "--to", "1.5s", env=BERLIN).stdout.splitlines()[1:] == [
        "              start, UTC+0100    time  function",
        "2023-11-14T23:13:20.000000000   100ms  s0",
        "2023-11-14T23:13:21.000000000   100ms  s1",
    ]


@pytest.mark.parametrize(
    "time",
    [
        "2023-11-14T23:13:23.05",
        "2023-11-14 23:13:23,050",
        "2023-11-14T22:13:23.050000000Z",
        "2023-11-14 22:13:23.05 UTC",
        "2023-11-15T03:43:23.05+05:30",
        "2023/11/14 23:13:23.05",
        "14 Nov 2023 23:13:23.050",
        "14/Nov/2023:14:13:23.05 -0800",
        "Nov 14 23:13:23.05",
        "23:13:23.05",
        "00:13:23.05+02",
        "@1700000003.05",
    ],
)
def test_a_window_takes_times_as_servers_write_them(seconds, time):
    lines = luge("replay", "--from", time, "--to", "23:13:24.5", env=BERLIN).stdout.splitlines()
    assert [line.split()[:3] for line in lines[2:]] == [
        ["3.050000000s", "50.0ms", "s3"],
        ["4.000000000s", "100ms", "s4"],
    ]


def test_an_hour_that_summer_time_repeats_is_the_one_in_the_trace():
    for start in [1698539400, 1698543000]:
        save(luge_log(names(["f"]), buffer(enter(1) + leave(1, 10**9)), epoch_ns=start * 10**9))
        shown = luge("replay", "log.xray", "--from", "2023-10-29 02:30:00.5", env=BERLIN).stdout
        assert "500ms  f [began earlier]" in shown


def test_a_wrong_wall_clock_time_gets_its_cause(seconds):
    outside = luge("report", "--from", "23:00:00", env=UTC, status=1)
    assert "from 2023-11-14T22:13:20.000000000+0000" in outside.stderr
    for text in ["25:00:00", "12:00", "2023-11-14", "22:13:21 tomorrow", "5", "@", ""]:
        assert "wall-clock time" in luge("report", "--to", text, status=2).stderr
    assert "no wall clock" in luge("replay", "--wall-clock", save(llvm_log(buffer(call(1))))).stderr


def test_info():
    log = luge_log(
        block(b"RUN ", b"web\x1b1\0./app\0--name\0it's me\0\0"),
        block(b"OPTS", bytes(8) + b"ring=1M"),
        process() + process(2, 8, b"unseen") + thread(2, b"worker"),
        names(["main", "f", "unused"], build_id=b"\xab\x0f"),
        buffer(call(1)) + buffer(call(2) * 1200, tid=9, serial=2),
        losses=(0, 0, 5, 0),
    )
    result = luge("info", save(log), env=UTC)
    assert result.stderr == ""
    assert result.stdout.splitlines() == [
        "log       log.xray",
        "format    Luge 1, without checksums",
        "command   ./app --name 'it'\\''s me' ''",
        "host      web\\x1b1",
        "options   ring=1M",
        "date      2023-11-14T22:13:20.000000010+0000",
        "length    24.0us",
        "calls     1,201 of 2 functions",
        "modules   /app: 3 functions, build id ab0f",
        "threads   2 in 1 process",
        "          thread 9 worker, process 7 app: 1,200 calls",
        "          thread 7, process 7 app: 1 call",
        "losses    5 older calls were overwritten in the ring; a larger ring keeps more",
    ]
    luge("convert", "log.xray", "-o", "cut.xray")
    assert (
        luge("info", "cut.xray", env=UTC).stdout.splitlines()[2:] == result.stdout.splitlines()[2:]
    )


def test_info_goes_on_after_a_file_that_is_no_log():
    many = llvm_log(*(buffer(call(1), tid=tid) for tid in range(1, 31)))
    result = luge("info", save(b"notes\n", "notes"), save(many), status=1)
    assert "cannot read notes" in result.stderr and "XRay FDR mode, version 5" in result.stdout
    assert result.stdout.count(": 1 call\n") == 20
    assert luge("info", "--all", "log.xray").stdout.count(": 1 call\n") == 30


@pytest.mark.parametrize("how", ["record", "env", "alone"])
def test_info_has_the_command_and_host_however_it_was_recorded(native, how):
    native.build(ROOT / "tests/logs/sample.c")
    command = ["./sample", "two words", "x" * 5000]
    if how == "record":
        native.record(*command)
    else:
        lone = without_a_recorder() if how == "alone" else []
        run("env", *lone[1:], "LUGE_OPTIONS=ring=1M", *command)
    lines = dict(re.findall(r"^(\w+) +(.*)", luge("info").stdout, re.M))
    assert re.fullmatch(r"\./sample 'two words' x{4000,4096}\.\.\.", lines["command"])
    assert (lines["host"], lines["calls"]) == (platform.node(), "25 of 4 functions")


def test_info_says_that_the_program_died(native):
    native.record(native.build("last_words.c"), status=None)
    assert "until the program died" in luge("info").stdout
