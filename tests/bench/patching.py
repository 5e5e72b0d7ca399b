"""What `--patch` reaches, and what it costs."""

import contextlib
import platform
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import Command, Row, best, least, timed
from scenarios import wait_until
from support import LUGE, run

from runtime import CLOCK, UFTRACE, beside_the_clock, events, tidy

LIBRARIES = Path(f"/usr/lib/{platform.machine()}-linux-gnu")
LIBLLVM = LIBRARIES / "libLLVM-14.so.1"
PACKAGED = [
    Path("/usr/bin/redis-server"),
    LIBRARIES / "libsqlite3.so.0",
    Path("/usr/bin/git"),
    Path("/usr/bin/lld"),
    LIBRARIES / "libc.so.6",
    LIBRARIES / "libstdc++.so.6",
    Path("/usr/bin/python3.11"),
]
AARCH64 = [Path("/usr/lib/aarch64-linux-gnu", name) for name in ("libc.so.6", "libstdc++.so.6")]
REDIS_CLIENT = ["redis-cli", "-s", "redis.sock"]
QUERIES = """
create table t(a integer primary key, b text, c real);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 400000)
    insert into t select i, printf('%x', i * 2654435761 % 1000003), i * 0.5 from n;
create index by_b on t(b);
select count(*), sum(x.c) from t x join t y on x.b = y.b;
select substr(b, 1, 2), avg(c) from t group by 1 order by 2 limit 3;
"""


def counts(path: Path) -> tuple[int, int]:
    """How many functions can be patched, and how many there are."""
    summary = run(LUGE, "sleds", "--patch", "--faults", path).stdout.splitlines()[-1]
    patchable, total = re.findall(r"(\d+) of (\d+)", summary)[0]
    return int(patchable), int(total)


def bench_reach() -> Iterator[Row]:
    for paths, cpu, limit in (PACKAGED, "", 3), (AARCH64, " for AArch64", 0.5):
        for path in paths:
            patchable, total = counts(path)
            work = f"Left out of the {total:,} functions of {path.name}{cpu}"
            yield Row(work, "%", 100 - 100 * patchable / total, "the target", limit, at_most=1)


def bench_event() -> Iterator[Row]:
    # uftrace cannot patch a function that is shorter than a jump.
    frame = ["-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer"]
    plain, work = events("plain", *frame), "One event in a patched function"
    ours = [LUGE, "record", "--ring", "64M", "--patch", f"{plain.name}:work", "--", plain, "calls"]
    clock, patched, uftrace = beside_the_clock(1, ours, [*UFTRACE, "-P", "work", plain, "calls"])
    yield Row(work, "ns", patched, CLOCK, clock, at_most=1.25)
    yield Row(work, "ns", patched, "`uftrace -P`", uftrace, times_better=3)
    probes = f"uprobe:{plain}:work, uretprobe:{plain}:work {{ @events = count(); }}"
    probed = run("bpftrace", "-e", probes, "-c", f"{plain} few_calls", status=None)
    if "@events: " in probed.stdout:
        uprobe = float(re.findall(r"(?m)^[\d.]+$", probed.stdout)[0])
        yield Row(work, "ns", patched, "a bpftrace uprobe", uprobe, times_better=200)
    else:
        cause = probed.stderr.strip().partition("\n")[0]
        yield Row(f"{work}; bpftrace cannot run here ({cause})", "ns", patched, CLOCK, clock)


def bench_planning() -> Iterator[Row]:
    """What a recording's start gains by a plan, of which it then uses no function."""

    def milliseconds(path: Path, command: Command) -> list[float]:
        record = ["env", f"XDG_CACHE_HOME={Path('cache').resolve()}", LUGE, "record", "--patch"]
        planned = [*record, f"{path.name}:no_such_function", "--", *command]

        def trial(words: Command, forgets: bool) -> float:
            tidy()
            if forgets:
                shutil.rmtree("cache", ignore_errors=True)
            return timed(words).wall * 1000

        fresh, cached, without = least(
            lambda: trial(planned, True),
            lambda: trial(planned, False),
            lambda: trial([*record, "no_such_file", "--", *command], False),
            runs=3,
        )
        return [(took - without) * 10_000 / counts(path)[1] for took in (fresh, cached)]

    fresh, cached = milliseconds(Path("/usr/bin/git"), ["git", "--version"])
    large, _ = milliseconds(LIBLLVM, ["llvm-xray-14", "--version"])
    yield Row("Planning 10,000 functions, at git's rate", "ms", fresh, "the target", 200, at_most=1)
    yield Row("The same from the cache", "ms", cached, "the target", 20, at_most=1)
    yield Row("The same at libLLVM's rate", "ms", large, "git's", fresh, at_most=2)


def with_budget(file: str) -> Command:
    return [LUGE, "record", "--patch", file, "--budget", "5", "--ring", "16M", "--"]


def bench_sqlite() -> Iterator[Row]:
    command = ["sqlite3", ":memory:", (QUERIES + "drop table t;") * 3]
    plain, patched = best(command, [*with_budget("libsqlite3"), *command])
    yield Row(
        "SQLite, `budget=5`", "ms", patched.wall * 1000, "plain", plain.wall * 1000, at_most=1.1
    )


@contextlib.contextmanager
def redis(prefix: Command = ()) -> Iterator[int]:
    server = [*prefix, "redis-server", "--port", 0, "--unixsocket", "redis.sock", "--save", ""]
    tidy()
    with subprocess.Popen(
        list(map(str, server)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            wait_until(lambda: run(*REDIS_CLIENT, "ping", status=None).returncode == 0)
            yield process.pid
        finally:
            run(*REDIS_CLIENT, "shutdown", "nosave", status=None)


def redis_load(requests: int) -> Command:
    load = ["-n", requests, "-P", 32, "-r", 100_000, "-t", "set,get,lpush"]
    return ["redis-benchmark", "-s", "redis.sock", *load]


def redis_cpu_ms(prefix: Command) -> float:
    """The server's own CPU time under load, once it is warm: the client shares its cores."""

    def cpu_ms_after(requests: int) -> float:
        run(*redis_load(requests))
        used = re.findall(r"used_cpu_(?:sys|user):([\d.]+)", run(*REDIS_CLIENT, "info").stdout)
        return sum(map(float, used)) * 1000

    with redis(prefix):
        warm = cpu_ms_after(200_000)
        return cpu_ms_after(500_000) - warm


def bench_redis() -> Iterator[Row]:
    plain, patched = least(
        lambda: redis_cpu_ms([]), lambda: redis_cpu_ms(with_budget("redis-server")), runs=3
    )
    yield Row("Redis, pipelined, warm, `budget=5`", "ms", patched, "plain", plain, at_most=1.1)
