"""Debian's Redis, nginx and PostgreSQL, attached to again and again under load on loopback.
LUGE_TEST_ATTACHES says how often."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import urllib.request
from pathlib import Path

import pytest
from attaching import attach, children, code_of, free_port, has_code, listens, rows, wait_until
from support import run

pytestmark = pytest.mark.full

ATTACHES = int(os.environ.get("LUGE_TEST_ATTACHES", "3"))


@contextlib.contextmanager
def server(port, *command, **options):
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, **options) as process:
        try:
            wait_until(lambda: listens(port))
            yield process
            assert process.poll() is None
        finally:
            process.terminate()


def attach_under_load(pid, request, *flags):
    """Returns the functions that were seen."""
    done, outcomes, seen = threading.Event(), [], set()

    def load():
        try:
            while not done.is_set():
                request()
                outcomes.append(None)
        except Exception as failure:
            outcomes.append(failure)

    client = threading.Thread(target=load)
    client.start()
    try:
        wait_until(lambda: outcomes)
        code = code_of(pid)
        for number in range(ATTACHES):
            attach(pid, "--ring", "8M", *flags, duration="200ms" if number < 3 else "10ms")
            seen |= set(rows()) if number < 3 else set()
        assert has_code(pid, code)
    finally:
        done.set()
        client.join()
    assert not any(outcomes), outcomes[-1]
    return seen


def test_redis():
    port = free_port()
    with (
        server(port, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "") as redis,
        socket.create_connection(("127.0.0.1", port)) as client,
    ):
        replies, counts = client.makefile("rb"), iter(range(1, 2**62))

        def request():
            client.sendall(b"INCR count\r\n" * 16)
            for _ in range(16):
                assert replies.readline() == b":%d\r\n" % next(counts)

        assert "processCommand" in attach_under_load(redis.pid, request)


def test_nginx(tmp_path):
    port = free_port()
    folders = "".join(
        f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    Path("nginx.conf").write_text(
        f"daemon off; worker_processes 2; pid pid; error_log errors; events {{}} http {{ {folders}"
        f"access_log off; server {{ listen 127.0.0.1:{port}; return 200 hello; }} }}"
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def request():
        assert opener.open(f"http://127.0.0.1:{port}/").read() == b"hello"

    with server(port, "/usr/sbin/nginx", "-p", tmp_path, "-e", "errors", "-c", "nginx.conf") as app:
        wait_until(lambda: len(children(app.pid)) == 2)
        workers = children(app.pid)
        assert "ngx_http_process_request" in attach_under_load(app.pid, request, "--workers")
        assert children(app.pid) == workers
    assert Path("errors").read_text() == ""


def test_postgresql():
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    port, user = free_port(), {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, "nobody")
        run(programs / "initdb", "-N", "-A", "trust", "-U", "test", folder, cwd="/", **user)
        Path("query.sql").write_text("select count(*) from pg_class;")
        address = ["-h", "127.0.0.1", "-p", port]
        command = [programs / "postgres", "-D", folder, "-k", "", *address]

        def request():
            run(programs / "pgbench", "-nt200", "-fquery.sql", *address, "-Utest", "postgres")

        with server(port, *command, cwd="/", stderr=subprocess.DEVNULL, **user) as app:
            wait_until(lambda: not run(programs / "pg_isready", *address, status=None).returncode)
            assert "PortalRun" in attach_under_load(app.pid, request, "--workers")
