"""Logs of each of Luge's formats stay readable, and from format 2 damage is noticed."""

import random
import struct

import pytest
from raw_logs import save
from reading import Converted, converted
from support import ROOT, luge, run

KEPT = [ROOT / f"tests/logs/format-{number}.xray" for number in (1, 2)]
CHECKED = KEPT[1].read_bytes()


def flipped(content, at, bit=0):
    return content[:at] + bytes([content[at] ^ 1 << bit]) + content[at + 1 :]


@pytest.mark.parametrize("number, log", enumerate(KEPT, 1))
def test_a_kept_log_reads_whole(number, log, llvm_xray):
    assert log.read_bytes()[24:32] == b"LUGE" + struct.pack("<I", number)
    trace = Converted(log)
    assert trace.said == ""
    assert trace.counts == {"main": 1, "work": 2, "request": 2, "step": 20}
    assert [e["args"] for e in trace.events("i")] == [{"detail": "twice"}] * 2
    assert [e["args"] for e in trace.events("C")] == [{"value": 10}] * 2
    luge("fdr-dump", "--verify", log)
    assert run(llvm_xray, "convert", "-f", "yaml", log).stdout.count("function-enter") == 25


@pytest.mark.parametrize(
    "command",
    ["convert", "convert -f yaml", "report", "why", "replay", "flame", "account", "stack", "graph"],
)
def test_every_command_notices_a_changed_time(command):
    step = CHECKED.rindex(b"twice") - 40
    assert "is damaged" in luge(*command.split(), save(flipped(CHECKED, step))).stderr


def test_verify_fails_on_a_flipped_bit():
    chance = random.Random(0)
    for at in chance.sample(range(len(CHECKED)), 40):
        save(flipped(CHECKED, at, chance.randrange(8)))
        assert luge("fdr-dump", "--verify", "log.xray", status=1).stderr


def test_damage_costs_only_its_own_segment():
    trace = converted(flipped(CHECKED, CHECKED.rindex(b"twice")))
    assert trace.counts["step"] == 10 and trace.other["damaged_bytes"] > 0


@pytest.mark.parametrize("at, doubts_times", [(4, False), (9, True), (25, False), (28, False)])
def test_a_damaged_header_costs_no_calls(at, doubts_times):
    trace = converted(flipped(CHECKED, at))
    assert len(trace.calls) == 25 and "damaged header" in trace.said
    assert ("times may be wrong" in trace.said) == doubts_times


def test_a_missing_block_is_noticed():
    start = CHECKED.index(b"LUGETHRD")
    trace = converted(CHECKED[:start] + CHECKED[CHECKED.index(b"END\n", start) + 4 :])
    assert len(trace.calls) == 25 and "missing" in trace.said
