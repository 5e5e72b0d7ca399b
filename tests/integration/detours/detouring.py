"""What the tests of `--patch` share."""

import re
from pathlib import Path

from scenarios import Program
from support import PROGRAMS, ROOT, luge, run

SOURCES = PROGRAMS / "detours"


def plain(target, *words, output="plain"):
    """Builds a program as its packager would: without Luge. The first word is a source."""
    driver = target.driver(cxx=Path(words[0]).suffix == ".cc")
    run(*driver, "-O2", "-pthread", f"-I{ROOT}/runtime/include", *words, "-o", output)
    return Program(target, Path(output).resolve())


def verdicts(path):
    """Why each function without sleds is left out, or None if it can be patched."""
    listing = luge("sleds", "--patch", "--no-demangle", path).stdout
    rows = re.findall(r"(?m)^ *0x\w+  (?:patchable|left out ) +(.*?)(?:  <- (.*))?$", listing)
    return {name: reason or None for name, reason in rows}


def left_out(path):
    return {name for name, reason in verdicts(path).items() if reason}
