"""`luge why` on logs whose times are chosen."""

import csv
import io
import re
from random import Random

import pytest
from explaining import changes, incidents
from made_logs import PID, Call, make_log, random_calls
from support import luge

US, MS = 1000, 1000_000


def lay_out(start, name, own, *children):
    """A call is (name, its own time, children...)."""
    calls, now = [], start
    for child in children:
        calls.append(lay_out(now, *child))
        now = calls[-1].end
    return Call(name, start, now + own, calls)


def request(parse=10 * US, lookups=2, extra=()):
    query = ("query", 5 * US, *[("lookup", 20 * US)] * lookups)
    return ("handle", 5 * US, ("parse", parse), query, *extra)


USUAL_NS = lay_out(0, *request()).duration


def server(*odd, others=()):
    """The event loop waits far longer than any request takes, and so does an idle thread."""
    requests = [request()] * 30 + [*odd] + [request()] * 30
    rounds = [
        ("process_events", US, ("epoll_wait", 900 * MS if number % 25 == 9 else US), each)
        for number, each in enumerate(requests)
    ]
    main = lay_out(0, "main", US, ("event_loop", US, *rounds))
    naps = [("wait_for_job", time) for time in (MS, MS, MS, MS, main.end - 5 * MS)]
    return make_log("luge.xray", [main], [lay_out(0, "idle_thread", US, *naps)], *others)


SLOWER = request(parse=50 * MS)
MORE_OFTEN = request(lookups=2000)
NEW = request(extra=[("rotate", US, ("compress", 30 * MS))])


@pytest.mark.parametrize("flags", [[], ["--only", "handle"]], ids=["guess", "only"])
@pytest.mark.parametrize(
    "odd, path, changed, words",
    [
        (SLOWER, ["parse"], {"parse": ["slower"]}, "5,000 times slower"),
        (MORE_OFTEN, ["query", "lookup"], {"lookup": ["more_calls"]}, "1,000 times as often"),
        (NEW, ["rotate", "compress"], {"rotate": ["new"]}, "rotate  <- new"),
    ],
    ids=["slower", "more_often", "new"],
)
def test_it_says_what_is_different(odd, path, changed, words, flags):
    server(odd)
    first = incidents(*flags)[0]
    assert (first["function"], first["path"]) == ("handle", ["handle", *path])
    assert (first["duration_ns"], first["usual_ns"]) == (lay_out(0, *odd).duration, USUAL_NS)
    assert (first["log"], first["args"], first["holder"]) == ("luge.xray", {}, None)
    assert changes(first) == changed
    result = luge("why", *flags)
    assert words in result.stdout
    assert ("a guess" in result.stdout) == (not flags)
    assert ("a guess" in luge("why", *flags, "-f", "csv").stderr) == (not flags)


def test_a_line_has_the_clock_the_times_and_the_repeats():
    server(MORE_OFTEN)
    line = luge("why", env={"TZ": "UTC"}).stdout.splitlines()[0]
    assert re.split(" +", line) == [
        *("1", "22:13:20.901", "40.0ms", "(usual", "60.0us)"),
        *("handle", ">", "query", ">", "lookup", "x2,000", "cause", "unknown", "luge.xray"),
    ]


def test_a_log_without_waits_gives_no_cause():
    server(SLOWER)
    (only,) = incidents()
    assert (only["cause"], only["cpu_ns"]) == (None, None)
    assert "no waits" in only["hints"][0]


def test_the_path_follows_the_excess_and_not_the_time():
    frames = [("frame", US, ("draw", 10 * MS), ("log", US))] * 20
    frames[7] = ("frame", US, ("draw", 10 * MS), ("log", 6 * MS))
    make_log("luge.xray", [lay_out(0, "main", US, *frames)])
    assert incidents("--only", "frame")[0]["path"] == ["frame", "log"]


def test_a_child_that_few_calls_have_is_rare():
    flush = request(extra=[("flush", US)])
    server(*[flush] * 20, request(extra=[("flush", 20 * MS)]))
    assert changes(incidents()[0]) == {"flush": ["rare", "slower"]}


def test_time_that_is_spread_ends_the_path():
    server(request(extra=[(f"step{number}", 10 * MS) for number in range(8)]))
    (only,) = incidents()
    assert only["path"] == ["handle"]
    assert changes(only) == {f"step{number}": ["new"] for number in range(8)}


