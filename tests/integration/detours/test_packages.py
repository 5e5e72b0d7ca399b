"""Debian's own builds of programs, with every file patched."""

import platform
import re
import socket
import subprocess
from pathlib import Path

import pytest
from scenarios import LOG, wait_until
from support import LUGE, PROGRAMS, ROOT, luge, run
from traces import count_calls

pytestmark = pytest.mark.full

LIBRARIES = f"/usr/lib/{platform.machine()}-linux-gnu"
PYTHON = """
import concurrent.futures as futures, decimal, hashlib, json, subprocess, zlib
with futures.ThreadPoolExecutor(3) as pool:
    print(json.dumps(list(pool.map(lambda n: str(decimal.Decimal(n).sqrt()), range(9)))))
print(hashlib.sha256(zlib.compress(b"a" * 9999)).hexdigest(), subprocess.run("false").returncode)
"""
SQL = (
    "with recursive c(x) as (select 1 union select x + 1 from c where x < 999) select sum(x) from c"
)
SHAPES = PROGRAMS / "shapes.c"
COMMANDS = {
    "an interpreter": ["/usr/bin/python3", "-c", PYTHON],
    "a database": ["sqlite3", ":memory:", SQL],
    "longjmp": ["perl", "-e", 'eval { die "x\\n" }; print $@, sort { $a <=> $b } reverse 1..20'],
    "a shell": ["bash", "-c", "for i in 1 2 3; do echo $((i * i)) | cat; done; echo $(echo a)"],
    "a compiler": ["gcc", "-O2", "-S", "-o", "-", f"-I{ROOT}/runtime/include", SHAPES],
    "threads": ["sh", "-c", f"xz -T2 --block-size=99999 -c {LIBRARIES}/libz.so.1 | cksum"],
    "assembly": ["openssl", "dgst", "-sha512", "-hmac", "key", SHAPES],
    "exceptions": ["gdb", "-nx", "-batch", "-ex", "print 1 +", "-ex", "print 6 * 7"],
    "version control": ["git", "hash-object", SHAPES],
    "Rust": ["/usr/bin/cargo", "--version", "--verbose"],
    "floating point": ["awk", "BEGIN { for (i = 1; i < 999; i++) s += sin(i) * log(i); print s }"],
    "a build tool": ["make", "-f", "/dev/null", "--eval", "all:; @echo $(words a b c)"],
}


@pytest.mark.parametrize("kind", COMMANDS)
def test_the_output_is_the_same(kind):
    untraced = run(*COMMANDS[kind])
    traced = luge("record", "--patch", "*", "--ring", "1M", "--", *COMMANDS[kind])
    assert traced.stdout == untraced.stdout != ""
    assert re.sub(r"(?m)^luge: .*\n", "", traced.stderr) == untraced.stderr
    assert sum(count_calls(LOG)[0].values()) > 1000


@pytest.mark.parametrize(
    "path, least",
    [
        ("/usr/bin/redis-server", 97),
        ("/usr/bin/python3", 97),
        (f"{LIBRARIES}/libc.so.6", 97),
        (f"{LIBRARIES}/libstdc++.so.6", 97),
        ("/usr/lib/aarch64-linux-gnu/libc.so.6", 99.5),
    ],
)
def test_nearly_all_functions_can_be_patched(path, least):
    summary = luge("sleds", "--patch", "--faults", path).stdout.splitlines()[-1]
    assert float(re.search(r"\((.*)%\)", summary)[1]) >= least


def test_redis_serves_while_it_is_switched():
    def serves():
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex("redis.sock") == 0

    def load(command):
        run("redis-benchmark", "-s", "redis.sock", "-n", 2000, "-c", 8, "-t", command)

    server = ["redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", ""]
    record = [LUGE, "record", "--patch", "redis-server", "--control", "--off", "--", *server]
    with subprocess.Popen(record, stdout=subprocess.DEVNULL) as recorder:
        try:
            wait_until(serves)
            client = ["redis-cli", "-s", "redis.sock"]
            pid = re.search(r"process_id:(\d+)", run(*client, "info", "server").stdout)[1]
            load("set")
            luge("on", pid, "*Command")
            load("incr")
            luge("off", pid)
            load("incr")
            assert run(*client, "get", "counter:__rand_int__").stdout == "4000\n"
            assert run(*client, "bgsave").stdout.startswith("Background saving")
            wait_until(Path("dump.rdb").exists)
        finally:
            run("redis-cli", "-s", "redis.sock", "shutdown", "nosave", status=None)
    counts = count_calls(LOG)[0]
    assert recorder.returncode == 0 and counts["incrCommand"] == 2000 and "setCommand" not in counts
