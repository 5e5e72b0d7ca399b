"""A sanitizer finds the program's faults, and none in Luge's work."""

import re

import pytest
from scenarios import LOG
from support import Target, run
from traces import Trace

pytestmark = pytest.mark.full
WATCHERS = [("clang-22", "thread"), ("gcc", "thread"), ("clang-22", "memory")]
THREADED = "ring=4M control=1 trigger=work>0 trigger-files=2"


@pytest.fixture(params=WATCHERS, ids="-".join)
def sanitized(request, build, how):
    """Runs a scenario. GCC's ThreadSanitizer cannot cope with every random address layout."""
    compiler, sanitizer = request.param
    program = build(Target(compiler), "sanitized.c", f"-fsanitize={sanitizer}")

    def run_scenario(scenario, options="", **keywords):
        return run(
            "setarch", "-R", *program.command(scenario, how=how, options=options), **keywords
        )

    return run_scenario


@pytest.mark.parametrize("sanitizer", ["address", "undefined", "thread"])
def test_an_exception(build, how, sanitizer):
    flags = [f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all"]
    program = build(Target("clang-22"), "stacks/unwinding.cc", *flags)
    trace = program.trace("recovers", "throw", how=how)
    paths = ["catcher", "catcher/middle!", "catcher/middle!/leaver!", "catcher/recover"]
    assert {path: trace.paths[path] for path in paths} == dict.fromkeys(paths, 10)
    assert "Sanitizer" not in trace.stderr


@pytest.mark.parametrize("options", ["ring=4M", THREADED])
def test_threads_and_a_snapshot(sanitized, options):
    assert "Sanitizer" not in sanitized("threads_and_a_snapshot", options).stderr
    assert Trace(LOG).counts["work"] == 20000


def test_a_fork(sanitized):
    assert "Sanitizer" not in sanitized("forks").stderr
    assert Trace(LOG).counts["work"] == 1


def test_the_programs_own_fault_is_still_found(sanitized):
    result = sanitized("has_a_fault_of_its_own", status=None)
    assert result.returncode
    assert re.search(r"SUMMARY: .* in scenario_has_a_fault_of_its_own$", result.stderr, re.M)
