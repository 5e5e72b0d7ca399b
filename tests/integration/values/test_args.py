"""`args` records what was asked for, truly or not at all, and harms nothing."""

import os
import signal
from pathlib import Path

import pytest
from attaching import attach, attached
from scenarios import LOG, Program, told, wait_until, without_a_recorder
from support import NATIVE, ROOT, Target, luge, run
from traces import Trace
from valuing import SOURCES, UNKNOWN, UNREADABLE, all_values, values_of


@pytest.fixture
def program(build):
    return lambda target=NATIVE, *flags: build(
        target, SOURCES / "args.c", "-g", *flags, tail_calls=True
    )


def without_sleds(target, *flags):
    include = f"-I{ROOT}/runtime/include"
    run(*target.driver(), "-O2", "-pthread", include, *flags, SOURCES / "args.c", "-o", "plain")
    return Program(target, Path("plain").resolve())


PATHS = {
    "request->path": "/first",
    "request->method": "PUT",
    "request->tag": "12345678",
    "request->grid[1][2]": -6,
    "request->weight": 0.5,
    "request->argv[1]->ptr/s": "user:*",
    "request->argv[1]->type": 3,
    "request->argv[1]->level": -2,
    "request->next->method": "GET",
    "request->next->next->path": UNREADABLE,
    "*request->path": ord("/"),
    "arg1->next->path": "/last",
    "retval/x": "0xc8",
}


def check_paths(traced, how, more="", memory="stack"):
    options = f"'args=serve@{','.join(PATHS)}' args=add args=scale args=text {more}"
    trace = traced.trace("paths", memory, how=how, options=options)
    assert all_values(trace, "serve") == [{e.split("/")[0]: v for e, v in PATHS.items()}]
    assert all_values(trace, "add") == [{"a": -2, "b": 5, "retval": 3}]
    assert all_values(trace, "scale") == [{"by": 1.5, "part": 0.1, "retval": pytest.approx(0.15)}]
    assert all_values(trace, "text") == [{"string": 'a "b"\n\033[1m</script>\xff'}]


def test_parameters_results_and_paths(program, target, how):
    check_paths(program(target), how)


def test_the_same_in_memory_that_the_kernel_reads(program, port):
    check_paths(program(port), "record", memory="mapped")


def test_the_same_without_sleds(port):
    check_paths(without_sleds(port, "-g"), "record", "patch=plain")


@pytest.mark.full
@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gsplit-dwarf", "-gz", "-O0"])
def test_other_forms_of_dwarf(port, flags):
    check_paths(without_sleds(port, "-g", flags), "record", "patch=plain")


@pytest.mark.full
def test_a_separate_debug_file():
    stripped = without_sleds(NATIVE, "-g")
    run("objcopy", "--only-keep-debug", "plain", "plain.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=plain.debug", "plain")
    check_paths(stripped, "record", "patch=plain")


def test_without_dwarf_values_go_by_number(build, port):
    bare = build(port, SOURCES / "args.c")
    options = (
        "args=add@arg1/d32,arg2,retval/u args=scale@fparg1,fparg2/f32,retval/f "
        "args=serve@arg1[0]/s,arg1[1]/d32"
    )
    trace = bare.trace("paths", options=options)
    assert all_values(trace, "add") == [{"arg1": -2, "arg2": 5, "retval": 3}]
    assert all_values(trace, "serve") == [{"arg1[0]": "/first", "arg1[1]": 7}]
    assert values_of(trace.only("scale")) == {
        "fparg1": 1.5,
        "fparg2": 0.1,
        "retval": pytest.approx(0.15),
    }
    assert all_values(trace, "text") == [{}]
    refusal = luge("record", "--args=add", "--", bare.path, status=2).stderr
    assert "no debug information" in refusal and "arg1" in refusal


def test_nothing_else_reaches_the_log(program):
    trace = program().trace("paths", options="args=serve@request->method")
    assert [values_of(call) for call in trace.calls] == [{"request->method": "PUT"}, {}, {}, {}]
    assert b"/first" not in Path(LOG).read_bytes()


def test_wild_pointers_are_unreadable(program, port):
    trace = program(port).trace("wild", options="args=text args=serve@request->next->path")
    assert [values["string"] for values in all_values(trace, "text")] == [
        "<null>",
        *[UNREADABLE] * 3,
        "x" * 200 + "...",
        *["end", "end!...", UNREADABLE] * 4,
        UNREADABLE,
    ]
    assert all_values(trace, "serve") == [{"request->next->path": UNREADABLE}] * 2


