"""The main path: sleds are found and patched, and every call reaches the log."""

import os
import re
import shutil
from pathlib import Path

import pytest
from scenarios import LOG, NO_TAIL_CALLS, SOURCES, Program, logs
from support import BUILD, PROGRAMS, ROOT, Target, luge, run
from traces import Trace, count_calls, llvm_xray_entries

NESTED = {"outer": 100, "outer/inner": 300}


def test_nested_calls(build, target, how):
    trace = build(target, "calls.c").trace("nested", how=how)
    assert trace.paths == NESTED
    assert not trace.losses and not trace.warnings


@pytest.mark.full
@pytest.mark.parametrize("variant", ["-O0", "no-pie", "lld", "protected", "gc", "-static"])
def test_ways_to_compile_and_link(build, target, variant):
    protection = {"x86_64": "-fcf-protection=full", "aarch64": "-mbranch-protection=standard"}
    flags = {
        "no-pie": ["-fno-pie", "-no-pie", "-Os"],
        "lld": ["-fuse-ld=lld", "-B/usr/lib/llvm-22/bin"],
        "protected": [protection[target.cpu], "-fno-plt", "-Wl,-z,now"],
        "gc": ["-ffunction-sections", "-Wl,--gc-sections"],
    }.get(variant, [variant])
    assert build(target, "calls.c", *flags).trace("nested").paths == NESTED


def build_without_luge(target, *flags):
    include = f"-I{ROOT}/runtime/include"
    run(*target.driver(), "-O2", NO_TAIL_CALLS, include, SOURCES / "calls.c", *flags, "-o", "calls")
    return Program(target, Path("calls").resolve())


def test_record_needs_no_relink(port):
    if "clang" in port.compiler:
        sleds = ["-Xclang", "-fxray-instrument", "-Xclang", "-fxray-instruction-threshold=1"]
        program = build_without_luge(port, *sleds)
    else:
        port.build(SOURCES / "calls.c", NO_TAIL_CALLS, "-c", output="calls.o")
        run(*port.driver(), "calls.o", "-o", "calls")
        program = Program(port, Path("calls").resolve())
    assert program.trace("nested").paths == NESTED


@pytest.mark.full
@pytest.mark.parametrize("version", [14, 19, 22])
@pytest.mark.parametrize("xray_options", ["", "patch_premain=true xray_mode=xray-basic"])
def test_record_a_program_linked_with_llvms_runtime(version, xray_options):
    target = Target(f"clang-{version}")
    program = build_without_luge(target, "-fxray-instrument", "-fxray-instruction-threshold=1")
    assert program.trace("nested", env={"XRAY_OPTIONS": xray_options}).paths == NESTED


def test_threads_keep_their_own_calls(build, port, how):
    trace = build(port, "calls.c").trace("four_threads", 5000, how=how)
    assert trace.paths == {"work": 20000}
    assert [len(events) for events in trace.threads.values()] == [5000] * 4


def test_record_loses_nothing_of_a_flood(build, native):
    result = build(native, "calls.c").run("four_threads", 6_000_000, how="record")
    assert count_calls(LOG) == ({"work": 24_000_000}, "")
    os.remove(LOG)
    assert "lost" not in result.stderr.replace("nothing lost", "")


def test_constructors_and_exit_handlers_are_traced(build, port, how):
    trace = build(port, "calls.c").trace("around_main", how=how)
    names = ["before_main", "inner", "after_main", "inner", "last_call"]
    assert [call.label for call in trace.calls] == names


def test_times_agree_with_the_system_clock(build, port, how):
    trace = build(port, "calls.c").trace("timestamps", how=how)
    inside, outside = trace.told["inside_ns"], trace.told["outside_ns"]
    assert inside * 0.999 <= trace.only("timed").duration <= outside * 1.001
    blinks = sorted(call.duration for call in trace.named("work"))
    assert len(blinks) == 1000 and blinks[0] > 0
    assert port.emulated or blinks[500] < 1000


@pytest.mark.parametrize(
    "options, expected",
    [
        ("only=parse_*", {"parse_header": 10, "parse_body": 10}),
        ("only=request only=inner", {"request": 10, "request/inner": 10}),
        ("skip=parse_* skip=re[n]de?", {"request": 10, "request/inner": 10}),
        ("only=parse_* skip=*_body", {"parse_header": 10}),
        ("only=@list", {"render": 10, "render/inner": 10}),
        ("off=1", {}),
    ],
)
def test_filters(build, native, how, options, expected):
    Path("list").write_bytes(b"\xef\xbb\xbfrender \r\n\r\n  inner\r\n")
    assert build(native, "calls.c").trace("requests", how=how, options=options).paths == expected


def test_min_duration_keeps_the_long_calls_and_is_reported(build, port, how):
    trace = build(port, "calls.c").trace("quick_and_slow", how=how, options="min-duration=20ms")
    assert (trace.paths["mixed"], trace.paths["mixed/slow"]) == (1, 5)
    assert min(call.duration for call in trace.calls) >= 19_900_000
    assert re.search("20 ?ms|20000 ?us", trace.warnings)


