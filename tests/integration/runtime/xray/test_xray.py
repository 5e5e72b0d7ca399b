"""Programs and environments written for LLVM's XRay runtime."""

import os
import re
from pathlib import Path

import pytest
from scenarios import LOG, NO_TAIL_CALLS, SOURCES, Program, logs
from support import ROOT, TARGETS, run
from traces import Trace, count_calls, llvm_xray_entries

NESTED = {"outer": 100, "outer/inner": 300}
MODES = ["xray-fdr", "xray-basic"]
CLANG_TARGETS = [target for target in TARGETS if "clang" in target.compiler]
STATES = (SOURCES / "xray/xray_states.txt").read_text()
XRAY_LOGS = "xray-log.*"


def trace_of(program, *arguments, **environment):
    trace = program.trace(*arguments, how="self", log=XRAY_LOGS, env=environment)
    assert len(os.listdir()) == 1
    return trace


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("ending", ["flush", "no_flush"])
def test_baseline(build, port, mode, ending):
    assert trace_of(build(port, "xray/xray.cc"), "baseline", mode, ending).paths == NESTED
    (log,) = logs(XRAY_LOGS)
    assert re.fullmatch(r"xray-log\.xray\.\w{6}", log.name)
    assert sorted(llvm_xray_entries("llvm-xray", log).values()) == [100, 300]


def test_the_headers_are_strict_c(build, target):
    flags = ["-std=c11", "-pedantic", "-Wall", "-Wextra", "-Wstrict-prototypes", "-Werror"]
    assert trace_of(build(target, "xray/xray_from_c.c", *flags)).paths == {"work": 1}


def declared_names(include):
    """The names that the XRay headers in this folder declare, by the compiler's own account."""
    source = "".join(f"#include <xray/{h.name}>\n" for h in (include / "xray").glob("*.h"))
    command = ["clang++-22", "-xc++", "-fsyntax-only", "-Xclang", "-ast-list", f"-I{include}", "-"]
    return set(run(*command, input="#include <time.h>\n" + source).stdout.splitlines())


@pytest.mark.full
def test_the_headers_declare_all_that_llvms_do(build, native):
    resources = Path(run("clang-22", "-print-resource-dir").stdout.strip())
    theirs = declared_names(resources / "include")
    named = {name for name in theirs if re.fullmatch(r"[\w:]+", name)}
    parameters = set(re.findall(r"\w+", "entry event_type ObjId FuncId PackedId Impl Mode Config"))
    parameters |= {"BufferSize", "MaxBuffers", "Args", "ArgsSize", "ConfigSize"}
    assert named - declared_names(ROOT / "runtime/include") <= parameters | {
        "Iterator",
        "Processor",
    }
    exported = run("nm", "-D", native.build_folder / "runtime/libluge.so").stdout
    functions = {name for name in named if name.startswith("__xray_")}
    assert len(functions) > 35 and functions <= set(re.findall(r" T (\w+)", exported))


def test_return_values_in_every_state(build, port):
    assert build(port, "xray/xray_states.cc").run().stdout == STATES


@pytest.mark.full
def test_those_return_values_are_llvms():
    source = SOURCES / "xray/xray_states.cc"
    run("clang++-22", "-O2", "-fxray-instrument", source, "-o", "states")
    assert run("./states").stdout == STATES


@pytest.mark.parametrize("target", CLANG_TARGETS, ids=str)
def test_objects_compiled_against_llvms_headers(target):
    events_are_usable = target.compiler not in ("clang", "clang-14")
    flags = [] if events_are_usable else ["-fxray-instrumentation-bundle=function"]
    only_luge_h = ["-idirafter", ROOT / "runtime/include"]
    sleds = ["-fxray-instrument", "-fxray-instruction-threshold=1", *flags]
    compiler = target.driver(cxx=True)
    run(*compiler, "-O2", NO_TAIL_CALLS, *sleds, *only_luge_h, "-c", SOURCES / "xray/xray.cc")
    Path("empty.cc").touch()
    program = Program(target, target.build(Path("empty.cc").resolve(), "xray.o", output="xray"))
    program.run("in_memory")
    assert Trace("pieces.xray").paths == NESTED
    trace = program.trace("events", "xray-fdr", how="self", log=XRAY_LOGS)
    events = [(e.parent.name, e.args["payload"]) for e in trace.instants]
    expected = [("emit", "custom-payload"), ("emit_typed", "typed-payload")]
    assert events == (expected if events_are_usable else [])


def test_an_empty_log_loads(build, native):
    assert not trace_of(build(native, "xray/xray.cc"), "empty").calls
    assert not llvm_xray_entries("llvm-xray", *logs(XRAY_LOGS))


