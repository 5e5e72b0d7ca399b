"""A type with rules of its own may hide the values around it, and never falsifies them."""

import random
import re
from pathlib import Path

import pytest
from scenarios import LOG
from traces import Trace
from valuing import SOURCES, UNKNOWN, values_of

HEADER = SOURCES / "odd_types.h"
ODD_TYPES = sorted(set(re.findall(r"odd\d+", HEADER.read_text())))


def make_function(rng, name, odd, is_result):
    """Its definition, a call of it, and the values of its plain parameters."""

    def plain(counts):
        return rng.choices(["long", "long", "double"], k=rng.choice(counts))

    # These counts bring the odd one to the last registers, and past them.
    types = [*plain([0, 1, 6, 7, 8, 9, 11]), *[odd] * (not is_result), *plain([2, 16])]
    values = {f"p{i}": rng.randrange(9000) for i, kind in enumerate(types) if kind != odd}
    listed = ", ".join(f"{kind} p{i}" for i, kind in enumerate(types))
    uses = " ".join(f'asm volatile("" : : "r"(&p{i}) : "memory");' for i in range(len(types)))
    passed = ", ".join(str(values.get(f"p{i}", f"{odd}()")) for i in range(len(types)))
    result = odd if is_result else "void"
    head = f'extern "C" __attribute__((noinline)) {result} {name}({listed})'
    return f"{head} {{ {uses} return {result}(); }}", f"{name}({passed});", values


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_plain_values_beside_odd_ones(target, level):
    rng = random.Random(f"{target}{level}")
    made = {
        (name := f"f{way}_{odd}"): make_function(rng, name, odd, is_result=not way)
        for odd in ODD_TYPES
        for way in range(4)
    }
    definitions, calls, _ = zip(*made.values(), strict=True)
    lines = [f'#include "{HEADER}"', *definitions, "int main() {", *calls, "}"]
    Path("odd.cc").write_text("\n".join(lines))
    program = target.build(Path("odd.cc").resolve(), "-g", "-std=c++20", "-w", level)
    target.record(program, flags=["--args=f?_odd*"])
    found = {call.name: values_of(call) for call in Trace(LOG).calls}
    pairs = [
        (name, found[name][key], value)
        for name, (_, _, values) in made.items()
        for key, value in values.items()
    ]
    assert {name for name, shown, value in pairs if shown not in (value, UNKNOWN)} == set()
    assert sum(shown == value for _, shown, value in pairs) > 0.8 * len(pairs)


def test_an_unused_parameter_of_class_type_shifts_no_other(target):
    Path("unused.cc").write_text(
        "template <class, class> struct Guard { ~Guard() {} int held; };\n"
        "long skips(char a, Guard<int, int> guard, long b) { return a + b; }\n"
        "long whole(long a, Guard<int, int> *, void (*)(int, int), ...) { return a; }\n"
        "int main() { return skips(1, {}, 2) + whole(3, 0, 0) != 6; }\n"
    )
    target.record(target.build(Path("unused.cc").resolve(), "-g", "-O0"), flags=["--args=*"])
    found = {call.name.partition("(")[0]: values_of(call) for call in Trace(LOG).calls}
    assert found["skips"]["b"] in (2, UNKNOWN)
    assert (found["skips"]["retval"], found["whole"]["a"]) == (3, 3)
