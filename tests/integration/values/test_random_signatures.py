"""Whatever a function's signature is, each value is recorded as it was passed."""

import random
from dataclasses import dataclass
from pathlib import Path

import pytest
from scenarios import LOG
from support import FULL
from traces import Trace
from valuing import UNKNOWN, values_of

FUNCTIONS = 40
INTEGERS = {
    "signed char": (8, True),
    "unsigned char": (8, False),
    "short": (16, True),
    "int": (32, True),
    "unsigned": (32, False),
    "long": (64, True),
    "unsigned long": (64, False),
}
SCALARS = [*INTEGERS, "_Bool", "enum color", "const char *", *["float", "double"] * 3]
COLORS = ["RED", "GREEN", "BLUE"]
PRELUDE = """
enum color { RED = -1, GREEN, BLUE = 70000 };
#define USE(value) __asm__ volatile("" : : "m"(value) : "memory")
"""


@dataclass
class Value:
    type: str
    source: str
    expected: dict  # By the path from the value: "" or ".m0".


def make_scalar(rng, kind):
    if kind in INTEGERS:
        bits, is_signed = INTEGERS[kind]
        number = rng.getrandbits(bits) - (is_signed << bits - 1)
        source, expected = f"({kind}){number % 2**64}UL", number
    elif kind in ("float", "double"):
        expected = rng.randrange(-4000, 4000) / 8
        source = repr(expected)
    elif kind == "_Bool":
        expected = rng.random() < 0.5
        source = str(int(expected))
    elif kind == "enum color":
        source = expected = rng.choice(COLORS)
    elif kind == "const char *":
        expected = "".join(rng.choices("abc xyz", k=rng.randrange(40)))
        source = f'"{expected}"'
    else:
        source, expected = "1", UNKNOWN
    return Value(kind, source, {"": expected})


def make_value(rng, structs, may_pack):
    if rng.random() < 0.7:
        return make_scalar(rng, rng.choice([*SCALARS, "long double"]))
    kinds = rng.choice([SCALARS, SCALARS, ["float"], ["double"], ["float", "int"]])
    members = [make_scalar(rng, rng.choice(kinds)) for _ in range(rng.randint(1, 5))]
    name = f"struct s{len(structs)}"
    packed = " __attribute__((packed))" * (may_pack and rng.random() < 0.1)
    fields = " ".join(f"{member.type} m{i};" for i, member in enumerate(members))
    structs.append(f"{name} {{ {fields} }}{packed};")
    expected = {f".m{i}": member.expected[""] for i, member in enumerate(members)}
    return Value(name, "{" + ", ".join(member.source for member in members) + "}", expected)


def make_program(target, seed, is_open=False):
    """Its source, and the values that each function should show. If it `is_open` to the optimiser,
    its functions are static, and some of their parameters are constant or unused."""
    rng = random.Random(f"{target}{seed}")
    # On AArch64 a packed member may lie in two registers, and is then unknown.
    may_pack = target.cpu == "x86_64"
    structs, functions, calls, expected = [], [], [], {}
    for number in range(FUNCTIONS):
        name = f"f{number}"
        values = {f"p{i}": make_value(rng, structs, may_pack) for i in range(rng.randint(1, 14))}
        result = make_value(rng, structs, may_pack)
        listed = ", ".join(f"{value.type} {p}" for p, value in values.items())
        for p, value in {**values, "r": result}.items():
            functions.append(f"{value.type} {name}_{p} = {value.source};")
        uses = [f"USE({p});" for p in values if not is_open or rng.random() < 0.7]
        functions.append(
            f"{'static ' * is_open}__attribute__((noinline)) {result.type} {name}({listed}) "
            f"{{ {' '.join(uses)} USE({name}_r); return {name}_r; }}"
        )
        passed = [
            f"({value.type}){value.source}" if is_open and rng.random() < 0.2 else f"{name}_{p}"
            for p, value in values.items()
        ]
        calls.append(f"{name}_r = {name}({', '.join(passed)});")
        expected[name] = {
            p + path: shown
            for p, value in {**values, "retval": result}.items()
            for path, shown in value.expected.items()
        }
    return "\n".join([PRELUDE, *structs, *functions, "int main(void) {", *calls, "}"]), expected


def record(target, source, *flags):
    """The values of each function, by its name without a clone's suffix."""
    Path("random.c").write_text(source)
    program = target.build(Path("random.c").resolve(), "-g", *flags)
    target.record(program, flags=["--args=f[0-9]*"])
    calls = [call for call in Trace(LOG).calls if call.name != "main"]
    return {call.name.split(".")[0]: values_of(call) for call in calls}


@pytest.mark.parametrize("level", ["-O0", "-O2"] if FULL else ["-O2"])
def test_values_are_those_that_were_passed(target, level):
    source, expected = make_program(target, level)
    found = record(target, source, level)
    assert found.keys() == expected.keys()
    for name, values in found.items():
        if target.cpu == "aarch64" and values.get("retval.m0") == UNKNOWN:
            expected[name].update({key: UNKNOWN for key in values if key.startswith("retval.")})
        assert values == expected[name], name


def test_after_the_optimiser_a_value_is_true_or_unknown(target):
    source, expected = make_program(target, "open", is_open=True)
    found = record(target, source)
    assert found.keys() == expected.keys()
    known = [(f, key) for f in found for key, value in found[f].items() if value != UNKNOWN]
    assert [(f, key, found[f][key]) for f, key in known if found[f][key] != expected[f][key]] == []
    assert len(known) >= 10
