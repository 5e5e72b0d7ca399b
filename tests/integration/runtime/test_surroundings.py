"""Tracing leaves alone what servers do around their calls."""

import os
from pathlib import Path

import pytest
from scenarios import LOG, SOURCES, logs
from support import BUILD, run
from traces import Trace, count_calls

SOURCE = "surroundings.c"
GLIBC = ("libc.", "libdl.", "libpthread.", "ld-linux")


def test_data_below_the_stack_pointer_survives(build, target):
    program = build(target, SOURCE, "-Os", tail_calls=True)
    trace = program.trace("red_zone")
    assert trace.told == program.run("red_zone").told and trace.told["dispatched"] == 3
    assert trace.counts["digits"] == trace.counts["add_two"] == 1


def test_the_library_brings_no_other_into_the_global_scope(build, native):
    needed = run("objdump", "-p", BUILD / "runtime/libluge.so").stdout.split("NEEDED")[1:]
    assert needed and all(line.split()[0].startswith(GLIBC) for line in needed)
    run("gcc", "-shared", "-fPIC", SOURCES / "libraries/own_zlib_plugin.c", "-o", "plugin.so")
    assert build(native, SOURCE).run("plugin", "./plugin.so", how="record").told == {"result": 195}


def test_a_cxx_plugin_of_a_c_host_that_does_not_link_luge(build, native, how):
    flags = ["-O2", "-fPIC", "-fxray-instrument", "-fxray-instruction-threshold=1"]
    run("clang++", *flags, "-c", SOURCES / "libraries/catching_plugin.cc", "-o", "plugin.o")
    run("clang++", "-shared", "plugin.o", "-o", "plugin.so")
    trace = build(native, SOURCE).trace("plugin", "./plugin.so", how=how)
    assert trace.only("thrower").end + 300e6 <= trace.only("run").end
    assert trace.counts["farewell"] == 1


def test_a_runtime_in_another_namespace_stands_down(build, native):
    plugin = build(native, "libraries/own_zlib_plugin.c", "-shared", "-fPIC").path
    trace = build(native, SOURCE).trace("plugin", plugin, "apart")
    assert trace.told == {"result": 195} and "dlmopen" in trace.stderr and not trace.calls


def test_a_vfork_child_that_is_gone_before_its_parent_goes_on(build, native):
    trace = build(native, SOURCE).trace("waits_for_vfork_children")
    assert trace.paths == {"in_child": 3, "work": 60000, "early": 3}


@pytest.mark.parametrize("scenario", ["spawns", "locks_allocator_for_fork"])
def test_children_that_record_nothing_run_and_leave_no_file(build, native, scenario):
    options = "control=1 budget=5 trigger=slow>1s"
    build(native, SOURCE).run(scenario, how="env", options=options, timeout=30)
    assert os.listdir() == [LOG]


def test_a_childs_ring_grows_though_its_file_cannot_be_opened(build, native):
    """In XRay's FDR mode, each process has its own."""
    environment = {
        "XRAY_OPTIONS": "patch_premain=true xray_mode=xray-fdr xray_logfile_base=out/",
        "XRAY_FDR_OPTIONS": "func_duration_threshold_us=0",
    }
    os.mkdir("out")
    build(native, SOURCE).run("child_loses_its_folder", env=environment)
    trace = Trace(*logs("moved/surroundings.*"))
    assert trace.paths == {"early": 1, "work": 100000} and not trace.losses


def test_short_threads_do_not_cost_a_slow_call_its_start(build, native):
    options = "ring=16M trigger=slow>5ms"
    build(native, SOURCE).run("slow_among_short_threads", how="env", options=options)
    assert count_calls("luge.slow-1.xray")[0]["early"] == 20000


def test_a_slow_call_that_was_not_saved_is_not_said_to_be(build, native):
    os.mkdir("out")
    options = f"trigger=work>0 output=out/{LOG}"
    result = build(native, SOURCE).run("slow_and_gone", how="record", options=options)
    assert "0 of 1 slow calls are saved" in result.stderr and "No such file" in result.stderr


def test_messages_stay_out_of_a_file_that_took_descriptor_two(build, native):
    build(native, SOURCE).run("reuses_descriptor_two", how="env")
    assert Path("data.txt").read_text() == ""


@pytest.mark.full
def test_a_container_that_restarts_with_the_same_pid_keeps_its_logs(build, native):
    command = build(native, SOURCE).command("dies", how="env", options="ring=1M")
    # The container's end kills the recorder too, so it lasts until the log is written.
    script = f'"$@"; while [ -e .{LOG}.ring ]; do sleep 0.01; done'
    for _ in range(3):
        run("unshare", "-rpf", "sh", "-c", script, "sh", *command)
    assert logs("luge*") == [Path(LOG), Path(f"{LOG}.crash-1"), Path(f"{LOG}.old")]


def test_clean_ups_after_an_asynchronous_cancellation_are_recorded(build, native):
    result = build(native, SOURCE).run("cancels", how="record")
    assert count_calls(LOG)[0]["clean_up"] == result.told["cleanups"] == 50


def test_a_cancellation_that_is_under_way_lets_own_work_end(build, native):
    build(native, SOURCE).run("cancels_within_own_work", how="env")
    assert Path("saved.xray").exists()
