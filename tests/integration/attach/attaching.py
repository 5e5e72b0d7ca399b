"""Starts processes for `luge attach`, and looks at them through /proc."""

import contextlib
import json
import os
import socket
import subprocess
import time
from pathlib import Path

from support import LUGE, luge

PATIENCE_S = 60


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(*command, **options):
    """A process of tests/programs/attached.c, which must find nothing wrong. Its `lines` are what
    it has printed."""
    words = [str(word) for word in command]
    pipe = subprocess.PIPE
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe, text=True, **options) as app:
        try:
            assert app.stdout.readline() == "ready\n"
            yield app
            output, errors = app.communicate(timeout=PATIENCE_S)
        finally:
            app.kill()
    app.lines = output.splitlines()
    assert (app.returncode, app.lines[-1:], errors) == (0, ["fine"], ""), output[-500:]


@contextlib.contextmanager
def started(*words, **options):
    with subprocess.Popen([str(word) for word in words], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def attach(pid, *flags, duration="20ms", **options):
    return luge("attach", pid, "--for", duration, *flags, **options)


@contextlib.contextmanager
def attached(pid, *flags):
    """Until Ctrl-C."""
    words = [str(word) for word in (LUGE, "attach", pid, *flags)]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as tool:
        try:
            assert "recording process" in (line := tool.stderr.readline()), line
            yield tool
            tool.send_signal(2)
            tool.errors = tool.communicate(timeout=PATIENCE_S)[1]
        finally:
            tool.kill()


def rows(log="luge.xray"):
    report = json.loads(luge("report", log, "--format", "json", "--top", "100000").stdout)
    return {row["function"]: row for row in report["rows"]}


def maps(pid):
    return [line.split(None, 5) for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]


def code_of(pid):
    """The executable pages of its files, by address."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return {
            start: os.pread(memory.fileno(), end - start, start)
            for span, rights, _, _, inode, *path in maps(pid)
            if "x" in rights and inode != "0" and "libresolv" not in path[0]
            for start, end in [(int(number, 16) for number in span.split("-"))]
        }


def has_code(pid, earlier):
    """By address, since a change of rights may have split a mapping."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return all(os.pread(memory.fileno(), len(code), at) == code for at, code in earlier.items())


def status(pid, key):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return dict(line.split(":\t", 1) for line in lines if ":\t" in line)[key].strip()


def wait_for_work(pid, thread=0):
    """Until that thread of attached.c has done its job a few times."""
    tid = sorted(map(int, os.listdir(f"/proc/{pid}/task")), key=lambda t: (t - pid) % 2**22)[thread]

    def effort():
        ticks = int(Path(f"/proc/{pid}/task/{tid}/stat").read_text().split()[13])
        return int(status(tid, "voluntary_ctxt_switches")) + 7 * ticks

    start = effort()
    wait_until(lambda: effort() > start + 20)


def attach_for_some_work(pid, *flags, thread=0):
    with attached(pid, *flags) as tool:
        wait_for_work(pid, thread)
    assert tool.returncode == 0, tool.errors


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def descriptors(pid):
    return sorted(os.listdir(f"/proc/{pid}/fd"))
