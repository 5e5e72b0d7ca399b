"""luge report, replay and flame."""

import csv
import io
import json
import re
from collections import defaultdict
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import pytest
from made_logs import Call, make_log, random_calls
from support import ROOT, luge, run

SVG = "{http://www.w3.org/2000/svg}"
EXAMPLE = ROOT / "docs/examples/requests.c"
HOSTILE = [
    "</title><script>alert(1)</script>",
    "]]>&amp;",
    'say"hi",\\',
    "line\nbreak",
    "\x1b[31mred\x9b",
    "semi;colon 5",
    "größe_関数",
    "not\udcffutf8",
    "not\uffffxml",
    "%s%n",
    "=1+1",
]


def rows(*arguments):
    return json.loads(luge("report", "-f", "json", *arguments).stdout)["rows"]


def folded(*arguments):
    lines = luge("flame", "-f", "folded", *arguments).stdout.splitlines()
    return {stack: int(time) for stack, time in (line.rsplit(" ", 1) for line in lines)}


def replayed(*arguments):
    """The lines under the headings, without their times."""
    lines = luge("replay", *arguments).stdout.splitlines()
    return [line[24:] for line in lines if line.startswith(" ") and "  start  " not in line]


def frames(path):
    root = ElementTree.parse(path).getroot()
    assert len(root.findall(f".//{SVG}script")) == 1
    return {f.find(f"{SVG}text").text: f for f in root.find(f"{SVG}svg[@id='frames']")}


@pytest.fixture
def log():
    """luge.xray: main calls parse twice, and walk, which recurses."""
    walk = Call("walk", 400, 900, [Call("walk", 500, 800, [Call("parse", 600, 650)])])
    calls = [Call("parse", 100, 200), Call("parse", 250, 280), walk]
    return make_log("luge.xray", [Call("main", 0, 1500, calls)])


@pytest.fixture(params=range(12))
def random_log(request):
    """luge.xray with three threads; gives each thread's calls with their callers."""
    random = Random(request.param)
    end = random.choice([300, 10**6, 10**11])
    threads = [[Call("top", 0, end, random_calls(random, "abcd", 0, end, 6))] for _ in range(3)]
    make_log("luge.xray", *threads, events_per_buffer=random.choice([1, 7, 1000]))
    return [list(thread[0].walk()) for thread in threads]


def self_time(call):
    return call.duration - sum(child.duration for child in call.children)