def test_outer_calls_stand_around_a_wrapped_ring(build, port, how):
    trace = build(port, "calls.c").trace("long_phase", how=how, options="ring=128K")
    kept = trace.paths["<root/<phase/work"]
    assert 4000 < kept <= 128 * 1024 // 16
    paths = trace.paths
    del paths["<root/<phase/<work"]
    assert paths == {"<root": 1, "<root/<phase": 1, "<root/<phase/work": kept, "<root/last_call": 1}
    assert trace.losses == {"overwritten_calls": 200_002 - kept}
    assert trace.warnings


def test_the_log_needs_no_binary(build, native, how):
    shutil.copy(build(native, "calls.c").path, "program")
    Program(native, Path("program").resolve()).run("nested", how=how)
    shutil.copy(build(native, "death.c").path, "program")
    assert Trace(LOG).paths == NESTED
    os.remove("program")
    assert Trace(LOG).paths == NESTED


def test_a_cut_log_gives_the_calls_before_the_cut(build, native):
    build(native, "calls.c").run("long_phase", how="record")
    whole = Path(LOG).read_bytes()
    counts = []
    for size in (20_003, 100_000, 100_160, 400_007):
        Path("cut.xray").write_bytes(whole[:size])
        trace = Trace("cut.xray")
        assert trace.warnings
        counts.append(trace.paths["root>/phase>/work"])
        assert (size - 8000) // 17 < counts[-1] < size // 16
    assert counts[2] - counts[1] == 10


def test_odd_names(build, target):
    counts = build(target, "odd_names.cc").trace("calls").counts
    names = ['say"hi"', "back\\slash"] if "clang" in target.compiler else ["quoted", "slashed"]
    assert [counts.pop(name) for name in [*names, "größe_関数"]] == [1, 1, 1]
    assert [(name.startswith('operator"" _km'), n) for name, n in counts.items()] == [(True, 1)]
    assert 'operator"" _km(unsigned long long)' in Trace(LOG, "--full-names").counts


def test_the_log_stays_where_it_was_asked_for_after_chdir(build, native, how):
    os.mkdir("elsewhere")
    trace = build(native, "calls.c").trace("moves_away", "elsewhere", how=how)
    assert trace.paths == {"work": 1, "last_call": 1}
    assert os.listdir("elsewhere") == []


def test_a_log_that_is_deleted_meanwhile_is_written_again_or_missed(build, native, how):
    with build(native, "calls.c").started("waits", how=how) as process:
        process.stdout.readline()
        os.remove(LOG)
        _, errors = process.communicate("abc")
    if how == "record":
        assert "deleted" in errors and "luge convert" not in errors
    else:
        assert Trace(LOG).paths == {"work": 1, "last_call": 3}


def test_an_earlier_log_is_kept(build, native, how):
    program = build(native, "calls.c")
    program.run("nested", how=how)
    assert program.trace("requests", how=how).counts["request"] == 10
    assert Trace(f"{LOG}.old").paths == NESTED
    assert sorted(os.listdir()) == [LOG, f"{LOG}.old"]


@pytest.mark.parametrize("second", ["record", "env"])
def test_a_running_processes_log_is_never_touched(build, native, how, second):
    program = build(native, "calls.c")
    with program.started("waits", how=how) as first:
        first.stdout.readline()
        result = program.run("nested", how=second, status=None)
        first.communicate("abc")
    assert Trace(LOG).paths == {"work": 1, "last_call": 3}
    others = [Trace(log).paths for log in logs() if log.name != LOG]
    assert others == [NESTED] or "running process" in result.stderr


def test_the_program_sees_no_difference(build, native, how):
    program = build(native, "calls.c")
    untraced = build_without_luge(native).run("looks_at_itself").stdout
    assert program.run("looks_at_itself").stdout == untraced
    assert logs() == []
    assert program.run("looks_at_itself", how=how).stdout == untraced
    assert Trace(LOG).paths == {"work": 1}


def test_the_closing_line(build, native):
    result = build(native, "calls.c").run(
        "four_threads", 100, how="record", options="output=a.xray"
    )
    (line,) = result.stderr.splitlines()
    assert re.search(r"400 calls.*4 threads.*\d ?(K|Ki|k)?B.*luge \w+ a\.xray", line)
    assert result.stdout == ""


def test_record_passes_on_input_output_and_status():
    result = luge("record", "--", "sh", "-c", "cat; exit 42", input="text", status=42)
    assert result.stdout == "text"


