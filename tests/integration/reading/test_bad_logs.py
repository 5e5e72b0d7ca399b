"""Logs that are cut, damaged or no logs at all."""

import random
import re
import struct
from pathlib import Path

import pytest
from made_logs import block
from raw_logs import (
    EXIT,
    basic_record,
    buffer,
    call,
    enter,
    header,
    leave,
    llvm_log,
    luge_log,
    names,
    save,
    segment,
)
from reading import Converted, converted
from scenarios import without_a_recorder
from support import LUGE, ROOT, luge, run

CALLS = 40
RECORDS = call(1) * CALLS


def in_buffers(version=5):
    return llvm_log(
        *(buffer(RECORDS, 10_000 * i, version=version) for i in range(1, 4)), version=version
    )


def in_segments():
    segments = b"".join(segment(10_000 * i, RECORDS) for i in range(1, 4))
    return luge_log(names(["#1"]), buffer(segments, ticks=None))


def in_basic_mode():
    return header(3, 0) + b"".join(basic_record(1, 10 * i, i % 2) for i in range(6 * CALLS))


LOGS = {f"fdr-{v}": in_buffers(v) for v in range(1, 6)} | {
    "luge": in_segments(),
    "basic": in_basic_mode(),
}


def whole_calls(trace):
    return [call for call, flags in zip(trace.calls, trace.arguments, strict=True) if not flags]


@pytest.mark.parametrize("kind", LOGS)
def test_a_cut_log_gives_every_call_before_the_cut(kind):
    log = LOGS[kind]
    everything = converted(log).calls
    assert len(everything) == 3 * CALLS
    for size in random.Random(0).sample(range(33, len(log), 2), 40):
        trace = converted(log[:size])
        exits = (size - 32) // 64 if kind == "basic" else log[:size].count(leave(1))
        assert whole_calls(trace) == everything[:exits]
        after_summary = kind == "luge" and size == len(log) - 16
        assert after_summary or (trace.other["cut_short"] and "cut short" in trace.said), size
        assert trace.other["damaged_bytes"] == 0


@pytest.mark.parametrize("kind", [kind for kind in LOGS if kind != "basic"])
@pytest.mark.parametrize("filler", [b"\xff", b"\0", b"\x0f"])
@pytest.mark.parametrize("place", [-60, -20, 200])
def test_a_damaged_buffer_is_reported_and_the_rest_is_read(kind, filler, place):
    log = LOGS[kind]
    second = log.index(RECORDS, log.index(RECORDS) + len(RECORDS))
    at = second + (place if place > 0 or kind != "luge" else -32)
    at = max(at, second - 48) if kind == "fdr-1" else at
    trace = converted(log[:at] + filler * 40 + log[at + 40 :])
    everything = converted(log).calls
    calls = whole_calls(trace)
    assert calls[: CALLS - 4] == everything[: CALLS - 4] and calls[-CALLS:] == everything[-CALLS:]
    assert set(calls) < set(everything)
    offset, size = map(int, re.search(r"damaged.* at offset (\d+) \((\d+)", trace.said).groups())
    assert offset <= at + 40 and at < offset + size
    assert trace.other["damaged_bytes"] >= size


def test_damage_is_reported_with_its_buffer():
    first = buffer(RECORDS)
    trace = converted(llvm_log(first, buffer(RECORDS + b"\xff" * 16 + RECORDS, 10_000)))
    assert f"the buffer at offset {32 + len(first)} is damaged" in trace.said


def test_damaged_records_of_basic_mode_are_passed_over():
    log = LOGS["basic"]
    trace = converted(log[:96] + b"\xff" * 64 + log[160:])
    assert len(trace.calls) == 3 * CALLS - 1 and "offset 96 (64 bytes)" in trace.said


@pytest.mark.parametrize("extents", [100, 900, 2**63])
def test_wrong_extents_cost_no_other_buffer(extents):
    log = in_buffers()
    trace = converted(log[:33] + struct.pack("<Q", extents) + log[41:])
    starts = [start - trace.calls[-1][1] for _, start, _ in trace.calls[-2 * CALLS :]]
    assert starts == [10_000 * i + 20 * (n + 1 - CALLS) for i in (-1, 0) for n in range(CALLS)]


def test_a_block_of_unknown_type_is_skipped_in_silence():
    trace = converted(luge_log(block(b"NEWS", b"\x0f\x0e later"), names(["f"]), buffer(call(1))))
    assert trace.names == ["f"] and trace.said == ""