def model(threads, key):
    groups = defaultdict(list)
    for call, callers in sum(threads, []):
        groups[key(call, callers)].append((call, callers))
    result = {}
    for name, calls in groups.items():
        times = sorted(call.duration for call, _ in calls)
        outermost = [
            call
            for call, callers in calls
            if name not in (key(Call(c, 0, 0), callers[:i]) for i, c in enumerate(callers))
        ]
        result[name] = {
            "calls": len(times),
            "total_ns": sum(call.duration for call in outermost),
            "self_ns": sum(self_time(call) for call, _ in calls),
            "median_ns": times[len(times) // 2],
            "p99_ns": times[len(times) * 99 // 100],
            "max_ns": times[-1],
        }
    return result


def figures(row):
    keys = ["calls", "total_ns", "self_ns", "median_ns", "p99_ns", "max_ns"]
    return {key: row[key] for key in keys}


def whole_stack(call, callers):
    return (*callers, call.name)


def test_table(log):
    assert luge("report").stdout == (
        "      calls   total    self  median     p99     max  function\n"
        "          1  1.50us   870ns  1.50us  1.50us  1.50us  main\n"
        "          2   500ns   450ns   500ns   500ns   500ns  walk\n"
        "          3   180ns   180ns    50ns   100ns   100ns  parse\n"
    )


@pytest.mark.parametrize(
    "ns, shown",
    [
        (999, "999ns"),
        (1000, "1.00us"),
        (9994, "9.99us"),
        (9995, "10.0us"),
        (999_499, "999us"),
        (999_500, "1.00ms"),
        (12_345_678, "12.3ms"),
        (1_500_000_000, "1.50s"),
        (86_400 * 10**9, "86400s"),
    ],
)
def test_times_have_three_digits(ns, shown):
    make_log("luge.xray", [Call("f", 0, ns)])
    assert luge("report").stdout.splitlines()[1].split() == ["1", *[shown] * 5, "f"]


def test_replay_keeps_its_columns():
    times = [(0, 5), (10**10 - 4095, 10**10), (10**10, 10**10 + 4096), (10**11, 10**13)]
    make_log("luge.xray", [Call("f", *pair) for pair in times])
    assert luge("replay").stdout == (
        "thread 101, process 100 app\n"
        "         start    time  function\n"
        "  0.000000000s     5ns  f\n"
        "  9.999995905s  4.10us  f\n"
        " 10.000000000s  4.10us  f\n"
        "100.000000000s   9900s  f\n"
    )


def test_report_agrees_with_a_model(random_log):
    found = {row["function"]: figures(row) for row in rows()}
    assert found == model(random_log, lambda call, _: call.name)


def test_tree_agrees_with_a_model(random_log):
    found, stack = {}, ()
    for row in rows("--tree"):
        stack = (*stack[: row["depth"]], row["function"])
        assert stack not in found
        found[stack] = figures(row)
    assert found == model(random_log, whole_stack)


def test_folded_stacks_agree_with_a_model(random_log):
    expected = model(random_log, whole_stack)
    assert folded() == {";".join(stack): row["self_ns"] for stack, row in expected.items()}


def test_slowest_agrees_with_a_model(random_log):
    calls = [(c, callers) for c, callers in sum(random_log, []) if c.name == "a"]
    calls.sort(key=lambda pair: -pair[0].duration)
    found = rows("--slowest", 5, "--only", "a")
    assert [(r["start_ns"], r["duration_ns"], r["callers"]) for r in found] == [
        (call.start, call.duration, list(reversed(callers))) for call, callers in calls[:5]
    ]


@pytest.mark.parametrize("last", [1, 9, 10**6])
def test_replay_agrees_with_a_model(random_log, last):
    expected = []
    for calls in random_log:
        callers = calls[-last:][0][1]
        passed = len(calls) - len(calls[-last:]) - len(callers)
        expected += ["  " * depth + name for depth, name in enumerate(callers)]
        if passed:
            expected.append(
                "  " * len(callers) + f"... {passed:,} earlier call" + "s" * (passed > 1)
            )
        expected += ["  " * len(callers) + call.name for call, callers in calls[-last:]]
    assert replayed("--last", last) == expected
    if last == 10**6:
        assert replayed() == expected


def test_percentiles_stay_exact_past_one_table():
    random, now, calls = Random(1), 0, []
    for _ in range(600_000):
        calls.append(Call("f", now, now := now + random.randrange(2**30)))
    make_log("luge.xray", calls)
    assert figures(rows()[0]) == model([[(c, ()) for c in calls]], lambda c, _: c.name)["f"]


def test_sort_and_top(log):
    assert [r["function"] for r in rows("--sort", "calls", "--top", 2)] == ["parse", "walk"]
    assert [r["function"] for r in rows("--sort", "name")] == ["main", "parse", "walk"]
    tree = rows("--tree", "--sort", "calls", "--top", 1)
    assert [(r["function"], r["calls"]) for r in tree] == [("main", 1), ("parse", 2)]


def test_diff_of_every_figure(log):
    make_log("old.xray", [Call("main", 0, 1400, [Call("gone", 0, 20), Call("parse", 20, 900)])])
    table = luge("report", "--diff", "old.xray", "--sort", "total").stdout
    assert [line.split() for line in table.splitlines()[1:]] == [
        "3 +2 180ns -700ns 180ns -700ns 50ns -830ns 100ns -780ns 100ns -780ns parse".split(),
        "2 +2 500ns +500ns 450ns +450ns 500ns - 500ns - 500ns - walk".split(),
        "1 0 1.50us +100ns 870ns +370ns 1.50us +100ns 1.50us +100ns 1.50us +100ns main".split(),
        "0 -1 0ns -20ns 0ns -20ns - - - - - - gone".split(),
    ]
    tree = rows("--diff", "old.xray", "--tree", "--depth", 2, "--sort", "total")
    assert [(r["function"], r["total_ns"], r["other_total_ns"]) for r in tree] == [
        ("main", 1500, 1400),
        ("parse", 130, 880),
        ("walk", 500, 0),
        ("gone", 0, 20),
    ]


def server_log(path, seed, requests, slower=(), stall_in=None, speed=1):
    """A main loop that serves requests, with jitter in every call."""
    random, now, calls = Random(seed), 0, []
    costs = {"parse": 900, "hash": 30, "reply": 2000}
    for request in range(requests):
        now += 5000
        for name, cost in costs.items():
            time = cost * speed * dict(slower).get(name, 1) * random.uniform(0.5, 1.5)
            time += 10**7 * (name == stall_in and request % 400 == 7)
            calls.append(Call(name, now, now := now + round(time)))
    return make_log(path, [Call("main", 0, now, calls)])


@pytest.mark.parametrize("requests", [700, 2000, 6000])
@pytest.mark.parametrize("stall_in", ["parse", "hash"])
def test_diff_finds_the_regression_in_runs_of_any_length(requests, stall_in):
    old = server_log("old.xray", 1, 2000)
    new = server_log("new.xray", 2, requests, {"hash": 10}, stall_in)
    assert [row["function"] for row in rows(new, "--diff", old)] == ["hash"]
    assert [row["effect_ns"] < 0 for row in rows(old, "--diff", new, "--only", "hash")] == [True]
    everything = rows(new, "--diff", old, "--all")
    assert [row["within_noise"] for row in everything] == [False, True, True, True]
    assert sum(row["stalled_ns"] for row in everything) // 10**7 == -(-requests // 400)
    assert 850 < everything[0]["change_percent"] < 950


def test_diff_table():
    make_log("old.xray", [Call("main", 0, 900, [Call("f", 0, 100), Call("gone", 100, 120)])])
    make_log("luge.xray", [Call("main", 0, 1080, [Call("f", 0, 250), Call("new", 250, 300)])])
    assert luge("report", "--diff", "old.xray").stdout.splitlines()[:7] == [
        "      calls  before   after   change  noise  effect  function",
        "          1   100ns   250ns    +150%   0.0%  +150ns  f",
        "          1       -  50.0ns        -      -   +50ns  new",
        "          0  20.0ns       -        -      -   -20ns  gone",
        "",
        "Self time per call in 1 log against 1; effect is the change times the calls.",
        "Rows within the noise are left out: 1. --all shows them.",
    ]
    tree = rows("--diff", "old.xray", "--tree", "--top", 1)
    assert [(r["function"], r["within_noise"]) for r in tree] == [("main", True), ("f", False)]


def test_diff_mentions_a_function_that_is_called_more_often():
    def requests(path, count, hashes):
        names = ["read", "parse", "reply", *["hash"] * hashes] * count
        return make_log(path, [Call(name, 10 * i, 10 * i + 5) for i, name in enumerate(names)])

    table = luge("report", requests("new.xray", 300, 20), "--diff", requests("old.xray", 100, 2))
    assert "hash has 10 times the calls" in table.stdout


def test_several_logs_tell_the_noise_between_runs():
    old = [server_log(f"old{i}.xray", i, 500, speed=s) for i, s in enumerate([1, 1.1, 0.9])]
    new = [
        server_log(f"new{i}.xray", 9 + i, 500, {"hash": 3}, speed=s)
        for i, s in enumerate([1.2, 1, 1.1])
    ]
    assert rows(new[0], "--diff", old[0])[0]["function"] == "reply"
    assert [row["function"] for row in rows(*new, "--diff", "old*.xray")] == ["hash"]
    assert rows(*new, "--diff", "old*.xray") == rows(*new, *(f"--diff={log}" for log in old))


def test_stalls_count_when_every_log_has_them():
    old = [server_log(f"old{i}.xray", i, 500) for i in range(3)]
    new = [server_log(f"new{i}.xray", 9 + i, 500, stall_in="parse") for i in range(3)]
    assert "they grew most in parse" in luge("report", new[0], "--diff", old[0]).stdout
    assert rows(new[0], *old[1:], "--diff", "old*.xray") == []
    (row,) = rows(*new, "--diff", "old*.xray")
    assert (row["function"], row["stalled_ns"]) == ("parse", 0) and row["effect_ns"] > 1.9 * 10**7


def test_a_limit_fails_only_what_is_slower():
    old, new = server_log("old.xray", 1, 500), server_log("new.xray", 2, 900, {"parse": 1.5})
    failed = luge("report", new, "--diff", old, "--fail-above", "20%", status=3)
    assert re.fullmatch(r"luge: parse is [45]\d\.\d% slower; the limit is 20%\n", failed.stderr)
    assert "parse" in failed.stdout
    luge("report", new, "--diff", old, "--fail-above", 70)
    luge("report", old, "--diff", new, "--fail-above", 20)
    assert "need --diff" in luge("report", new, "--fail-above", 20, status=2).stderr
    assert "a percentage" in luge("report", "--diff", old, "--fail-above", "x", status=2).stderr


def test_a_limit_counts_a_new_function_against_the_whole_run():
    old = make_log("old.xray", [Call("main", 0, 1000)])
    new = make_log("new.xray", [Call("main", 0, 1300, [Call("added", 0, 300)])])
    assert "adds 30.0%" in luge("report", new, "--diff", old, "--fail-above", 25, status=3).stderr
    luge("report", new, "--diff", old, "--fail-above", 35)


def test_flame_diff():
    calls = [Call("slower", 0, 100), Call("faster", 100, 400), Call("gone", 400, 450)]
    make_log("old.xray", [Call("main", 0, 950, calls)])
    make_log(
        "luge.xray", [Call("main", 0, 900, [Call("slower", 0, 300), Call("faster", 300, 400)])]
    )
    assert luge("flame", "--diff", "old.xray", "-f", "folded").stdout.splitlines() == [
        "main 500 500",
        "main;faster 300 100",
        "main;gone 50 0",
        "main;slower 100 300",
    ]
    luge("flame", "--diff", "old.xray", "-o", "flame.svg")
    drawn = frames("flame.svg")
    assert {name: frame.find(f"{SVG}rect").get("fill") for name, frame in drawn.items()} == {
        "main": "hsl(0,0%,88%)",
        "faster": "hsl(215,90%,62%)",
        "slower": "hsl(0,90%,62%)",
    }
    assert "was 100ns (+200.0%)" in drawn["slower"].find(f"{SVG}title").text
    assert "gone: 1." in Path("flame.svg").read_text()


def mangled(*parts, parameters="v"):
    return "_ZN" + "".join(f"{len(part)}{part}" for part in parts) + "E" + parameters


def shown_names(columns, *arguments):
    table = luge("report", "--sort", "name", *arguments, env={"COLUMNS": str(columns)}).stdout
    return [line[53:] for line in table.splitlines()[1:]]


def test_names_fit_the_terminal():
    library = ["nlohmann", "json_abi_v3_11_2", "detail"]
    symbols = [
        mangled(*library, "serializer", "dump"),
        mangled(*library, "lexer", "skip_whitespace"),
        mangled("client", "networking", "Connection", "close"),
        mangled("server", "networking", "Connection", "close"),
        mangled("storage", "Table", "find", parameters="iPKc"),
        mangled("storage", "Table", "find", parameters="dPKc"),
    ]
    make_log("luge.xray", [Call(name, i, i + 1) for i, name in enumerate(symbols)])
    assert shown_names(80) == [
        "client::...::close()",
        "...::skip_whitespace()",
        "...::serializer::dump()",
        "server::...::close()",
        "...::find(double, ...)",
        "...::Table::find(int, ...)",
    ]
    assert "nlohmann::detail::serializer::dump()" in shown_names(200)
    assert all("..." not in name for name in shown_names(80, "--full-names"))


@pytest.mark.parametrize("seed", range(5))
def test_fitted_names_stay_different(seed):
    random, words = Random(seed), ["a", "io", "detail", "Connection", "basic_stream_buffer"]
    symbols = {
        mangled(
            *random.choices(words, k=random.randint(1, 4)),
            random.choice(["get", "close"]),
            parameters="".join(random.choices(["i", "d", "PKc"], k=random.randint(1, 3))),
        )
        for _ in range(150)
    }
    make_log("luge.xray", [Call(name, i, i + 1) for i, name in enumerate(sorted(symbols))])
    for columns in (70, 80, 100):
        names = shown_names(columns)
        assert len(set(names)) == len(symbols)
        assert max(map(len, names)) <= columns - 53


def test_output_never_overwrites_an_input(log):
    make_log("old.xray", [Call("main", 0, 1)])
    for command in [["report"], ["replay"], ["flame"], ["report", "old.xray", "--diff", log]]:
        before = Path(log).read_bytes()
        assert "input" in luge(*command, "-o", log, status=1).stderr
        assert Path(log).read_bytes() == before


def test_modes_that_exclude_each_other(log):
    assert "only one of" in luge("report", "--slowest", 1, "--tree", status=2).stderr
    assert "do not go with" in luge("report", "--slowest", 1, "--top", 1, status=2).stderr


@pytest.mark.parametrize("words", ["report --slowest", "report --top", "replay --last"])
def test_a_count_of_zero_is_refused(log, words):
    assert "a number from 1" in luge(*words.split(), 0, status=2).stderr


def test_a_window_marks_what_it_clips(log):
    window = ["--from", "260ns", "--to", "450ns"]
    assert replayed(*window) == [
        "main [began earlier] [still open]",
        "  parse [began earlier]",
        "  walk [still open]",
    ]
    assert [(r["total_ns"], r["clipped_calls"]) for r in rows(*window)] == [
        (190, 1),
        (50, 1),
        (20, 1),
    ]
    assert "main [clipped]" in luge("report", *window).stdout


def test_hidden_calls_count_as_their_callers_in_a_flame(log):
    assert folded("--skip", "walk") == {"main": 1320, "main;parse": 180}


def test_cuts_that_leave_nothing(log):
    assert rows("--min-duration", "1s") == []
    assert rows("--min-duration", "1s", "--slowest", 1) == []
    assert replayed("--min-duration", "1s", "--last", 1) == []
    luge("flame", "--min-duration", "1s", "-o", "flame.svg")
    assert frames("flame.svg") == {}


def test_svg_places_frames_by_time():
    children = [Call("b", 0, 500_000), Call("tiny", 500_000, 500_001), Call("a", 600_000, 850_000)]
    make_log("luge.xray", [Call("main", 0, 10**6, children)])
    luge("flame", "-o", "flame.svg")
    places = {
        name: [float(frame.get(key).rstrip("%")) for key in ["x", "width", "y"]]
        for name, frame in frames("flame.svg").items()
    }
    assert places == {"main": [0, 100, 0], "a": [0, 25, 18], "b": [25, 50, 18]}
    assert "too narrow to draw: 1." in Path("flame.svg").read_text()


def test_hostile_names_stay_text():
    make_log("<a&b>.xray", [Call(n, 100 * i, 100 * i + 50) for i, n in enumerate(HOSTILE)])
    for command in [
        ["report"],
        ["report", "--slowest", 99],
        ["report", "-f", "csv"],
        ["replay"],
        ["flame", "-f", "folded"],
    ]:
        lines = luge(*command, "<a&b>.xray", text=False).stdout.decode().split("\n")[:-1]
        assert len(lines) == len(HOSTILE) + {"report": 1, "replay": 2, "flame": 0}[command[0]]
        assert not re.search(r"[\x00-\x1f\x7f-\x9f]", "".join(lines))
    assert not any(";" in stack for stack in folded("<a&b>.xray"))

    assert {r["symbol"] for r in rows("<a&b>.xray")} >= {n for n in HOSTILE if "utf8" not in n}
    table = luge("report", "-f", "csv", "<a&b>.xray").stdout
    symbols = {row["symbol"] for row in csv.DictReader(io.StringIO(table))}
    assert len(symbols) == len(HOSTILE)
    assert symbols >= {*HOSTILE[:3], "größe_関数", "line\\x0abreak", "'=1+1"}
    luge("flame", "<a&b>.xray", "-o", "flame.svg")
    assert len(frames("flame.svg")) == len(HOSTILE)
    assert set(frames("flame.svg")) >= {*HOSTILE[:3], "größe_関数"}


def test_every_report_marks_partial_counts():
    make_log("luge.xray", [Call("main", 0, 90, [Call("hot", 10, 20)])], switched_off=["hot"])
    for command in [
        ["report"],
        ["report", "--tree"],
        ["report", "--slowest", 2],
        ["report", "--diff", "luge.xray", "--all"],
        ["replay"],
        ["flame"],
        ["flame", "-f", "folded"],
    ]:
        output = luge(*command).stdout
        assert "hot [partial]" in output
        assert "main [partial]" not in output
    assert [(r["function"], r["partial"]) for r in rows()] == [("main", False), ("hot", True)]


def test_skip_list_names_exactly_the_partial_functions():
    hot = ["_ZN1a1bEv", "st*r", "q?", "[x]", "#hash", " blank ", "back\\slash", "new\nline"]
    cold = ["star", "qq", "x", "blank", "backslash"]
    calls = [Call(name, i, i + 1) for i, name in enumerate(hot + cold)]
    make_log("luge.xray", calls, switched_off=hot)
    luge("report", "--skip-list", "-o", "hot.txt")
    assert {row["symbol"] for row in rows("--skip", "@hot.txt")} == set(cold)


def test_a_cut_log_is_reported_in_the_output():
    make_log("whole.xray", [Call("f", 10 * i, 10 * i + 5) for i in range(100)])
    Path("luge.xray").write_bytes(Path("whole.xray").read_bytes()[:-500])
    result = luge("report", "-f", "json")
    report = json.loads(result.stdout)
    assert 50 < report["rows"][0]["calls"] < 100
    assert report["warnings"][0] in result.stderr
    assert report["warnings"][0] in luge("flame").stdout


def test_deep_recursion_gives_output_in_proportion():
    depth = 100_000
    call = Call("f", depth, depth + 1)
    for start in reversed(range(depth)):
        call = Call("f", start, call.end + 1, [call])
    make_log("luge.xray", [call])
    assert rows()[0]["total_ns"] == call.duration
    for command in [["report", "--tree"], ["replay"]]:
        lines = luge(*command).stdout.splitlines()
        assert lines[-1].endswith("[100,000] f")
        assert max(map(len, lines)) < 200
    assert len(luge("flame").stdout) < 300 * depth
    for command in ["flame -f folded", "stack --all-stacks --stack-format flame"]:
        result = luge(*command.split())
        lines = [line.rsplit(" ", 1) for line in result.stdout.splitlines()]
        assert sum(int(time) for _, time in lines) == call.duration
        assert lines[-1][0].rstrip(";").endswith("f;f;[...];f") and "[...]" in result.stderr
        assert len(result.stdout) < 20 * depth


def test_finds_the_slow_request(native):
    native.record(native.build(EXAMPLE))
    calls = {row["function"]: row["calls"] for row in rows()}
    assert (calls["handle_request"], calls["read_disk"]) == (2000, 1)
    (slow,) = rows("--slowest", 1, "--only", "read_disk")
    assert slow["duration_ns"] >= 8_000_000
    assert slow["callers"] == ["look_up", "handle_request", "serve"]


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_source_lines(compiler):
    luge("cc", compiler, "-O2", "-g", "-pthread", EXAMPLE, "-o", "app")
    luge("record", "--", "./app")
    source = EXAMPLE.read_text().splitlines()

    def check():
        for row in rows("--lines"):
            path, line = row["source"].rsplit(":", 1)
            assert path == str(EXAMPLE)
            assert f"{row['symbol'].split('.')[0]}(" in source[int(line) - 2]

    check()
    run("objcopy", "--only-keep-debug", "app", "app.debug")
    run("objcopy", "--strip-debug", "app")
    check()
    Path("app.debug").unlink()
    assert "build it with -g" in luge("report", "--lines").stderr
    luge("cc", compiler, "-O1", "-g", "-pthread", EXAMPLE, "-o", "app")
    assert "rebuilt" in luge("report", "--lines").stderr
    assert {row["source"] for row in rows("--lines")} == {None}


def test_replay_shows_what_led_up_to_a_crash(native):
    native.record(native.build("last_words.c"), status=None)
    # Any call may have waited or faulted, as the machine's load has it.
    lines = [re.sub(r" \[(blocked|preempted|[\d,]+ ).*", "", x) for x in replayed("--last", 3)]
    assert [line for line in lines if not re.search(r"\* (blocked|preempted)", line)] == [
        "main [still open]",
        "  ... 99 earlier calls",
        "  step",
        "  * steps = 100",
        "  request (GET /\\x1b) [still open]",
        "    * checked (twice)",
        "    give_up [still open]",
    ]
    (slow,) = rows("--slowest", 1, "--only", "request")
    assert (slow["detail"], slow["clipped"]) == ("GET /\\x1b", True)