@pytest.mark.parametrize(
    "environment",
    [
        {
            "XRAY_OPTIONS": "patch_premain=true xray_mode=xray-fdr",
            "XRAY_FDR_OPTIONS": "func_duration_threshold_us=0",
        },
        {
            "XRAY_OPTIONS": "patch_premain=1:xray_mode='xray-basic',verbosity=0\r\n",
            "XRAY_BASIC_OPTIONS": "func_duration_threshold_us=0 thread_buffer_size=16",
        },
        {
            "XRAY_OPTIONS": "patch_premain=yes xray_naive_log=true "
            "xray_naive_log_func_duration_threshold_us=0"
        },
        {
            "XRAY_OPTIONS": "patch_premain=true xray_fdr_log=true "
            "xray_fdr_log_func_duration_threshold_us=0"
        },
    ],
    ids=["fdr", "basic", "naive_log", "fdr_log"],
)
def test_the_environment_alone_gives_a_log(build, port, environment):
    trace = trace_of(build(port, "xray/xray.cc"), "no_interface", 100, **environment)
    assert trace.paths == {"work": 100, "slow": 1}


@pytest.mark.parametrize("mode", MODES)
def test_llvms_default_filter_holds_and_is_reported(build, native, mode):
    options = f"patch_premain=true xray_mode={mode}"
    trace = trace_of(build(native, "xray/xray.cc"), "no_interface", 1000, XRAY_OPTIONS=options)
    assert trace.counts["slow"] == 1 and min(call.duration for call in trace.calls) >= 4950
    assert re.search(r"5(\.0+)? ?[uµ]s", trace.warnings)


def test_basic_mode_keeps_more_than_any_ring(build, native):
    environment = {
        "XRAY_OPTIONS": "patch_premain=true xray_mode=xray-basic",
        "XRAY_BASIC_OPTIONS": "func_duration_threshold_us=0",
    }
    build(native, "xray/xray.cc").run("no_interface", 10_000_000, env=environment)
    (log,) = logs(XRAY_LOGS)
    assert count_calls(log) == ({"work": 10_000_000, "slow": 1}, "")
    log.unlink()


@pytest.mark.parametrize("config, kept", [("func_duration_threshold_us=0", 100), ("", 0)])
def test_the_configuration_overrides_the_environment(build, native, config, kept):
    environment = {
        "XRAY_OPTIONS": "xray_mode=xray-fdr",
        "XRAY_FDR_OPTIONS": "func_duration_threshold_us=25000",
    }
    trace = trace_of(build(native, "xray/xray.cc"), "configured", config, **environment)
    assert (trace.counts["work"], trace.counts["slow"]) == (kept, 1)


def test_default_options_and_the_environment_over_them(build, port):
    options = "patch_premain=true xray_mode=xray-basic xray_logfile_base=default."
    program = build(port, "xray/xray.cc", f'-DDEFAULT_OPTIONS="{options}"')
    assert program.trace("no_interface", 0, how="self", log="default.xray.*").paths == {"slow": 1}
    os.mkdir("a b")
    environment = {"XRAY_OPTIONS": 'xray_logfile_base="a b/given-"'}
    trace = program.trace("no_interface", 0, how="self", log="a b/given-xray.*", env=environment)
    assert trace.paths == {"slow": 1}


@pytest.mark.parametrize(
    "variable, flags, word",
    [
        ("XRAY_OPTIONS", "patch_premain=maybe", "maybe"),
        ("XRAY_OPTIONS", "xray_mode=xray-frd", "xray-frd"),
        ("XRAY_FDR_OPTIONS", "buffer_max=many", "many"),
        ("XRAY_FDR_OPTIONS", "bufer_max=10", "bufer_max"),
    ],
)
def test_a_bad_flag_is_named_and_ends_nothing(build, native, variable, flags, word):
    environment = {"XRAY_OPTIONS": "patch_premain=true xray_mode=xray-fdr", variable: flags}
    assert word in build(native, "xray/xray.cc").run("no_interface", 1, env=environment).stderr


def test_under_record_the_calls_go_to_its_log(build, native):
    assert build(native, "xray/xray.cc").trace("baseline").paths == NESTED


def test_threads_can_be_accounted_for(build, native, llvm_xray):
    build(native, "xray/xray.cc").run("plain_threads")
    table = run(llvm_xray, "account", "-f", "csv", *logs(XRAY_LOGS)).stdout
    assert table.splitlines()[1].split(",")[1] == "80000"


def test_more_threads_than_buffers(build, port):
    trace = trace_of(build(port, "xray/xray.cc"), "few_buffers")
    assert set(trace.paths) == {"work"}
    assert trace.paths["work"] + sum(trace.losses.values()) == 160


def test_a_tiny_ring_keeps_the_newest_calls_in_their_callers(build, port):
    trace = trace_of(build(port, "xray/xray.cc"), "ring_wrap")
    assert trace.calls[-1].path == "<root/after"
    assert 400 < trace.paths["<root/<phase/work"] < 50000
    run("llvm-xray", "account", *logs(XRAY_LOGS))