@pytest.mark.full
def test_memory_may_be_unmapped_while_it_is_read(program):
    trace = program().trace("unmapping", options="args=text")
    assert trace.counts == {"text": 6000}
    assert all("string" in call.args for call in trace.calls)


def test_calls_that_jump_share_their_result(program, target):
    trace = program(target).trace("tails", options="args=outer args=inner@n args=parse")
    assert all_values(trace, "outer") == [{"n": 1, "retval": 24}, {"n": 10000, "retval": 20022}]
    assert all_values(trace, "middle") == [{}, {}]
    assert all_values(trace, "inner") == [{"n": 12}, {"n": 10011}]
    assert all_values(trace, "parse") == [{"digits": "12", "retval": UNKNOWN}]
    assert trace.paths["outer/middle/inner"] == 2


def test_what_the_optimiser_removed_is_unknown(program, target):
    trace = program(target).trace("optimised", options="args=trimmed")
    calls = [values_of(call) for call in trace.calls]
    assert [(values["unused"], values["kept"]) for values in calls] == [(UNKNOWN, 5), (UNKNOWN, 6)]


def test_functions_that_the_compiler_found_equal():
    trace = without_sleds(Target("gcc"), "-g").trace("twins", options="patch=plain args=*twin")
    assert all_values(trace, "twin") == [{"first": 1, "second": 2, "retval": 5}]
    assert all_values(trace, "other_twin") == [{"left": 3, "right": 4, "retval": 13}]


@pytest.mark.full
def test_short_calls_are_dropped_with_their_values(program):
    trace = program().trace("naps", options="args=nap min-duration=500ms")
    slow = {"name": "n" * 200 + "...", "other": "n" * 9, "microseconds": 600000}
    assert slow in all_values(trace, "nap")
    # One that spans two chunks, or a wait, cannot be taken back.
    assert trace.counts["nap"] < 100 and os.path.getsize(LOG) < 50_000


def test_signal_handlers_keep_their_values_apart(program, port):
    trace = program(port).trace("signals", options="args=add")
    assert len(trace.calls) == trace.told["calls"]
    for values in all_values(trace, "add"):
        assert values == {"a": values["a"], "b": 7 * (values["a"] >= 0), "retval": values["retval"]}
        assert values["retval"] == values["a"] + values["b"]


def test_fibers(program, port):
    trace = program(port).trace("fibers", options="args=yield@n,retval")
    found = sorted((values["n"], values.get("retval")) for values in all_values(trace, "yield"))
    assert found == [(1, -1), (2, -2), (3, -3), (100, -100), (101, -101), (102, None)]


def test_a_forked_child_reads_its_own_memory(program, how):
    trace = program().trace("forks", how=how, options="args=text")
    assert sorted(call.args["string"] for call in trace.calls) == ["child", "parent"]


def test_classes_and_strings(build, target):
    classes = build(target, SOURCES / "classes.cc", "-g", "-std=c++17")
    options = "only=shop::* args=shop::* args=*put@this->id,this->owner,this->next->id"
    trace = classes.trace("classes", options=options)
    put, join = values_of(trace.only("shop::Cart::put")), values_of(trace.only("shop::join"))
    assert put.pop("this").startswith("0x")
    assert put.pop("this->owner").endswith("too long for the string itself")
    assert put == {
        "item": "a\0b",
        "size": "Large",
        "count": 3,
        "this->id": 9,
        "this->next->id": 9,
        "retval": True,
    }
    # On AArch64 a function need not keep the address of such a result.
    result = "leftright" if target.cpu == "x86_64" else UNKNOWN
    assert join == {"left": "left", "right": "right", "guard.held": 6, "last": 4, "retval": result}


@pytest.mark.full
def test_a_string_whose_inner_struct_is_only_declared():
    Path("inner.cc").write_text(
        "#include <string>\n"
        'extern "C" bool is_empty(const std::string &text) { return text.empty(); }\n'
        'int main() { char text[] = "abc"; return is_empty(std::string(text, text + 3)); }\n'
    )
    target = Target("clang-22")
    target.record(target.build(Path("inner.cc").resolve(), "-g", "-O0"), flags=["--args=is_empty"])
    assert all_values(Trace(LOG), "is_empty") == [{"text": "abc", "retval": False}]


