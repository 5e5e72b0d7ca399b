"""usage: platforms.py CPU LIBRARY FOLDER

Fills FOLDER with a library to preload for each value of the loader's $PLATFORM: LIBRARY for those
of CPU, and an empty one for the rest. A 32-bit or emulated program in a recorded tree then loads
one that does nothing, where a library for another CPU would make its loader complain.
"""

import shutil
import struct
import sys
from pathlib import Path
from typing import NamedTuple


class Machine(NamedTuple):
    bits: int
    number: int
    flags: int
    platforms: "list[str]"


MACHINES = {
    # glibc has names of its own for some of Intel's CPUs.
    "x86_64": Machine(64, 62, 0, ["x86_64", "haswell", "xeon_phi"]),
    "x86": Machine(32, 3, 0, ["i586", "i686"]),
    "aarch64": Machine(64, 183, 0, ["aarch64"]),
    # Version 5 of the EABI, with either kind of floating point.
    "arm": Machine(32, 40, 5 << 24, ["v7l", "v8l"]),
}

ET_DYN = 3
PT_LOAD, PT_DYNAMIC, PT_GNU_STACK = 1, 2, 0x6474E551
DT_NULL, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT = 0, 4, 5, 6, 10, 11
READ_WRITE = 6
LARGEST_PAGE = 64 << 10
DYNAMIC_AT, HASH_AT, ZEROS_AT, FILE_SIZE = 256, 384, 448, 512


def segment(wide: bool, kind: int, at: int, size: int, alignment: int) -> bytes:
    if wide:
        return struct.pack("<2I6Q", kind, READ_WRITE, at, at, at, size, size, alignment)
    return struct.pack("<8I", kind, at, at, at, size, size, READ_WRITE, alignment)


def empty_library(machine: Machine) -> bytes:
    """It has no code, so no compiler for that CPU is needed."""
    wide = machine.bits == 64
    word = "Q" if wide else "I"
    segments = [
        segment(wide, PT_LOAD, 0, FILE_SIZE, LARGEST_PAGE),
        segment(wide, PT_DYNAMIC, DYNAMIC_AT, HASH_AT - DYNAMIC_AT, 8),
        segment(wide, PT_GNU_STACK, 0, 0, 16),  # Without it, the stack becomes executable.
    ]
    header = struct.Struct(f"<16s2HI3{word}I6H")
    identity = b"\x7fELF" + bytes([machine.bits // 32, 1, 1])
    sizes = [header.size, len(segments[0]), len(segments), 0, 0, 0]
    head = header.pack(
        identity, ET_DYN, machine.number, 1, 0, header.size, 0, machine.flags, *sizes
    )
    # Zeros are both the null symbol and the empty string.
    tags = {DT_HASH: HASH_AT, DT_STRTAB: ZEROS_AT, DT_SYMTAB: ZEROS_AT, DT_STRSZ: 1}
    tags.update({DT_SYMENT: 24 if wide else 16, DT_NULL: 0})
    dynamic = b"".join(struct.pack(f"<2{word}", *tag) for tag in tags.items())
    one_empty_bucket = struct.pack("<4I", 1, 1, 0, 0)
    file = (head + b"".join(segments)).ljust(DYNAMIC_AT, b"\0")
    return ((file + dynamic).ljust(HASH_AT, b"\0") + one_empty_bucket).ljust(FILE_SIZE, b"\0")


def main(cpu: str, library: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for name, machine in MACHINES.items():
        content = library.read_bytes() if name == cpu else empty_library(machine)
        for platform in machine.platforms:
            (folder / platform).mkdir(parents=True)
            (folder / platform / library.name).write_bytes(content)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