@pytest.mark.parametrize(
    "bad, words",
    [
        (block(b"LOAD", bytes(15)), "too short"),
        (block(b"LOAD", bytes(17)), "too long"),
        (block(b"NAME", struct.pack("<QIII", 9, 5, 0, 0)), "too short"),
        (block(b"NAME", struct.pack("<QIII", 9, 0, 0, 0) + b"more"), "too long"),
        (block(b"CLCK", bytes(24)), "duplicate"),
        (block(b"WARN", b"text").replace(b"00000004", b"00000003"), "length is wrong"),
        (block(b"WARN", b"text").replace(b"00000004", b"00000009"), "length is wrong"),
        (block(b"WARN", b"text").replace(b"00000004", b"ffffffff"), "length is wrong"),
        (block(b"WARN", b"text").replace(b"text", b"te\x0ex"), "damaged block"),
    ],
)
def test_a_bad_block_is_reported_and_the_rest_is_read(bad, words):
    log = luge_log(bad, names(["f"]), buffer(call(1)))
    trace = converted(log)
    assert trace.names == ["f"]
    assert words in trace.said and f"offset {log.rindex(bad)} ({len(bad)} bytes)" in trace.said
    luge("fdr-dump", "--verify", "log.xray", status=1)


def test_an_exit_without_an_entry_inside_a_call_is_counted():
    trace = converted(llvm_log(buffer(enter(1) + leave(2) + leave(1))))
    assert trace.names == ["#1"] and trace.other["unmatched_exits"] == 1


def test_a_clock_that_runs_backwards_gives_no_negative_length():
    trace = converted(header(3, 0) + basic_record(1, 500) + basic_record(1, 400, EXIT))
    assert trace.calls == [("#1", 0, 1)]


@pytest.mark.parametrize(
    "content, words",
    [
        (b"", "it is empty"),
        (b"some notes\n", "not an XRay log"),
        (bytes(100), "not an XRay log"),
        (b'{"traceEvents": []}', "it is JSON"),
        (b"\x1f\x8b\x08", "zcat"),
        (b"\x7fELF\x02", "luge record"),
        (header()[:20], "inside its header"),
        (header(6), "version is unknown"),
        (header(4, 0), "version is unknown"),
        (luge_log().replace(b"LUGE\x01", b"LUGE\x03"), "later version"),
        (b"LUGERING" + bytes(100), "ring that is damaged"),
        (b"header: {version: 1}\n", "line 1: missing key type"),
        (b"records:\n - {kind: jump, tsc: 1}\n", "line 2: unknown kind jump"),
    ],
)
def test_what_is_no_log_gets_its_cause(content, words):
    result = luge("convert", save(content), status=1)
    assert "cannot read log.xray" in result.stderr and words in result.stderr
    assert result.stdout == ""


def test_among_several_logs_a_blank_file_is_passed_over():
    empty, zeros = save(b"", "empty.xray"), save(bytes(8) + b"\1" * 99, "zeros.xray")
    trace = Converted(empty, save(in_segments()), zeros)
    assert len(trace.calls) == 3 * CALLS
    assert "empty.xray: passed over" in trace.said and "zeros.xray: passed over" in trace.said
    assert "it is empty" in luge("convert", zeros, empty, status=1).stderr


def test_a_missing_log_or_a_folder_gets_its_cause():
    assert "luge record -- COMMAND" in luge("convert", status=1).stderr
    assert "Is a directory" in luge("convert", ".", status=1).stderr


def test_yaml_as_people_save_it():
    text = luge("convert", "-f", "yaml", save(in_buffers())).stdout
    expected = Converted("log.xray").calls
    for variant in [
        text.replace("\n", "\r\n"),
        "\ufeff" + text,
        "# mine\n\n" + text.replace("}\n", "}  \n\n"),
    ]:
        Path("saved.yaml").write_text(variant, newline="")
        assert Converted("saved.yaml").calls == expected


def test_a_ring_is_read_as_it_is_and_raw_makes_a_log_of_it(native):
    Path("dies.c").write_text("#include <signal.h>\nint main(void) { raise(SIGKILL); return 0; }\n")
    program = native.build(Path("dies.c").resolve())
    run(*without_a_recorder(), "LUGE_OPTIONS=ring=1M", program, status=-9)
    assert Path("luge.xray").read_bytes().startswith(b"LUGELINK")
    assert Path(".luge.xray.ring").read_bytes().startswith(b"LUGERING")
    assert Converted(".luge.xray.ring").names == ["main"]
    assert Converted().names == ["main"]
    piped = run("sh", "-c", f"cat luge.xray | {LUGE} convert - -f raw -o saved.xray")
    assert "recovered" in piped.stderr and Converted("saved.xray").names == ["main"]
    assert "function-enter" in run("llvm-xray", "convert", "-f", "yaml", "saved.xray").stdout


@pytest.mark.full
@pytest.mark.parametrize("reader", ["log", "map", "plan", "pool", "options"])
def test_fuzzing_finds_nothing(reader):
    result = run(ROOT / "tests/fuzz/run", reader, 4, "-seed=1", timeout=600)
    assert re.search(r"Done \d{3,} runs", result.stderr)
