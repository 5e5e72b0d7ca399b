"""Writes a fuzz target's first inputs. usage: seeds.py TARGET FOLDER"""

import gzip
import random
import struct
import sys
from pathlib import Path

from made_logs import block
from raw_logs import (
    ENTER_ARG,
    EXIT,
    basic_argument,
    basic_record,
    buffer,
    call,
    enter,
    header,
    leave,
    llvm_log,
    log_with_everything,
    luge_log,
    names,
    segment,
)
from stories import random_story
from support import ROOT, run

YAML_TRACE = b"""---
header: { version: 1, type: 0, constant-tsc: true, nonstop-tsc: true, cycle-frequency: 1000 }
records:
  - { type: 0, func-id: 1, args: [ 1 ], cpu: 1, thread: 2, kind: function-enter-arg, tsc: 5 }
  - { type: 3, cpu: 1, thread: 2, process: 4, kind: typed-event, tsc: 6, data: 'x' }
  - { type: 0, func-id: 1, function: f, cpu: 1, thread: 2, kind: function-exit, tsc: 9 }
...
"""
YAML_MAP = b"""---
- { id: 1, address: 0x10, function: 0x10, kind: function-enter, always-instrument: true }
- { id: 2, address: 0x20, function: 0x20, kind: tail-exit, function-name: _Z1fv, version: 2 }
...
"""
MANGLED = [
    b"_ZNSt4pairIPKciEC2IS1_iTnNSt9enable_ifIXsr6__and_IT_EE5valueEbE4typeELb1EEEv",
    b"_ZStlsISt6vectorIiSaIiEEERSoS3_RKT_.cold",
    b"_RNvCs1234_3app4main",
]
PROGRAM = "void f(void) {} static int g(int x) { return x; } int _start(void) { return g(1); }"


def logs_to_explain():
    """With the bit in the header that has log.c run `luge why`."""
    story = random_story(1, steps=150)
    other = random_story(2, steps=60)
    other.tid = 8
    other.new_buffer()
    nodes = b"".join(struct.pack("<IIQQQ", n // 2, n + 1, 9, 50, 5) for n in range(5))
    saved = [
        block(b"TRIG", struct.pack("<QQIII", 1000, 1000 + story.now, 1, 1, 1)),
        block(b"USUL", struct.pack("<QQ", 9, 40) + nodes),
        block(b"OUTL", struct.pack("<Q", 1500)),
    ]
    for blocks in [], saved:
        log = Path(
            story.save(*other.buffers, *blocks, name=Path(sys.argv[2], "story"))
        ).read_bytes()
        yield from (log[:5] + bytes([choice, 4]) + log[7:] for choice in range(4))


def logs():
    unbalanced = leave(5) + call(1, call(2), enter(3)) + leave(4) + enter(1)
    yield log_with_everything()
    yield from (log.read_bytes() for log in sorted(ROOT.glob("tests/logs/*.xray")))
    yield luge_log(names(["a", "b"]), buffer(segment(1000, call(1)) + segment(2000, call(2)), None))
    for untimed in "", "bc":
        story = random_story(0, untimed, steps=150)
        yield Path(story.save(name=Path(sys.argv[2], "story"))).read_bytes()
    yield from logs_to_explain()
    for version in range(1, 6):
        yield llvm_log(
            *(buffer(unbalanced, t, version=version) for t in (900, 50)), version=version
        )
    yield (
        header(3, 0)
        + basic_record(1, 5, ENTER_ARG)
        + basic_argument(1, 2)
        + basic_record(1, 9, EXIT)
    )
    yield YAML_TRACE


def maps():
    yield YAML_MAP
    for name in MANGLED:
        yield YAML_MAP.replace(b"_Z1fv", name)
    flags = ["-fxray-instrument", "-fxray-instruction-threshold=1", "-fno-xray-link-deps"]
    small = ["-nostdlib", "-static", "-Wl,--build-id,-z,noseparate-code"]
    program = Path(sys.argv[2], "program")
    run("clang-22", *flags, *small, "-x", "c", "-", "-o", program, input=PROGRAM)
    yield program.read_bytes()


def plans():
    source = ROOT / "tests/programs/compilers/shapes.c"
    small = [
        "-nostdlib",
        "-Wl,-z,noseparate-code,-z,max-page-size=4096,--unresolved-symbols=ignore-all",
    ]
    program = Path(sys.argv[2], "program")
    for compiler in "gcc", "clang-22", "aarch64-linux-gnu-gcc":
        for flags in (
            ["-O2", "-shared", "-fPIC", "-fexceptions"],
            ["-Os", "-no-pie", "-fno-pie", "-s"],
        ):
            run(compiler, *flags, *small, f"-I{ROOT}/runtime/include", source, "-o", program)
            yield program.read_bytes()
    # The same with its section headers, which come last, at an odd offset.
    whole = program.read_bytes()
    headers = int.from_bytes(whole[40:48], "little")
    yield (
        whole[:40]
        + (headers + 1).to_bytes(8, "little")
        + whole[48:headers]
        + b"x"
        + whole[headers:]
    )


def pools():
    Path("sound.ring").write_bytes(gzip.decompress((ROOT / "tests/logs/ring-2.gz").read_bytes()))
    pick = random.Random(1)
    yield from (pick.randbytes(size) for size in (8, 9, 64, 65, 512))


def options():
    yield b"ring=64M output='a b.xray' only=f* skip=\"g h\" off=1 min-duration=1.5ms"
    yield b"budget=2.5% trigger='handle*>5ms' trigger-files=3 control=1"


target, folder = sys.argv[1:]
for number, seed in enumerate(
    {"log": logs, "map": maps, "plan": plans, "pool": pools, "options": options}[target]()
):
    Path(folder, f"seed-{number}").write_bytes(seed)
