"""What `args` and `libcalls` cost the traced program."""

from collections.abc import Iterator

from harness import Row, least
from patching import redis_cpu_ms
from support import LUGE

from runtime import CLOCK, events, options, printed


def bench_args() -> Iterator[Row]:
    program = events("luge", "-g")
    texts = [*options("args=take_text"), program, "texts", 1]
    clock, numbers, text, mapped = printed(
        [program, "clock", 1],
        [*options("args=add"), program, "numbers", 1],
        texts,
        [*texts, "mapped"],
    )
    work = "A call with two register values and its result"
    yield Row(work, "ns", 2 * numbers, CLOCK, clock, at_most=3)
    yield Row("A call with a 32-byte string", "ns", 2 * text, CLOCK, clock, at_most=8)
    yield Row("The same, where the kernel must read it", "ns", 2 * 20 * mapped, CLOCK, clock)


def bench_free_lock() -> Iterator[Row]:
    locks = [events("luge", "-g"), "locks", 1]
    plain, ours = printed([*options(""), *locks], [*options("libcalls"), *locks])
    yield Row("A free mutex, taken and released, `libcalls`", "ns", 2 * ours, "plain", 2 * plain)


def bench_redis() -> Iterator[Row]:
    traced = [LUGE, "record", "--ring=64M", "--libcalls", "--"]
    plain, ours = least(lambda: redis_cpu_ms([]), lambda: redis_cpu_ms(traced), runs=3)
    yield Row("Redis, pipelined, `libcalls`", "ms", ours, "plain", plain, at_most=1.03)
