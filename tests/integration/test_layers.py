"""The lint's check of the sources' layout."""

import sys
from pathlib import Path

import pytest
from support import ROOT, run


def check(files, status):
    """`files` gives each path with what it includes."""
    for name, included in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("".join(f'#include "{path}"\n' for path in included))
    return run(sys.executable, ROOT / "tests/layers.py", ".", status=status).stderr


def circle(size):
    headers = {f"patcher/m{i}.h": [] for i in range(size)}
    return headers | {f"patcher/m{i}.c": [f"patcher/m{(i + 1) % size}.h"] for i in range(size)}


def folder(size):
    return {f"tools/report/f{i}.c": [] for i in range(size)}


def test_a_sound_layout_passes():
    downwards = {"tools/trace/calls/a.c": ["fdr/base/b.h", "stdio.h"], "fdr/base/b.h": []}
    assert check(downwards | circle(3) | folder(22), 0) == ""


@pytest.mark.parametrize(
    "files, words",
    [
        ({"tools/base/a.c": ["tools/trace/b.h"], "tools/trace/b.h": []}, "may not use tools/trace"),
        ({"fdr/base/a.c": ["../pool/log/b.h"], "fdr/pool/log/b.h": []}, "may not use fdr/pool"),
        ({"tools/xray/a.c": ["runtime/os/b.h"], "runtime/os/b.h": []}, "may not use runtime/os"),
        ({"runtime/entry/a.S": ["tools/base/b.h"], "tools/base/b.h": []}, "may not use tools/base"),
        ({"tools/novel/a.c": []}, "in no layer"),
        (circle(4), "4 modules"),
        (folder(23), "23 source files"),
    ],
)
def test_each_kind_of_fault_fails(files, words):
    assert words in check(files, 1)
