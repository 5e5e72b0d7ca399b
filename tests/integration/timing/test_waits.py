"""The runtime tells running from waiting, as the kernel's own accounting does."""

import json

import pytest
from scenarios import LOG
from support import luge
from traces import Trace, llvm_xray_entries

SOURCE = "../timing/waits.c"
MS = 1_000_000


def rows():
    table = json.loads(luge("report", "-f", "json", LOG).stdout)["rows"]
    return {row["function"]: row for row in table}


def waited(row):
    return row["blocked_ns"] + row["preempted_ns"]


def near(cpu_ns):
    return pytest.approx(cpu_ns, rel=0.05, abs=2 * MS)


@pytest.mark.parametrize("options", ["", "fast=1", "min-duration=10us"])
def test_each_kind_of_time_is_told(build, real_kernel, options):
    told = build(real_kernel, SOURCE).run("kinds", how="record", options=options).told
    found = rows()
    for name in "sleeps", "spins", "mixes":
        assert found[name]["cpu_ns"] == near(told[name])
        assert found[name]["cpu_ns"] + waited(found[name]) == found[name]["total_ns"]
    assert found["sleeps"]["blocked_ns"] > 20 * MS
    assert found["touches"]["faults"] > 3900


def test_the_faults_of_writing_the_log_are_not_the_programs(build, native):
    build(native, SOURCE).run("kinds", how="env")
    assert rows()["calls_much"]["faults"] < 500  # It fills 2,000 fresh pages.


def test_a_thread_beside_hogs_is_preempted(build, native):
    told = build(native, SOURCE).run("shares_a_cpu", how="record").told
    spins = rows()["spins"]
    assert spins["cpu_ns"] == near(told["spins"])
    assert spins["preempted_ns"] > max(spins["blocked_ns"], 20 * MS)


def test_a_wait_is_noted_though_the_thread_lost_its_chunk(build, native):
    build(native, SOURCE).run("sleeps_in_a_crowd", how="env", options="ring=2M")
    row = rows()["waits_for_main"]
    assert row["calls"] == 300 and row["cpu_ns"] < row["total_ns"] / 50


def test_a_parked_fiber_waits(build, native):
    build(native, SOURCE).run("parks", how="record")
    found = rows()
    assert found["in_fiber"]["blocked_ns"] >= found["spins"]["total_ns"]
    assert found["in_fiber"]["cpu_ns"] == pytest.approx(10 * MS, abs=5 * MS)


def test_a_thread_that_exits_was_not_blocked_until_then(build, native, how):
    build(native, SOURCE).run("exits_while_running", how=how)
    assert rows()["spins_and_exits"]["cpu_ns"] > 38 * MS


@pytest.mark.parametrize("tail_calls", [False, True])
def test_waits_keep_no_call_that_is_too_short(build, native, tail_calls):
    program = build(native, SOURCE, tail_calls=tail_calls)
    trace = program.trace("naps", options="min-duration=250ms")
    assert all(call.duration >= 250 * MS for call in trace.calls)
    row = rows()["naps_often"]
    assert waited(row) > 0.7 * row["total_ns"]


def test_waits_can_be_left_out(build, native):
    trace = build(native, SOURCE).trace("naps", options="waits=0")
    assert not trace.waits and rows()["nap"]["cpu_ns"] is None


def test_a_filter_that_would_kill_for_measuring_is_heeded(build, native):
    trace = build(native, SOURCE).trace("sets_a_filter")
    assert trace.paths == {"nap": 2} and "seccomp" in trace.warnings
    assert rows()["nap"]["cpu_ns"] is None


def test_llvm_xray_reads_a_log_with_waits(build, native, llvm_xray):
    program = build(native, SOURCE)
    program.run("naps", how="record")
    assert len(Trace(LOG).waits) >= 150
    entries = llvm_xray_entries(llvm_xray, LOG, "-y", "-m", program.path)
    assert entries == {"naps_often": 1, "nap": 150, "moves": 1}
