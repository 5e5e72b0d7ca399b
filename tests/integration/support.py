"""Runs the built `luge`, and builds and runs programs for each compiler and CPU."""

import os
import platform
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/programs"
BUILD = Path(os.environ.get("LUGE_BUILD", ROOT / "build"))
CROSS_BUILD = Path(f"{BUILD}-aarch64")
LUGE = BUILD / "tools/luge"
FULL = os.environ.get("LUGE_TEST_ALL") == "1"
# Set by tests/hosts/vm.py: AArch64 programs run on a real kernel, and no others are tested.
HAS_VM = "LUGE_TEST_VM" in os.environ
IN_VM = ROOT / "tests/hosts/in_vm.py"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "luge"


def run(*command, status=0, env=None, timeout=120, text=True, **options):
    """Runs a command and checks its exit status, unless that is None."""
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        env={**os.environ, **(env or {})},
        timeout=timeout,
        errors="surrogateescape" if text else None,
        **options,
    )
    assert status is None or result.returncode == status, (
        f"{command} ended with {result.returncode}\n{result.stdout[-2000:]}{result.stderr[-4000:]}"
    )
    return result


def luge(*arguments, **options):
    return run(LUGE, *arguments, **options)


def sysroot(glibc_version):
    return CACHE / f"sysroot-{glibc_version}/x86_64-conda-linux-gnu/sysroot"


def perfetto(trace, sql):
    """The rows that Perfetto's trace processor gives, as lists of strings."""
    output = run(ROOT / "tests/perfetto-sql", trace, sql).stdout
    return [line.split("\t") for line in output.splitlines()]


@dataclass(frozen=True)
class Target:
    """A compiler, such as clang-19 or gcc, and the CPU that it builds for."""

    compiler: str
    cpu: str = platform.machine()

    def __str__(self):
        return f"{self.compiler}-{self.cpu}"

    @property
    def emulated(self):
        return self.cpu != platform.machine()

    @property
    def emulator(self):
        return [IN_VM if HAS_VM else f"qemu-{self.cpu}"] if self.emulated else []

    @property
    def build_folder(self):
        return CROSS_BUILD if self.emulated else BUILD

    @property
    def luge(self):
        """The command that starts this CPU's `luge`."""
        return [*self.emulator, self.build_folder / "tools/luge"]

    def driver(self, cxx=False):
        name = self.compiler
        if cxx:
            name = name.replace("clang", "clang++").replace("gcc", "g++")
        if not self.emulated:
            return [name]
        triple = f"{self.cpu}-linux-gnu"
        return [name, f"--target={triple}"] if "clang" in name else [f"{triple}-{name}"]

    def build(self, source, *flags, output=None):
        """Builds a file of tests/programs, or any by its absolute path, with `luge cc`."""
        source = PROGRAMS / source
        output = Path(output or source.stem).resolve()
        driver = self.driver(cxx=source.suffix == ".cc")
        env = {"LUGE_LIBDIR": str(self.build_folder / "runtime")} if self.emulated else {}
        luge("cc", *driver, "-O2", "-pthread", source, *flags, "-o", output, env=env)
        return output

    def run(self, *command, **options):
        return run(*self.emulator, *command, **options)

    def record(self, *command, flags=(), **options):
        return run(*self.luge, "record", *flags, "--", *self.emulator, *command, **options)


NATIVE = Target("clang")
CLANGS = ["clang-14", "clang-19", "clang-22"]
COMPILERS = [*CLANGS, "gcc"]
TARGETS = [Target(c, cpu) for cpu in ("x86_64", "aarch64") for c in COMPILERS] if FULL else [NATIVE]
if HAS_VM:
    TARGETS = [Target("gcc", "aarch64")]
PORTS = [target for target in TARGETS if target.compiler not in CLANGS[:-1]]
LLVM_XRAYS = [c.replace("clang", "llvm-xray") for c in CLANGS] if FULL else ["llvm-xray"]
