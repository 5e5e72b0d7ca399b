"""`luge top`: its figures against those that the program counts itself, and its screen in tmux."""

import contextlib
import csv
import json
import os
import random
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest
from attaching import PATIENCE_S, code_of, has_code, rows, running, started, status, wait_until
from support import FULL, LUGE, NATIVE, luge, run

EXACT = ["--budget", "0"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return NATIVE.build("watched.cc", "-std=c++17", output=tmp_path_factory.mktemp("top") / "app")


def own_counts():
    counts = dict(line.split() for line in Path("counts").read_text().splitlines())
    return {name: int(count) for name, count in counts.items() if count != "0"}


def rows_of(text):
    return {row["function"]: row for row in json.loads(text)["rows"]}


def top(program, orders, *flags):
    return rows_of(luge("top", "-f", "json", *flags, "--", program, input=orders).stdout)


def calls_of(found):
    return {name: found[name]["calls"] for name in own_counts()}


def tell(app, order):
    print(order, file=app.stdin, flush=True)
    assert app.stdout.readline() == "done\n"


@contextlib.contextmanager
def watching(pid, *flags):
    """Until Ctrl-C. Then it has `rows`."""
    pipe = subprocess.PIPE
    with started(LUGE, "top", pid, "-f", "json", *flags, stdout=pipe, stderr=pipe) as tool:
        assert "watching process" in (line := tool.stderr.readline()), line
        yield tool
        tool.send_signal(signal.SIGINT)
        table, tool.errors = tool.communicate(timeout=PATIENCE_S)
    assert tool.returncode == 0, tool.errors
    tool.table, tool.rows = json.loads(table), rows_of(table)


@pytest.mark.parametrize("seed", range(4 if FULL else 1))
def test_counts_and_times_add_up_over_many_parts(program, seed):
    chance = random.Random(seed)
    orders = [f"tree {chance.randrange(1, 10 ** chance.randrange(1, 7))}" for _ in range(12)]
    found = top(program, "\n".join([f"seed {seed}", "tree 600000", *orders]), *EXACT)
    assert calls_of(found) == own_counts()
    assert sum(row["self_ns"] for row in found.values()) == found["main"]["total_ns"]
    assert found["main"]["max_ns"] == found["main"]["total_ns"] >= found["grow"]["total_ns"]
    for row in found.values():
        assert (row["clipped_calls"], row["partial"]) == (0, False)
        assert row["median_ns"] <= row["p99_ns"] <= row["max_ns"] <= row["total_ns"]


def test_a_call_that_spans_a_refresh_counts_once_and_whole(program):
    found = top(program, "nap 1\nnap 1100\nnap 2\n", *EXACT)
    nap = found["nap"]
    assert (nap["calls"], nap["clipped_calls"]) == (3, 0)
    assert nap["total_ns"] - 3e6 >= nap["max_ns"] >= 1.1e9 * 0.999
    assert nap["median_ns"] >= 2e6 * 63 / 64


def test_threads_and_workers_that_come_and_go_give_the_rows_of_a_report(program):
    orders = "threads 300\nworkers 40\n" + FULL * "nap 2100\nthreads 300\nworkers 40\n"
    found = top(program, orders, *EXACT)
    assert calls_of(found) == own_counts()
    luge("record", "--", program, input=orders)

    def counts(table):
        return {
            name: (row["calls"], row["clipped_calls"], list(row)) for name, row in table.items()
        }

    assert counts(found) == counts(rows())


def test_the_default_budget_marks_what_it_hides(program):
    found = top(program, "tiny 30000000\nnap 1\n")
    tiny = found["tiny"]
    assert tiny["partial"] or tiny["calls"] == 30_000_000
    assert tiny["partial"] or tiny["estimated_calls"]
    assert (found["nap"]["calls"], found["nap"]["partial"]) == (1, False)


@pytest.mark.full
def test_calls_that_min_duration_takes_back_are_not_counted(program):
    """The thread is within such calls at each refresh."""
    orders = "nap 1\n" * 2200 + "nap 600\n"
    found = top(program, orders, *EXACT, "--min-duration", "500ms", "--only", "nap")
    assert found["nap"]["total_ns"] >= found["nap"]["calls"] * 500e6 > 0


def test_a_running_process_is_counted_and_left_as_it_was(program):
    with running(program) as app:
        code = code_of(app.pid)
        with watching(app.pid, *EXACT) as tool:
            for order in "tree 5000", "threads 3", "workers 2":
                tell(app, order)
        assert has_code(app.pid, code)
        assert os.listdir() == []
    assert calls_of(tool.rows) == own_counts()
    assert tool.rows["main"]["clipped_calls"] == tool.rows["main"]["calls"]


@pytest.mark.parametrize("wakes", [True, False])
def test_a_wait_that_began_before_counts_as_blocked(program, wakes):
    """`main` waits for its input."""
    with running(program) as app, watching(app.pid, "--only", "main", "--only", "tiny") as tool:
        time.sleep(0.3)
        if wakes:
            tell(app, "tiny 1")
    main = tool.rows["main"]
    assert main["cpu_ns"] + main["blocked_ns"] + main["preempted_ns"] == main["total_ns"]
    assert main["cpu_ns"] < 0.1e9 < main["blocked_ns"]


@pytest.mark.full
def test_lost_calls_are_counted(program):
    with (
        running(program) as app,
        watching(app.pid, *EXACT, "--ring", "1M", "--only", "tiny") as tool,
    ):
        tool.send_signal(signal.SIGSTOP)
        wait_until(lambda: status(tool.pid, "State").startswith("T"))
        tell(app, "tiny 200000")
        tool.send_signal(signal.SIGCONT)
    (lost,) = re.findall(r"(\d+) calls were lost", "\n".join(tool.table["warnings"]))
    assert tool.rows["tiny"]["calls"] + int(lost) == 200000
    assert f"{lost} calls were lost" in tool.errors


@pytest.mark.full
def test_memory_does_not_follow_the_events(program):
    """They take 320 MB."""
    with running(program) as app, watching(app.pid, *EXACT) as tool:
        tell(app, "tiny 20000000")
        assert int(status(tool.pid, "VmHWM").split()[0]) < 64 << 10
    assert tool.rows["tiny"]["calls"] == 20_000_000


def test_formats_order_and_the_commands_own_output(program):
    def table(*flags):
        return luge("top", *EXACT, *flags, "--", program, input="tiny 7\nnap 1\nnap 1\n")

    text = table("--sort", "calls").stdout.splitlines()
    assert text[0] == "ready"
    assert re.fullmatch(" +7 .* tiny", text[text.index("fine") + 2])
    result = table("-f", "csv", "--only", "tiny", "--only", "nap", "--sort", "name", "--top", "1")
    assert [row["function"] for row in csv.DictReader(result.stdout.splitlines())] == ["nap"]
    assert "fine" in result.stderr


def test_it_exits_as_the_command_did_and_ends_it_in_time():
    result = luge("top", "--", "sh", "-c", "exit 3", status=3)
    assert "nothing was recorded" in result.stderr
    assert rows_of(luge("top", "--for", "10ms", "-f", "json", "--", "sleep", "1000").stdout) == {}


def test_triggers_save_their_calls(program):
    top(program, "nap 20\n", "--trigger", "nap>10ms", "-o", "app.xray")
    assert rows("app.slow-1.xray")["nap"]["calls"] == 1
    assert not Path("app.xray").exists()


@pytest.mark.parametrize("words", ["", "./app", "1 2", "--", "--workers -- true", "1 --budget x"])
def test_bad_arguments(words):
    assert re.search("pid|percentage", luge("top", *words.split(), status=2).stderr)


class Terminal:
    def __init__(self, *command):
        line = shlex.join(map(str, command)) + "; echo status $?; exec sleep 1000"
        self.tmux("new-session", "-d", "-x80", "-y24", "sh", "-c", line)

    @staticmethod
    def tmux(*words):
        return run("tmux", "-f", "/dev/null", "-S", "tmux.socket", *words).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def shows(self, pattern):
        def matches():
            self.text = self.tmux("capture-pane", "-p")
            return re.search(pattern, self.text, re.M)

        try:
            wait_until(matches)
        except AssertionError:
            pytest.fail(f"no {pattern} in\n{self.text}")


@contextlib.contextmanager
def terminal(*command):
    screen = Terminal(*command)
    try:
        yield screen
    finally:
        screen.tmux("kill-server")


def test_the_screen_sorts_filters_and_saves(program):
    flags = [*EXACT, "--skip", "std::*"]
    with running(program) as app, terminal(LUGE, "top", app.pid, *flags) as screen:
        screen.shows(r"calls/s +total +self +median +p99 +max +function")
        for order in "tiny 1000", "nap 2", "names 5":
            tell(app, order)
        screen.press("a", "c")
        screen.shows(r"function\n.* tiny\n(.*append_and_synchronize.*\n){2}")
        assert len(set(re.findall(r"\S*append_and_synchronize.*", screen.text))) == 2
        screen.shows(r"^tiny\n1,000 calls.*\n.* to .* #+$")
        screen.press("Down")
        screen.shows(r"^storage::.*\n5 calls")
        screen.press("/", "N", "a", "p", "Enter")
        screen.shows(r"function\n.* nap\n\n")
        screen.tmux("resize-window", "-x20", "-y3")
        screen.shows(r"\A.*>\n.*\nfilter: Nap")
        screen.tmux("resize-window", "-x80", "-y24")
        screen.press("w")
        screen.shows(r"saved .* in luge.top-1.xray")
        screen.press("q")
        screen.shows(r" 1,000 .* tiny$(.|\n)*^status 0")
    assert rows("luge.top-1.xray")["tiny"]["calls"] == 1000


def test_a_commands_output_waits_until_the_screen_is_closed(program):
    script = f"echo early; echo tiny 3 | {program}; exec sleep 1000"
    with terminal(LUGE, "top", "--", "sh", "-c", script) as screen:
        screen.shows("calls/s")
        screen.press("a")
        screen.shows(" tiny$")
        assert "early" not in screen.text
        screen.press("q")
        screen.shows(r"^early$(.|\n)*^status 0")