def test_alike_incidents_stand_together():
    server(request(parse=50 * MS), NEW, request(parse=20 * MS), request(parse=10 * MS))
    found = [(row["group"], row["path"][-1]) for row in incidents()]
    assert found == [(1, "parse"), (1, "parse"), (1, "parse"), (2, "compress")]
    lines = luge("why", "--explain", 4).stdout.splitlines()
    assert ["likewise" in line for line in lines[:4]] == [False, True, True, False]
    assert lines[7].startswith("Call 4 ") and any("rotate  <- new" in line for line in lines)
    assert len(incidents("--top", 2)) == 2
    assert "has only 4" in luge("why", "--explain", 5, status=2).stderr


def test_it_says_what_other_threads_did():
    busy = lay_out(0, "worker", MS, ("early", 890 * MS), ("job", US, ("sort", 80 * MS)))
    server(SLOWER, others=[[busy], [lay_out(0, "over_by_then", MS)]])
    paths = {other["tid"]: other["path"] for other in incidents()[0]["meanwhile"]}
    assert paths == {PID + 2: ["idle_thread", "wait_for_job"], PID + 3: ["worker", "job", "sort"]}
    assert f"thread {PID + 3}: in worker > job > sort" in luge("why").stdout


def test_a_recursion_is_one_incident_with_a_short_path():
    deep = Call("leaf", 5000, 5000 + 50 * MS)
    for _ in range(4999):
        deep = Call("walk", deep.start - 1, deep.end + 1, [deep])
    make_log("luge.xray", [Call("walk", 0, 0), deep])
    slow, quick = incidents("--only", "walk")
    assert (slow["path"], quick["duration_ns"]) == (["walk", "walk", "leaf"], 0)
    assert slow["usual_ns"] is None and any("too few" in hint for hint in slow["hints"])


def test_a_long_call_is_found_among_very_many_paths():
    crowd = [(f"a{i}", 1, *[(f"b{j}", 1) for j in range(100)]) for i in range(200)]
    server(request(extra=[*crowd, ("late", US, ("culprit", 40 * MS))]))
    assert incidents()[0]["path"] == ["handle", "late", "culprit"]


def test_a_program_without_requests_is_told_what_to_give():
    make_log("luge.xray", [lay_out(0, "main", MS, ("work", MS))])
    result = luge("why")
    assert (result.stdout, "--only GLOB" in result.stderr) == ("", True)
    assert incidents() == [] == incidents("--only", "nothing")


def test_names_stay_text():
    name = 'a"\x1b[2J,\n\udcff'
    server(request(extra=[(name, 30 * MS)]))
    assert incidents()[0]["path"][-1] == name.replace("\udcff", "\xff")
    assert "\x1b" not in luge("why").stdout
    (row,) = csv.DictReader(io.StringIO(luge("why", "-f", "csv").stdout))
    assert row["path"].startswith('handle;a"\\x1b')


def test_a_long_path_fits_the_terminal():
    chain = ("the_culprit", 30 * MS)
    for number in range(30):
        chain = (f"layer_{number}", US, chain)
    server(request(extra=[chain]))
    line = luge("why", env={"COLUMNS": "132"}).stdout.splitlines()[0]
    assert len(line) <= 132 and re.search(
        r"handle > layer_29 > \.\.\. > .*layer_0 > the_culprit", line
    )
    assert len(incidents()[0]["path"]) == 32


@pytest.mark.parametrize("seed", range(8))
def test_random_calls(seed):
    """The incidents are the slowest outermost calls, and each path lies within its call."""
    random = Random(seed)
    threads = [random_calls(random, "abcdefgh", 0, 10**7, 5) for _ in range(3)]
    threads[0].insert(0, Call("a", 0, 0))
    make_log("luge.xray", *threads, events_per_buffer=50)
    every = [pair for calls in threads for top in calls for pair in top.walk()]
    calls = [call for call, callers in every if call.name == "a" and "a" not in callers]
    lengths = sorted(call.duration for call in calls)
    found = incidents("--only", "a")
    assert sorted(row["duration_ns"] for row in found) == lengths[-10:]
    for row in found:
        assert row["usual_ns"] == (lengths[len(lengths) // 2] if len(lengths) > 2 else None)
        call = next(
            c for c in calls if (c.start, c.duration) == (row["start_ns"], row["duration_ns"])
        )
        assert set(row["path"]) <= {inner.name for inner, _ in call.walk()}
        assert row["parts"][0]["total_ns"] == call.duration
    luge("why")
