"""Checks the layout of the sources: which way includes point, their circles, and folders' sizes.

usage: layers.py [ROOT]
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from os.path import dirname, normpath, splitext
from pathlib import Path

# A file may include from its own layer and from those above it here. A path that ends in a slash
# takes in its subfolders, unless they are listed too.
LIBRARIES = [
    "fdr/base/",
    "fdr/format/",
    "fdr/read/",
    "fdr/pool/",
    "fdr/protocol/",
    "patcher/",
]
RUNTIME = [
    "runtime/include/",
    "runtime/os/",
    "runtime/event/",
    "runtime/sites/",
    "runtime/session/",
    "runtime/entry/",
    "runtime/preload/",
]
TOOLS = [
    "tools/commands.h",
    "tools/base/",
    "tools/names/",
    "tools/code/",
    "tools/values/",
    "tools/plan/",
    "tools/cc/",
    "tools/sleds/",
    "tools/trace/",
    "tools/stats/",
    "tools/output/",
    "tools/recorder/",
    "tools/record/",
    "tools/attach/",
    "tools/convert/",
    "tools/report/",
    "tools/why/",
    "tools/top/",
    "tools/view/",
    "tools/xray/",
    "tools/main.c",
]
# The runtime and the tools use nothing of each other.
ORDERS = [LIBRARIES + RUNTIME, LIBRARIES + TOOLS]

SOURCE_FOLDERS = ["fdr", "patcher", "runtime", "tools"]
LARGEST_CIRCLE = 3
LARGEST_FOLDER = 22

Graph = dict[str, set[str]]


def read_includes(root: Path) -> Graph:
    """Each source file, with the project's files that it includes."""
    texts = {
        str(path.relative_to(root)): path.read_text()
        for folder in SOURCE_FOLDERS
        for path in sorted((root / folder).rglob("*.[chS]"))
    }
    return {
        name: {
            path
            for written in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.M)
            for path in (written, normpath(f"{dirname(name)}/{written}"))
            if path in texts
        }
        for name, text in texts.items()
    }


def layer_of(name: str) -> str | None:
    layers = [layer for order in ORDERS for layer in order if name.startswith(layer)]
    return max(layers, key=len) if layers else None


def may_use(user: str, used: str) -> bool:
    return any(user in order and used in order[: order.index(user) + 1] for order in ORDERS)


def wrong_directions(includes: Graph) -> Iterator[str]:
    for name, included in includes.items():
        user = layer_of(name)
        if not user:
            yield f"{name} is in no layer; give its folder a place in tests/layers.py"
            continue
        for path in sorted(included):
            if (used := layer_of(path)) and not may_use(user, used):
                yield f"{name} includes {path}, but {user} may not use {used}"


def reachable(graph: Graph, start: str) -> set[str]:
    found, pending = {start}, [start]
    while pending:
        new = graph[pending.pop()] - found
        found |= new
        pending += new
    return found


def large_circles(includes: Graph) -> Iterator[str]:
    """A module is a source file with its header."""
    modules: Graph = {}
    for name, included in includes.items():
        modules.setdefault(splitext(name)[0], set()).update(splitext(path)[0] for path in included)
    reach = {module: reachable(modules, module) for module in modules}
    circles = {tuple(sorted(m for m in reach[start] if start in reach[m])) for start in modules}
    for circle in sorted(circles):
        if len(circle) > LARGEST_CIRCLE:
            yield f"{len(circle)} modules include each other in a circle: {' '.join(circle)}"


def large_folders(includes: Graph) -> Iterator[str]:
    for folder, count in Counter(dirname(name) for name in includes).items():
        if count > LARGEST_FOLDER:
            yield f"{folder}/ has {count} source files; split it, to at most {LARGEST_FOLDER}"


def main() -> int:
    includes = read_includes(
        Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    )
    faults = [*wrong_directions(includes), *large_circles(includes), *large_folders(includes)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
