"""Whatever a function's signature is, each value is recorded as it was passed."""

import random
from dataclasses import dataclass
from pathlib import Path

import pytest
from scenarios import LOG
from support import FULL, PROGRAMS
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
#define CLOBBER() __asm__ volatile("" : : "r"(0x5a5a5aL) : "memory")
"""
# Code that names the result's register, and does not read the result.
IGNORING = ["", "sink = 0;", "real = 0;", "real = sink;", "sink = sink > 3;", "sink /= sink | 1;"]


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


def make_program(target, seed, is_open=False, storage=""):
    """Its source, and the values that each function should show. If it `is_open` to the optimiser,
    some of its functions' parameters are constant or unused."""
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
            f"{storage} __attribute__((noinline)) {result.type} {name}({listed}) "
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


def make_results(seed, storage):
    """As make_program(), for results that callers use, use in part, pass on or ignore, and that
    may be constant. Also returns the functions whose result is a scalar that is plainly used."""
    rng = random.Random(seed)
    structs, functions, calls, expected, used = [], [], [], {}, []
    for number in range(3 * FUNCTIONS):
        name, result = f"f{number}", make_value(rng, structs, False)
        head = f"{storage} __attribute__((noinline)) {result.type}"
        is_constant = rng.random() < 0.2
        value = f"({result.type}){result.source}" if is_constant else f"{name}_r"
        functions.append(f"{result.type} {name}_r = {result.source};")
        functions.append(f"{head} {name}(void) {{ USE({name}_r); CLOBBER(); return {value}; }}")
        expected[name] = {"retval" + path: shown for path, shown in result.expected.items()}
        call = f"{name}()"
        for way in range(rng.choice([0, 0, 1, 2])):
            after = rng.choice(["", "sink = 1;"])
            body = f"{result.type} r = {call}; {after} return r;"
            functions.append(f"{head} pass{way}_{name}(void) {{ CLOBBER(); {body} }}")
            call = f"pass{way}_{name}()"
        path = rng.choice(list(result.expected))
        if rng.random() < 0.4:
            calls.append(f"{call}; {rng.choice(IGNORING)}")
        elif rng.random() < 0.5:
            calls.append(f"{name}_r{path} = {call}{path};")
            if not path and not is_constant and result.expected[""] != UNKNOWN:
                used.append(name)
        else:
            calls.append(f"if ({call}{path}) sink = {number};")
    variables = "volatile long sink; volatile double real;"
    lines = [PRELUDE, variables, *structs, *functions, "int main(void) {", *calls, "}"]
    return "\n".join(lines), expected, used


def record(target, source, *flags):
    """The values of each function, by its name without a clone's suffix."""
    Path("random.c").write_text(source)
    program = target.build(Path("random.c").resolve(), "-g", *flags)
    target.record(program, flags=["--args=f[0-9]*"])
    calls = [call for call in Trace(LOG).calls if call.name.startswith("f")]
    return {call.name.split(".")[0]: values_of(call) for call in calls}


def storage_at(level):
    """What lets the optimiser see all calls."""
    return "" if level == "-flto" else "static"


def count_true_values(found, expected):
    """Fails if any other is not unknown."""
    known = [(f, key) for f in found for key, value in found[f].items() if value != UNKNOWN]
    assert [(f, key, found[f][key]) for f, key in known if found[f][key] != expected[f][key]] == []
    return len(known)


@pytest.mark.parametrize("level", ["-O0", "-O2"] if FULL else ["-O2"])
def test_values_are_those_that_were_passed(target, level):
    source, expected = make_program(target, level)
    found = record(target, source, level)
    assert found.keys() == expected.keys()
    for name, values in found.items():
        if target.cpu == "aarch64" and values.get("retval.m0") == UNKNOWN:
            expected[name].update({key: UNKNOWN for key in values if key.startswith("retval.")})
        assert values == expected[name], name


@pytest.mark.parametrize("level", ["-O2", "-O3", "-flto"] if FULL else ["-O2"])
def test_after_the_optimiser_a_value_is_true_or_unknown(target, level):
    source, expected = make_program(target, level, is_open=True, storage=storage_at(level))
    found = record(target, source, level)
    assert found.keys() == expected.keys()
    assert count_true_values(found, expected) >= 10


@pytest.mark.parametrize("level", ["-O1", "-O3", "-Os", "-flto"] if FULL else ["-O3"])
def test_a_result_that_the_optimiser_dropped_is_unknown(target, level):
    source, expected, used = make_results(f"{target}{level}", storage_at(level))
    found = record(target, source, level)
    assert count_true_values(found, expected) >= len(used) >= 5
    assert [name for name in used if found[name] != expected[name]] == []


def test_a_changed_call_gives_no_wrong_value(target):
    def large(name):
        return {f"{name}.first": 1, f"{name}.second": 2, f"{name}.third": 3}

    expected = {
        "f0": {"text": "text"},
        "f1": {"number": 1, **large("retval")},
        "f2": {"constant": 7, **dict.fromkeys("abcdefgh", 1), **large("last")},
    }
    found = record(target, (PROGRAMS / "values/changed_calls.c").read_text(), "-O3")
    assert found.keys() == expected.keys()
    assert count_true_values(found, expected)
