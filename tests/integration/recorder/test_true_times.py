"""Times are right on any clock, and a saved slow call is as it was."""

import os
import re
import struct
from pathlib import Path

import pytest
from raw_logs import block, buffer, call, luge_log, names, save, segment
from scenarios import LOG, logs
from support import BUILD, luge, run
from traces import Trace


@pytest.mark.parametrize("step", ["near", "far"])
def test_a_counter_that_steps_back(program, how, step):
    symbols = run("nm", BUILD / "runtime/libluge.so").stdout
    place = int(re.search(r"(\w+) b ticks_correction", symbols)[1], 16)
    told = program("times").run("steps_back", place, step, how=how).told
    for trace in Trace(LOG), Trace("snapshot.xray"):
        naps = trace.named("nap")
        assert trace.counts == {"nap": 3, "tiny": 1000}
        assert min(nap.duration for nap in naps) > 19.7e6
        assert naps[-1].end - naps[0].start < told["ns"] * 1.01


@pytest.mark.full
@pytest.mark.parametrize(
    "current, available, is_trusted",
    [
        ("hpet", "hpet acpi_pm", False),
        ("kvm-clock", "kvm-clock acpi_pm", False),
        ("kvm-clock", "kvm-clock tsc", True),
    ],
)
def test_a_counter_that_the_kernel_distrusts_is_not_used(
    program, how, current, available, is_trusted
):
    os.mkdir("source")
    Path("source/current_clocksource").write_text(f"{current}\n")
    Path("source/available_clocksource").write_text(f"{available} \n")
    script = 'mount --bind source /sys/devices/system/clocksource/clocksource0 && "$@"'
    result = run(
        "unshare", "-rm", "sh", "-c", script, "sh", *program("times").command("naps", how=how)
    )
    (rate,) = struct.unpack_from("<Q", Path(LOG).read_bytes(), 8)
    assert (rate != 10**9) == is_trusted or os.uname().machine != "x86_64"
    assert 19.9e6 < Trace(LOG).only("nap").duration < int(result.stdout.split("=")[1]) * 1.001


def test_the_wall_clock_follows_the_anchors():
    second, hour = 10**9, 3600 * 10**9
    anchors = [
        block(b"ANCH", struct.pack("<3Q", 11 * second, 2 * hour, 0)),
        block(b"ANCH", struct.pack("<3Q", 21 * second, 3 * hour, 0)),
    ]
    calls = segment(12 * second, call(1)) + segment(23 * second, call(2))
    log = save(luge_log(*anchors, names(["early", "late"]), buffer(calls, None), epoch_ns=hour))
    replay = luge("replay", "--wall-clock", log, env={"TZ": "UTC"}).stdout
    assert re.search(r"02:00:01.*early\n.*03:00:02.*late", replay)
    late = luge("replay", "--from", "03:00:01", log, env={"TZ": "UTC"}).stdout
    assert "late" in late and "early" not in late


def test_a_slow_call_that_outgrows_the_ring_keeps_its_length_and_children(program, how):
    options = "ring=1M trigger=request>30ms"
    trace = program("times").trace("outgrows_the_ring", how=how, options=options, log="*slow*")
    paths = {path.split("request", 1)[1]: n for path, n in trace.paths.items() if "request" in path}
    paths = {path: n for path, n in paths.items() if not path.endswith("tiny")}
    assert paths == {"": 1, "/culprit": 1, "/culprit/nap": 2, "/flood": 2}
    request, culprit = trace.only("request"), trace.only("culprit")
    assert request.label == "request" and request.parent.name == "serve"
    assert request.duration > culprit.duration > 40e6 and "overwritten" in trace.warnings


def test_a_whole_capture_has_no_warning_and_open_calls_span_it(program):
    def one_cpu():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    options = "trigger=slow>2ms trigger-files=20"
    program("times").run("slow_among_busy_threads", how="env", options=options, preexec_fn=one_cpu)
    traces = [Trace(log, "--skip", "tiny") for log in logs("luge.slow-*")]
    whole = [trace for trace in traces if not trace.warnings]
    assert len(traces) == 20 and len(whole) >= 15
    for trace in whole:
        slow, others = trace.only("slow"), trace.named("keep_busy")
        assert len(others) == 3
        assert all(c.start < slow.start + 1000 and c.end > slow.end - 1000 for c in others)


def test_a_trigger_on_an_inlined_function_is_named(program, how):
    options = "control=1 trigger=inlined>1ms trigger=tiny>1h trigger=ti*>2h"
    with program("times").started("calls_an_inlined_function", how=how, options=options) as process:
        process.stdout.readline()
        status = luge("status", process.pid).stdout
        _, closing = process.communicate("\n")
    for text in status, closing:
        assert "'inlined' was never called" in text and "other trigger" not in text