@pytest.mark.full
@pytest.mark.parametrize("level", ["0", "3"])
def test_rust(level):
    run("rustc", "-g", f"-Copt-level={level}", SOURCES / "texts.rs", "-o", "texts")
    flags = ["--patch=texts:texts::*", "--args=*::greet", "--args=*::serve@request.path,retval"]
    NATIVE.record("./texts", flags=[*flags, "--args=*::repeat@times"])
    trace = Trace(LOG)
    assert all_values(trace, "texts::greet") == [
        {"name": "hello", "times": -3, "method": "Put", "weight": 0.25, "retval": 5}
    ]
    assert all_values(trace, "texts::serve") == [{"request.path": "/index", "retval": "index"}]
    assert all_values(trace, "texts::repeat") in ([{"times": 4}], [{"times": UNKNOWN}])


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("add@c", "it has no 'c'; it has a, b, retval"),
        ("text@retval", "it has no 'retval'; it has string"),
        ("serve@request->pth", "request has no member 'pth'; it has path, method, tag, grid"),
        ("serve@request->grid[2]", "no element 2; it has 2"),
        ("add@a->b", "is no struct"),
        ("add@a[0]", "only a pointer or an array"),
        ("serve@*request/x", "does not suit a struct"),
        ("serve@request" + "->next" * 9, "more than 7 pointers"),
        ("add@a/q", "the suffixes are"),
        ("add@a,", "must start with"),
        ("add@a+1", "only ->member"),
        ("@a", "must come first"),
    ],
)
def test_a_bad_expression_is_refused_before_the_run(program, value, words):
    assert words in luge("record", "--args", value, "--", program().path, "paths", status=2).stderr
    assert not Path(LOG).exists()


def test_a_program_that_records_itself_is_told_and_runs_on(program):
    trace = program().trace("paths", how="env", options="args=add@c,b args=nothing")
    assert "it has no 'c'; it has a, b, retval" in trace.stderr
    assert "args='nothing' matches no function" in trace.stderr
    assert all_values(trace, "add") == [{"b": 5}]


def test_without_a_recorder_there_is_a_message(program):
    result = run(*without_a_recorder(), *program().command("paths", how="env", options="args=add"))
    assert "are not recorded: that takes the recorder" in result.stderr
    assert all_values(Trace(LOG), "add") == [{}]


def serve(process, line):
    process.stdin.write(f"{line}\n")
    process.stdin.flush()
    assert process.stdout.readline() == "served=200\n"


def test_luge_on_adds_values(program, how):
    with program().started("serves", how=how, options="control=1") as process:
        pid = told(process.stdout.readline())["pid"]
        serve(process, "before")
        assert "it has request" in luge("on", pid, "--args", "serve@path", status=2).stderr
        luge("on", pid, "--args", "serve@request->path")
        serve(process, "first")
        luge("off", pid)
        serve(process, "off")
        luge("on", pid, "serve@retval")
        serve(process, "second")
        process.stdin.close()
        assert process.wait() == 0
    assert all_values(Trace(LOG), "serve") == [
        {},
        {"request->path": "first"},
        {"request->path": "second", "retval": 200},
    ]


def test_attaching():
    with without_sleds(NATIVE, "-g").started("serves") as process:
        pid = told(process.stdout.readline())["pid"]
        assert "it has request" in attach(pid, "--args=serve@path", status=2).stderr
        with attached(pid, "--args=serve@request->path", "--libcalls", "--control"):
            serve(process, "first")
            luge("on", pid, "--args=serve@retval")
            serve(process, "second")
        serve(process, "afterwards")
    trace = Trace(LOG)
    assert all_values(trace, "serve") == [
        {"request->path": "first"},
        {"request->path": "second", "retval": 200},
    ]
    assert [values["size"] for values in all_values(trace, "write")] == [len("served=200\n")] * 2


def test_the_pool_cannot_choose_what_is_read(program):
    """A process that joins later takes its options from the pool, which any other can write."""
    script = f"kill -STOP $$; exec {program().path} paths"
    shell = Program(NATIVE, Path("/bin/sh"))
    options = "ring=256K args=serve@request->next"
    with shell.started("-c", f"echo $$; {script}", how="record", options=options) as process:
        pid = int(process.stdout.readline())
        wait_until(lambda: "stopped" in Path(f"/proc/{pid}/status").read_text())
        (ring,) = Path().glob(".*.ring")
        with ring.open("r+b") as file:
            file.seek(file.read().index(b"args=serve@request->next"))
            file.write(b"args=serve@request->path")
        os.kill(pid, signal.SIGCONT)
        assert process.wait() == 0
    assert list(values_of(Trace(LOG).only("serve"))) == ["request->next"]
