"""What the tests of `luge cc` and `luge sleds` share."""

import os
import re
from pathlib import Path

import pytest
from support import PROGRAMS, Target, luge
from traces import Trace

SOURCES = PROGRAMS / "compilers"
GCC = Target("gcc")
CROSS_GCC = Target("gcc", "aarch64")
LLD = "-fuse-ld=lld"
CONDA = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "luge"


def case(target, flags, quick=False):
    """A test's parameters. Only the quick ones run without --all."""
    marks = [] if quick else [pytest.mark.full]
    return pytest.param(target, flags.split(), id=f"{target} {flags}", marks=marks)


def sleds(binary, *arguments):
    """Each function's kinds of sled, from a listing without faults."""
    found = {}
    for line in luge("sleds", binary, "--no-demangle", *arguments).stdout.splitlines():
        if heading := re.fullmatch(r"\d+ (.*)", line):
            kinds = found.setdefault(heading[1], [])
        elif line.startswith(" "):
            kinds.append(line.split()[1])
    return found


def depths_on_the_stack(log):
    """Each call's depth, in order. The target of a tail call takes its caller's place there."""
    depth = 0
    for kind in re.findall(r"kind: function-([a-z-]+)", luge("convert", "-f", "yaml", log).stdout):
        if kind.startswith("enter"):
            yield depth
        depth += 1 if kind.startswith("enter") else -1


def assert_traced_as_unwound(target, program):
    """The trace has the calls and depths that the program reports; see seen.h."""
    idle = target.run(program).stdout
    assert target.record(program).stdout == idle
    seen = [line.split() for line in idle.splitlines()]
    expected = [(name, int(depth) - int(seen[0][1])) for name, depth in seen]
    names = {name for name, _ in expected}
    trace = Trace("luge.xray")
    calls = zip(trace.calls, depths_on_the_stack("luge.xray"), strict=True)
    calls = [(call.name, depth) for call, depth in calls if "thunk" not in call.name]
    plain = [(re.sub(r"^.*::|[<( .].*", "", name), depth) for name, depth in calls]
    traced = [call for call in plain if call[0] in names]
    assert traced == expected, f"traced {traced}\nunwound {expected}"
    assert not trace.losses
    return trace


def write(name, text):
    path = Path(name).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path
