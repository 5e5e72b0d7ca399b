"""A lock of Debian's memcached, which has no symbols at all."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from attaching import attached, free_port, listens
from explaining import incidents
from scenarios import logs, wait_until

pytestmark = pytest.mark.full

SIZE = 100 * 2**20


def ask(client, request):
    client.sendall(request)
    return client.recv(100)


def test_a_request_waits_while_a_large_item_is_copied():
    def finds_a_wait():
        """Each worker thread has one of the clients. `append` holds the item's lock."""
        append = pool.submit(ask, writer, b"append large 0 0 1\r\nx\r\n")
        while not append.done():
            assert ask(reader, b"touch large 0\r\n") == b"TOUCHED\r\n"
        assert append.result() == b"STORED\r\n"
        files = logs("luge.slow-*.xray")
        rows = incidents(*files) if files else []
        return next((row for row in rows if row["holder"] and row["cause"] == "blocked"), None)

    port = free_port()
    flags = f"-l 127.0.0.1 -p {port} -u nobody -t 2 -m 1024 -I 200m".split()
    with subprocess.Popen(["memcached", *flags]) as server:
        try:
            wait_until(lambda: listens(port))
            with (
                socket.create_connection(("127.0.0.1", port)) as writer,
                socket.create_connection(("127.0.0.1", port)) as reader,
                ThreadPoolExecutor(1) as pool,
            ):
                item = b"set large 0 0 %d\r\n%s\r\n" % (SIZE, bytes(SIZE))
                assert ask(writer, item) == b"STORED\r\n"
                trigger = ["--trigger", "pthread_mutex_lock>5ms", "--trigger-files", "1000"]
                with attached(server.pid, "--ring", "16M", "--libcalls", *trigger):
                    row = wait_until(finds_a_wait)
            threads = {int(task.name) for task in Path(f"/proc/{server.pid}/task").iterdir()}
        finally:
            server.kill()
    assert row["holder_tid"] in threads - {row["tid"]}
    assert any(name.startswith("memcached+0x") for name in row["holder"])
    assert any("debug symbols of memcached" in hint for hint in row["hints"])
