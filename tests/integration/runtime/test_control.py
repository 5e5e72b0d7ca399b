"""luge on, off, snapshot and status, and the hunt that they are for."""

import contextlib
import os
import random
import re
import shutil
import socket
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from scenarios import LOG, logs, recorder_of, told, wait_until
from support import LUGE, ROOT, luge, run
from traces import Trace, count_calls


class Obedient:
    """The scenario `obeys`, running."""

    def __init__(self, process):
        self.process = process
        self.order("")

    def order(self, letter):
        self.process.stdin.write(letter)
        self.process.stdin.flush()
        self.pid = told(self.process.stdout.readline())["pid"]

    def finish(self):
        output, errors = self.process.communicate("", timeout=60)
        assert self.process.returncode == 0, errors
        return told(output)


@pytest.fixture
def obedient(build, native):
    @contextmanager
    def start(options, *arguments, how="env", target=native):
        program = build(target, "production.c")
        with program.started("obeys", *arguments, how=how, options=options) as process:
            yield Obedient(process)

    return start


def number_in(result):
    return int(re.search(r"(\d+) functions?", result.stdout + result.stderr)[1])


def test_switching_from_outside(obedient, port, how):
    with obedient("control=1 off=1", how=how, target=port) as program:
        program.order("w")
        assert number_in(run(*port.luge, "on", program.pid, "work", "pars?")) == 2
        program.order("w")
        assert number_in(run(*port.luge, "off", program.pid, "work")) == 1
        program.order("w")
        assert number_in(run(*port.luge, "off", program.pid)) == 1
        program.order("w")
        assert number_in(run(*port.luge, "on", program.pid)) > 5
        program.order("w")
        program.finish()
    assert Trace(LOG).paths == {"work": 20, "parse": 30}


@pytest.mark.parametrize("how, ring", [("env", ""), ("record", "ring=8M")])
def test_snapshots_from_outside_lose_nothing(obedient, how, ring):
    with obedient(f"control=1 {ring}", "threads", how=how) as program:
        for number in 1, 2, 3:
            program.order("w")
            luge("snapshot", program.pid, "-o", "now.xray")
            assert Trace("now.xray").paths["work"] == 10 * number
        steps = program.finish()["steps"]
    assert Trace(LOG).paths == {"work": 30, "parse": 30, "neighbour": steps}


def test_a_snapshot_of_the_last_moments_goes_to_the_clients_folder(obedient):
    with obedient("control=1") as program:
        program.order("w")
        time.sleep(1.5)
        program.order("w")
        os.mkdir("client")
        luge("snapshot", program.pid, "--last", "1.4s", cwd="client")
    assert Trace(*logs("client/*")).paths == {"work": 10, "parse": 10}


def test_status(obedient):
    with obedient("control=1 ring=1M only=work only=parse") as program:
        program.order("f")
        status = luge("status", program.pid).stdout
        program.finish()
    assert re.search(r"on +2 of \d+ functions: work, parse\n", status)
    assert re.search(r"rate +0 events/s; 1,000,000 calls so far\n", status)
    assert re.search(r"lost +0 calls, 0 events\n", status)
    ring = re.search(r"ring +1.0 MiB; covers the last [\d.]+ ?m?s; ([\d,]+) older calls", status)
    assert int(ring[1].replace(",", "")) == 1_000_000 - count_calls(LOG)[0]["work"]


def test_a_forked_child_answers_for_itself(obedient):
    with obedient("control=1 off=1") as program:
        program.order("c")
        luge("on", program.pid, "work")
        program.order("w")
        luge("snapshot", program.pid, "-o", "child.xray")
    assert Trace("child.xray").by_pid() == {program.pid: {"work": 10}}


def test_mistakes_get_a_message_with_the_mend(obedient):
    with obedient("") as program:
        assert "control=1" in luge("on", program.pid, status=1).stderr
        program.finish()
    assert str(program.pid) in luge("status", program.pid, status=1).stderr
    assert "server" in luge("off", "server", status=2).stderr
    with obedient("control=1") as program:
        assert "nothing*" in luge("on", program.pid, "nothing*", status=1).stderr
        assert "No such file" in luge("snapshot", program.pid, "-o", "no/a.xray", status=1).stderr
        program.finish()


def listening_socket(pid):
    """The type and the address of the one socket that this process's recorder listens on."""
    owned = set()
    for path in Path(f"/proc/{recorder_of(pid)}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # It has closed that one since.
            owned.add(os.readlink(path))
    rows = [line.split() for line in Path("/proc/net/unix").read_text().splitlines()[1:]]
    (row,) = [row for row in rows if f"socket:[{row[6]}]" in owned and int(row[3], 16)]
    return int(row[4], 16), re.sub("^@", "\0", row[7])


def connect(kind, address):
    client = socket.socket(socket.AF_UNIX, kind)
    client.settimeout(30)
    client.connect(address)
    return client


def test_a_client_that_stalls_or_sends_rubbish_harms_nothing(obedient):
    pick = random.Random(1)
    with obedient("control=1") as program, connect(*(place := listening_socket(program.pid))):
        for size in 0, 1, 7, 64, 4096, 100_000:
            with connect(*place) as client:
                try:
                    client.send(pick.randbytes(size))
                except (BrokenPipeError, ConnectionResetError):
                    pass
        program.order("x")
        luge("status", program.pid, timeout=30)
        program.order("w")
        program.finish()
    assert Trace(LOG).paths == {"work": 10, "parse": 10}


@pytest.mark.full
def test_another_user_does_not_get_in(obedient):
    shutil.copy(LUGE, "luge")
    os.chmod(".", 0o777)
    with obedient("control=1") as program:
        for command in "off", "snapshot", "status":
            result = run("./luge", command, program.pid, user=65534, status=1)
            assert re.search("owner|root|denied", result.stderr)
        program.order("w")
        program.finish()
    assert [log.name for log in logs()] == [LOG]
    assert Trace(LOG).paths == {"work": 10, "parse": 10}


def test_the_hunt_for_one_slow_request_in_100000(build, native):
    server = build(native, ROOT / "docs/examples/server.c")
    options = "control=1 off=1 ring=8M trigger=handle_request>60ms"
    with server.started(how="env", options=options) as process:
        port = int(process.stdout.readline())
        server.run(port, 1000)
        luge("snapshot", process.pid, "-o", "before.xray")
        luge("on", process.pid)
        server.run(port, 100_000)
        wait_until(lambda: logs("luge.slow-*.xray"))
        luge("off", process.pid)
        traces = wait_until(
            lambda: [t for t in map(Trace, logs("luge.slow-*.xray")) if t.named("rotate_journal")]
        )
    assert not Trace("before.xray").calls
    request = traces[0].only("rotate_journal").parent.parent
    assert request.label == "handle_request" and request.duration > 80e6
    children = [call.label for call in traces[0].calls if call.parent is request]
    assert children == ["parse_request", "look_up", "append_to_journal", "send_reply"]
    meanwhile = [
        c for c in traces[0].named("handle_request") if request.start < c.start < request.end
    ]
    assert len(meanwhile) > 10 and request.tid not in {call.tid for call in meanwhile}