KINDS_OF_LOG = {
    "drained": ("calls.c", ["four_threads", 20000], "record", ""),
    "ring": ("calls.c", ["nested"], "env", ""),
    "wrapped": ("calls.c", ["long_phase"], "env", "ring=64K"),
    "wrapped by record": ("calls.c", ["long_phase"], "record", "ring=64K"),
    "filtered": ("calls.c", ["quick_and_slow"], "record", "min-duration=10ms"),
    "empty": ("calls.c", ["nothing"], "record", ""),
    "empty ring": ("calls.c", ["nothing"], "env", ""),
    "killed": ("death.c", ["dies_with_threads", "kill"], "record", ""),
    "recovered": ("death.c", ["dies_with_threads", "kill"], "env", ""),
    "unwound": ("stacks/unwinding.cc", ["recovers", "throw"], "record", ""),
    "signalled": ("signals.c", ["storm"], "record", ""),
    "forked": ("processes.c", ["forks"], "record", ""),
    "short threads": ("threads.cc", ["short_lived", 200], "env", ""),
    "scopes": ("scopes.c", ["compiles"], "record", ""),
    "events": ("xray/xray.cc", ["events", "xray-fdr"], "record", ""),
}


@pytest.mark.parametrize("kind", KINDS_OF_LOG)
def test_llvm_xray_reads_the_same_calls(build, native, llvm_xray, kind):
    source, arguments, how, options = KINDS_OF_LOG[kind]
    program = build(native, source)
    trace = program.trace(*arguments, how=how, options=options, status=None)
    log = LOG
    if kind == "recovered":
        luge("convert", "-f", "raw", LOG, "-o", log := "raw.xray")
    entries = llvm_xray_entries(llvm_xray, log, "--symbolize", "-m", program.path)
    assert sorted(entries.values()) == sorted(trace.counts.values())
    functions = {name: count for name, count in entries.items() if not name.startswith("#")}
    assert functions.items() <= trace.counts.items()
    assert functions == entries or kind == "scopes"


@pytest.mark.parametrize("options", ["", "ring=64K"])
def test_llvm_xray_accounts_for_threads_with_no_flags(build, native, llvm_xray, options):
    trace = build(native, "calls.c").trace("four_threads", 20000, how="env", options=options)
    table = run(llvm_xray, "account", "-f", "csv", LOG).stdout
    assert int(table.splitlines()[1].split(",")[1]) == trace.counts["work"]


def test_duktape_end_to_end(native):
    duktape = Path("/usr/share/duktape")
    sources = [duktape / "duktape.c", PROGRAMS / "duktape_driver.c"]
    luge("cc", "clang", "-O2", *sources, f"-I{duktape}", "-lm", "-o", "js", timeout=600)
    Path("script.js").write_text(
        "for (var i = 0; i < 7; i++) try { null.x } catch (e) { print([3, i].sort()[0]) }"
    )
    result = luge("record", "--", "./js", "script.js")
    assert result.stdout.split() == list("0123333")
    trace = Trace(LOG)
    assert not trace.losses and not trace.warnings
    assert [call.label for call in trace.calls if not call.parent] == ["main"]
    assert trace.counts["print"] == trace.counts["duk_bi_array_prototype_sort"] == 7
    assert [call.label for call in trace.named("duk_err_longjmp")] == ["duk_err_longjmp!"] * 7
    assert len({call.path.replace("!", "") for call in trace.named("print")}) == 1
    assert llvm_xray_entries("llvm-xray", LOG, "--symbolize", "-m", "js") == trace.counts


def test_a_binary_without_sleds_is_explained(native):
    result = build_without_luge(native).run("nested", how="record")
    assert "sled" in result.stderr and "luge cc" in result.stderr


@pytest.mark.parametrize("option", ["only", "skip"])
def test_a_glob_that_matches_nothing_is_named(build, native, how, option):
    result = build(native, "calls.c").run("nested", how=how, options=f"{option}=otuer*")
    assert "otuer*" in result.stderr


@pytest.mark.parametrize("options, reason", [("off=1", "off"), ("min-duration=1h", "min-duration")])
def test_a_run_that_recorded_nothing_says_why(build, native, how, options, reason):
    assert reason in build(native, "calls.c").run("nested", how=how, options=options).stderr


@pytest.mark.parametrize(
    "options, words",
    [
        ("rnig=1M", ["rnig"]),
        ("ring=lots", ["lots", "64M"]),
        ("min-duration=5", ["min-duration", "ms"]),
        ("only=@missing", ["missing", "No such file"]),
        ("output=missing/a.xray", ["missing/a.xray", "No such file"]),
        ("output=.", ["directory"]),
    ],
)
def test_bad_options_are_named(build, native, how, options, words):
    result = build(native, "calls.c").run("waits", how=how, options=options, input="", status=None)
    assert all(word in result.stderr for word in words), result.stderr
    program_ran = "pid" in result.told
    assert (program_ran, result.returncode == 0) == (how == "env", how == "env")
    assert os.listdir() == []


def test_a_command_that_cannot_start_is_named():
    assert "./missing" in luge("record", "--", "./missing", status=127).stderr
    assert "./" in luge("record", "--", "./", status=126).stderr


def test_a_file_that_is_no_log_is_named():
    result = luge("convert", BUILD / "tools/luge", status=1)
    assert "tools/luge" in result.stderr and "log" in result.stderr