def test_a_failed_flush_can_be_retried(build, port):
    environment = {"XRAY_OPTIONS": "xray_logfile_base=missing/log."}
    program = build(port, "xray/xray.cc")
    trace = program.trace("missing_folder", how="self", log="missing/*", env=environment)
    assert trace.paths == {"work": 100}
    assert "missing/log." in trace.stderr and "No such file" in trace.stderr


def test_both_sides_of_a_fork_flush(build, port):
    trace = build(port, "xray/xray.cc").trace("forks", how="self", log=XRAY_LOGS)
    assert len(logs(XRAY_LOGS)) == 2
    parent, child = trace.told["parent"], trace.told["child"]
    assert trace.by_pid() == {parent: {"before": 10, "work": 20}, child: {"work": 30}}
    assert set(trace.threads) == {(parent, parent), (child, child)}


def test_each_cycle_has_only_its_own_calls(build, port):
    build(port, "xray/xray.cc").run("restart_cycles")
    traces = sorted(map(Trace, logs(XRAY_LOGS)), key=lambda trace: trace.json["beginningOfTime"])
    assert [trace.counts["before"] for trace in traces] == [1] * 20
    for cycle, trace in enumerate(traces, 1):
        assert {e.args["payload"] for e in trace.instants if e.parent} <= {chr(cycle)}
        assert not any(call.parent for call in trace.calls)
    assert any(trace.instants for trace in traces)


def test_patching_in_a_loop(build, port):
    trace = trace_of(build(port, "xray/xray.cc"), "patch_loop")
    paths = {path.replace("<", "") for path in trace.paths}
    assert {"outer", "outer/inner"} <= paths <= {"outer", "outer/inner", "inner"}
    run("llvm-xray", "account", *logs(XRAY_LOGS))


def test_ids_are_llvm_xrays(build, target):
    program = build(target, "xray/xray.cc")
    trace = trace_of(program, "one_function")
    assert trace.paths == {"inner": 3}
    sled_map = run("llvm-xray", "extract", "--symbolize", program.path).stdout
    assert re.search(rf"id: {trace.told['id']},.*function-name: inner,", sled_map)


def test_buffers_in_memory_make_a_log(build, port):
    assert build(port, "xray/xray.cc").trace("in_memory", how="self", log="*").paths == NESTED
    assert os.listdir() == ["pieces.xray"]


@pytest.mark.parametrize("mode", MODES)
def test_events(build, port, mode):
    trace = trace_of(build(port, "xray/xray.cc"), "events", mode)
    assert trace.paths == {"emit": 1, "emit_typed": 1}
    assert [(event.parent.name, event.args) for event in trace.instants] == [
        ("emit", {"payload": "custom-payload"}),
        ("emit_typed", {"payload": "typed-payload", "type": 7}),
    ]


def test_a_payload_may_hold_every_byte(build, native):
    trace = trace_of(build(native, "xray/xray.cc"), "every_byte")
    assert trace.paths == {"emit": 1, "after": 1}
    assert "".join(map(chr, range(128))) in trace.instants[0].args["payload"]
    assert len(llvm_xray_entries("llvm-xray", *logs(XRAY_LOGS))) == 2


@pytest.mark.parametrize("size", [0, 8000, 16300, 100_000, 8_000_000])
@pytest.mark.parametrize("kind, emit", [("custom", "emit"), ("typed", "emit_typed")])
def test_an_event_of_any_size_harms_no_other_record(build, native, size, kind, emit):
    trace = trace_of(build(native, "xray/xray.cc"), "big_event", size, kind)
    assert trace.paths == {"before": 10, emit: 1, "after": 10}
    (event,) = trace.instants
    payload = event.args["payload"]
    assert payload == "x" * len(payload) and len(payload) >= min(size, 13_000)
    assert (len(payload) < size) == ("cut" in trace.warnings)
    assert sum(llvm_xray_entries("llvm-xray", *logs(XRAY_LOGS)).values()) == 21


def test_a_gap_of_more_ticks_than_a_record_holds(build, native):
    trace = trace_of(build(native, "xray/xray.cc"), "long_gap")
    assert trace.paths == {"nap": 2, "after": 2}
    assert all(4.995e9 < nap.duration < 6e9 for nap in trace.named("nap"))
    (event,) = trace.instants
    assert 4.995e9 < event.start - event.parent.start < trace.told["ns"] * 1.001


def test_handlers(build, target):
    output = build(target, "xray/xray.cc").run("handlers").stdout
    assert output.splitlines() == ["work 0", "work 1", "custom ab", "typed 70000 def"]


def test_a_logged_argument(build, target):
    program = build(target, "xray/xray.cc")
    call = trace_of(program, "logs_an_argument", "xray-fdr").only("with_argument")
    assert call.args == {"arg0": 424242}
    assert program.trace("logs_an_argument", "xray-basic", log=LOG).calls[0].args == call.args
    lines = ["argument 3 424242", "other 1", "other 0", "other 1"]
    assert program.run("argument_handler").stdout.splitlines() == lines
