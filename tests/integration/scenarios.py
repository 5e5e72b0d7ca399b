"""Builds and runs the programs of tests/programs/runtime; see scenario.h there."""

import fcntl
import os
import re
import shlex
import subprocess
import time
import zlib
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from support import BUILD, PROGRAMS, Target, run
from traces import Trace

SOURCES = PROGRAMS / "runtime"
NO_TAIL_CALLS = "-fno-optimize-sibling-calls"
LOG = "luge.xray"


def told(output):
    """What a program said with TELL()."""
    return {name: int(value) for name, value in re.findall(r"^(\w+)=(-?\d+)$", output, re.M)}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def logs(pattern="*.xray"):
    return sorted(Path().glob(pattern))


def recorders():
    """The recorders beside programs that write to this folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "comm").read_text() == "luge-recorder\n" and any(
                os.readlink(fd).startswith(f"{Path.cwd()}/") for fd in (process / "fd").iterdir()
            ):
                found.append(int(process.name))
    return found


def recorder_of(pid):
    (recorder,) = recorders()
    assert ".ring" in Path(f"/proc/{pid}/maps").read_text()
    return recorder


def without_a_recorder():
    """Goes before a command: its libluge is then a copy with no `luge` beside it or on PATH."""
    folder = BUILD / "tests/lone-library/lib"
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (folder / "libluge.so.0").symlink_to(BUILD / "runtime/libluge.so.0")
    return ["env", f"LD_PRELOAD={folder}/libluge.so.0", "PATH=/usr/bin:/bin"]


def wait_for_recorders():
    """After a crash, a recorder writes the log when the program has gone."""
    wait_until(lambda: not recorders())


@dataclass(frozen=True)
class Program:
    """`how` says what starts the tracing: "record" for `luge record`, "env" for LUGE_OPTIONS, and
    "self" for nothing but the program. `options` are written as in LUGE_OPTIONS."""

    target: Target
    path: Path

    def command(self, *arguments, how="self", options=""):
        command = [*self.target.emulator, self.path, *arguments]
        if how == "record":
            flags = [re.sub("^(--off|--control)=1$", r"\1", f"--{o}") for o in shlex.split(options)]
            return [*self.target.luge, "record", *flags, "--", *command]
        if how == "env":
            return ["env", f"LUGE_OPTIONS=output={LOG} {options}", *command]
        return command

    def run(self, *arguments, how="self", options="", **keywords):
        result = run(*self.command(*arguments, how=how, options=options), **keywords)
        result.told = told(result.stdout)
        return result

    def trace(self, *arguments, how="record", log=LOG, **keywords):
        """Runs it and reads the logs whose names match `log`. The Trace also has the run's `told`
        and `stderr`."""
        result = self.run(*arguments, how=how, **keywords)
        assert logs(log), f"no log among {os.listdir()}: {result.stderr}"
        trace = Trace(*logs(log))
        trace.told, trace.stderr = result.told, result.stderr
        return trace

    @contextmanager
    def started(self, *arguments, **keywords):
        """Runs it in the background, with pipes, in a process group that is killed afterwards."""
        command = [str(word) for word in self.command(*arguments, **keywords)]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
            try:
                yield process
            finally:
                try:
                    os.killpg(process.pid, 9)
                except ProcessLookupError:
                    pass


def build_once(folder, target, source, *flags, tail_calls=False):
    """Test processes share the folder, so whoever comes first builds."""
    source = SOURCES / source
    flags = [*flags] if tail_calls else [NO_TAIL_CALLS, *flags]
    output = folder / f"{target}-{zlib.crc32(repr(flags).encode()):08x}" / source.stem
    output.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{output}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            target.build(source, f"-I{SOURCES}", *flags, output=output)
    return Program(target, output)
