"""Where names come from, and how they are shown."""

import re
import shutil
import struct
from pathlib import Path

import pytest
from made_logs import block
from raw_logs import buffer, call, llvm_log, luge_log, names, process, save
from reading import Converted, converted
from support import luge, run

MAP = (
    "St3mapINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE{}St4lessIS5_ESaISt4pairIKS5_{}EEE"
)
SOURCE = """
__attribute__((noinline)) static int helper(int x) { return x + %d; }
int main(int n, char **v) { return !helper(n); }
"""


def shown(raw_names, *flags):
    calls = b"".join(call(i + 1) for i in range(len(raw_names)))
    return converted(luge_log(names(raw_names), buffer(calls)), *flags).names


@pytest.mark.parametrize(
    "raw, short",
    [
        ("plain_c", "plain_c"),
        ("_Znot_mangled", "_Znot_mangled"),
        ("_ZN6Server6handleEi", "Server::handle(int)"),
        ("_ZN12_GLOBAL__N_14stepEv.cold", "step() [clone .cold]"),
        (
            "_Z5parseRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
            "parse(std::string const&)",
        ),
        ("_ZN" + MAP.format("i", "i") + "ixERS9_", "std::map<...>::operator[]"),
        (
            "_ZStltIN9somewhere25quite_a_long_name_of_typeES1_EbRKSt4pairIT_T0_ES7_",
            "std::operator< <...>",
        ),
        ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
        (
            "_ZNSt4pairIPKciEC2IS1_iTnNSt9enable_ifIXsr6__and_IT_EE5valueEbE4typeELb1EEEv",
            "std::pair<char const*, int>::pair<...>",
        ),
        ("_Z4sortITk8SortableiEvRT_", "sort<...>"),
        ("_RNvCs1234_3app4main", "app::main"),
        (
            "_ZN70_$LT$alloc..vec..Vec$LT$T$C$A$GT$$u20$as$u20$core..ops..drop..Drop$GT$4drop17h0123456789abcdefE",
            "<alloc::vec::Vec<...> as core::ops::drop::Drop>::drop",
        ),
    ],
)
def test_names_are_shortened_to_fit_a_timeline(raw, short):
    assert shown([raw]) == [short]
    assert shown([raw], "--no-demangle") == [raw]


def test_full_names_are_the_demanglers():
    raw = "_ZN" + MAP.format("i", "i") + "ixERS9_"
    assert shown([raw], "--full-names") == [run("c++filt", raw).stdout.strip()]


def test_distinct_functions_stay_distinguishable():
    wide = "_ZN9somewhere37quite_a_long_name_for_a_single_method"
    assert shown([wide + "Ei", wide + "Ed"]) == [
        f"somewhere::quite_a_long_name_for_a_single_method({kind})" for kind in ("int", "double")
    ]
    assert shown(["_ZN1AD0Ev", "_ZN1AD2Ev"]) == ["A::~A() [deleting]", "A::~A()"]
    assert shown(["helper", "helper"]) == ["helper [app+0x1000]", "helper [app+0x1010]"]
    instances = ["_ZN" + MAP.format(kind, kind) + "5clearEv" for kind in "abcdefhijlmstxy"]
    assert len(set(shown(instances))) == len(instances)
    assert max(map(len, shown(instances))) <= 100


def test_each_program_keeps_its_main_but_libraries_are_told_apart():
    parts = [
        names(["main"], i, i, path=b"/p%d" % i) + buffer(call(1), serial=i, image=i) for i in (1, 2)
    ]
    assert converted(luge_log(*parts)).names == ["main", "main"]
    libraries = [names(["init"], i, 1, i, b"/lib%d.so" % i) for i in (2, 3)]
    assert converted(luge_log(*libraries, buffer(call(2) + call(3)))).names == [
        "init [lib2.so+0x1000]",
        "init [lib3.so+0x1000]",
    ]


def test_very_long_names_are_demangled_and_explosive_ones_left_alone():
    assert shown(["_Z1fI" + "5OtherI" + "5First" * 400 + "EEvv"]) == ["f<...>"]
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    doubling = "_Z1f1AIiiE" + "".join(f"S_IS{d}_S{d}_E" for d in digits)
    assert shown([doubling], "--full-names") == [doubling]
    assert shown([doubling]) == [doubling]


@pytest.fixture
def program(native):
    Path("app.c").write_text(SOURCE % 1)
    return native.build(Path("app.c").resolve(), "-g", "-Wl,--build-id")


def test_a_stripped_program_is_named_by_its_debug_file(program):
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    debug = Path(f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    debug.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", program, debug)
    shutil.copy(program, "unstripped")
    run("strip", program)
    luge("record", "--", program)
    assert all(re.fullmatch(r"app\+0x[0-9a-f]+", name) for name in Converted().names)
    assert Converted("--debug-dir", "debug").names == ["main", "helper"]
    assert Converted("-m", "unstripped").names == ["main", "helper"]
    debug.rename("app.debug")
    assert Converted().names == ["main", "helper"]
    shutil.copy("app.debug", "symbols")
    Path("app.debug").write_bytes(
        Path("app.debug").read_bytes().replace(bytes.fromhex(build_id), bytes(20))
    )
    assert "main" not in Converted().names
    run("objcopy", "--add-gnu-debuglink=symbols", program)
    assert Converted().names == ["main", "helper"]


@pytest.mark.parametrize("linker_flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_rebuilt_program_is_refused_as_a_map(native, linker_flag):
    source = Path("app.c").resolve()
    source.write_text(SOURCE % 1)
    luge("record", "--", native.build(source, linker_flag))
    assert Converted("-m", "app").names == ["main", "helper"]
    source.write_text(SOURCE.replace("helper", "other") % 2)
    native.build(source, linker_flag)
    assert "app does not match luge.xray" in luge("convert", "-m", "app", status=1).stderr
    assert Converted().names == ["main", "helper"]


def test_a_log_of_llvms_takes_its_names_from_a_map(program):
    log = save(llvm_log(buffer(call(1, call(2), call(77)))))
    assert "pass the program as --instr_map" in Converted(log).said
    luge("extract", program, "-s", "-o", "map.yaml")
    for flag in [f"-instr_map={program}", "--instr-map=map.yaml"]:
        trace = Converted(log, flag)
        assert trace.names == ["main", "helper", "#77"] and "ids are not in" in trace.said
    for bad, words in [
        ("/bin/sh", "no xray_instr_map"),
        (log, "neither an ELF"),
        ("gone", "No such"),
    ]:
        assert words in luge("convert", log, "-m", bad, status=1).stderr


def test_a_forked_image_inherits_from_ancestors_that_have_no_threads():
    trace = converted(
        luge_log(
            process(3, 30, b"", parent=2) + process(2, 20, b"", parent=1),
            process(1, 10, b"launcher") + process(1, 10, b"server") + names(["cold", "hot"]),
            process(4, 40, b"", parent=3) + process(4, 40, b"worker", parent=3),
            process(5, 50, b"idle", parent=1),
            buffer(call(1, call(2)), pid=30, tid=30, image=3),
            buffer(call(2), pid=40, tid=40, serial=2, image=4),
            block(b"BUDG", struct.pack("<QIIB", 1000, 2, 2, 0)),
        )
    )
    named = [e for e in trace.events("M") if e["name"] == "process_name"]
    assert {e["pid"]: e["args"]["name"] for e in named} == {30: "server", 40: "worker"}
    assert {e["pid"] for e in trace.json["traceEvents"]} == {30, 40}
    assert trace.names == ["cold", "hot", "hot"]
    assert trace.arguments == [{}, {"partial": True}, {"partial": True}]
