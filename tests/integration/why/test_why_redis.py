"""Six causes of a slow request, planted in a packaged Redis on loopback. `luge why` names each from
the triggers' files alone. The Redis is conda-forge's, which has its debug information."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from attaching import attached, children, free_port, listens
from explaining import changes, incidents
from scenarios import logs, wait_until
from support import CACHE, LUGE, PROGRAMS, luge, run

pytestmark = pytest.mark.full

REDIS = CACHE / "redis/bin/redis-server"
COMMAND, ARGUMENT = "c->argv[0]->ptr", "c->argv[1]->ptr"
OPTIONS = [
    *("--ring", "16M", "--libcalls", "--trigger-files", "100"),
    *("--args", f"call@{COMMAND}/s,{ARGUMENT}/s"),
]
MIB = 2**20


class Redis:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.replies = self.socket.makefile("rb")
        self.pid = int(self.ask("info", "server").split(b"process_id:")[1].split()[0])

    def reply(self):
        kind, rest = self.replies.read(1), self.replies.readline()
        assert kind in b"+:$*" and kind, rest
        if kind == b"*":
            return [self.reply() for _ in range(int(rest))]
        return self.replies.read(int(rest) + 2) if kind == b"$" and int(rest) >= 0 else rest

    def ask(self, *words):
        words = [str(word).encode() for word in words]
        parts = b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)
        self.socket.sendall(b"*%d\r\n%s" % (len(words), parts))
        return self.reply()

    def serve_usual_requests(self):
        for number in range(200):
            self.ask("get", f"user:{number}")


@contextlib.contextmanager
def redis_server(*flags, under=()):
    command = [*under, REDIS, "--bind", "127.0.0.1", "--port", (port := free_port()), "--save", ""]
    command += ["--enable-debug-command", "local", "--logfile", "redis.log", *flags]
    with subprocess.Popen([str(word) for word in command], start_new_session=True) as process:
        try:
            wait_until(lambda: listens(port))
            redis = Redis(port)
            with redis.socket, redis.replies:
                yield redis
                assert redis.ask("ping") == b"PONG\r\n"
        finally:
            os.killpg(process.pid, 9)


@contextlib.contextmanager
def watched(redis, limit, *flags):
    with attached(redis.pid, *OPTIONS, "--trigger", f"call>{limit}", *flags):
        redis.serve_usual_requests()
        yield


def explain(redis, *request):
    """Makes the request, and gives its incident. A loaded machine makes others slow too."""
    earlier = set(logs("luge.slow-*.xray"))
    redis.ask(*request)

    def find():
        new = set(logs("luge.slow-*.xray")) - earlier
        rows = incidents(*new) if new else []
        return next((row for row in rows if row["args"].get(COMMAND) == request[0]), None)

    row = wait_until(find)
    assert row["function"] == "call" and row["duration_ns"] > 10 * row["usual_ns"]
    assert request[1:2] in ((), (row["args"][ARGUMENT],))
    return row


def time_without_cpu(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1])


def explain_work(redis, cause, *request):
    """For a request that needs the CPU. If other programs take much of that away, by the kernel's
    own account, they are a true cause too."""
    before = time_without_cpu(redis.pid)
    row = explain(redis, *request)
    was_starved = time_without_cpu(redis.pid) - before > row["cpu_ns"] / 2
    assert row["cause"] in ((cause, "preempted") if was_starved else (cause,))
    return row


def test_a_large_keys():
    with redis_server() as redis:
        redis.ask("debug", "populate", 500000, "user")
        with watched(redis, "20ms"):
            row = explain_work(redis, "running", "keys", "user:*7777")
    assert row["path"][:2] == ["call", "keysCommand"] and row["outlined_ns"] > 0
    assert changes(row)["keysCommand"] == ["new"]
    assert 'call("keys", "user:*7777") > keysCommand' in luge("why", row["log"]).stdout


def test_a_slow_fsync():
    """strace holds the thread in the system call. A process has one tracer, so nothing attaches."""
    disk = ["strace", "-fo/dev/null", "--seccomp-bpf", "-efsync", "-einject=fsync:delay_exit=500ms"]
    record = [LUGE, "record", *OPTIONS, "--patch", "redis-server", "--trigger", "call>400ms", "--"]
    with redis_server(under=[*disk, *record]) as redis:
        redis.serve_usual_requests()
        row = explain(redis, "save")
    assert row["cause"] == "blocked"
    assert row["path"][1] == "saveCommand" and "fsync" in row["path"][-1]
    paths = [part["args"]["path"] for part in row["parts"] if part["function"] == "fsync"]
    assert any(Path(path).match("temp-*.rdb") for path in paths)


def test_a_fork():
    """It takes a few milliseconds, which is as long as a wait for a CPU elsewhere in the call."""

    def blames_the_fork():
        row = explain(redis, "bgsave")
        for child in children(redis.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, signal.SIGUSR1)  # Redis's own way to cancel a save.
        wait_until(lambda: b"rdb_bgsave_in_progress:0" in redis.ask("info", "persistence"))
        return "fork" in row["path"] and row

    with redis_server() as redis:
        redis.ask("setrange", "large", 400 * MIB, "x")
        with watched(redis, "500us"):
            row = wait_until(blames_the_fork)
    assert row["path"][1] == "bgsaveCommand" and "redisFork" in row["path"]


def test_a_contended_lock():
    run("gcc", "-O0", "-shared", "-fPIC", PROGRAMS / "why/redis_index.c", "-o", "index.so")
    with (
        redis_server("--loadmodule", Path("index.so").resolve()) as redis,
        watched(redis, "100ms", "--patch", "index.so", "--patch", "redis-server"),
    ):
        redis.ask("index.rebuild")
        row = explain(redis, "index.find", "user:1")
    assert row["cause"] == "blocked" and row["path"][-2:] == ["index_find", "pthread_mutex_lock"]
    assert row["holder"][:2] == ["maintain", "rebuild_index"]
    line = luge("why", row["log"]).stdout.splitlines()[0]
    assert re.search(rf"\(index_lock\) .* held by {row['holder_tid']} in .*rebuild_index", line)


def test_a_cpu_hog():
    script = "for i = 1, 1e7 do end"
    with redis_server() as redis, watched(redis, "20ms"), contextlib.ExitStack() as hogs:
        cpu = {min(os.sched_getaffinity(0))}
        os.sched_setaffinity(redis.pid, cpu)
        for _ in range(4):
            hog = subprocess.Popen(
                [sys.executable, "-c", "print(flush=True)\nwhile True: pass"],
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
            hogs.enter_context(hog)
            hogs.callback(hog.kill)
            os.sched_setaffinity(hog.pid, cpu)
            hog.stdout.readline()
        row = explain(redis, "eval", script, 0)
    assert row["cause"] == "preempted" and "luaV_execute" in row["path"]
    assert "for a CPU" in row["hints"][0]


def test_page_faults():
    with redis_server() as redis, watched(redis, "20ms"):
        row = explain_work(redis, "faults", "setrange", "large", 400 * MIB, "x")
    assert row["path"][1] == "setrangeCommand" and row["faults"] > 50000
