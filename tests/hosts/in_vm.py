#!/usr/bin/python3 -S
"""usage: in_vm.py COMMAND...

Runs the command in the machine that vm.py has started, as if it ran here. The current folder goes
there and comes back, and files that the command names go along.
"""

import fcntl
import io
import os
import shlex
import shutil
import signal
import sys
import tarfile
from pathlib import Path

CHANNEL = os.environ["LUGE_TEST_VM"]
FORWARDED = ("LUGE_", "XRAY_", "LD_")
KILLED_BASE = 128


def add(archive, name, content):
    entry = tarfile.TarInfo(f"job/{name}")
    entry.size = len(content)
    archive.addfile(entry, io.BytesIO(content))


def request(command, folder):
    settings = [f"{k}={v}" for k, v in os.environ.items() if k.startswith(FORWARDED)]
    script = f"cd {shlex.quote(folder)} && exec env PATH=/bin {shlex.join(settings + command)}"
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w", format=tarfile.GNU_FORMAT) as archive:
        add(archive, "command", os.fsencode(script))
        add(archive, "folder", os.fsencode(folder[1:] + "\n"))
        archive.add(folder)
        # The machine has Luge already, and its own stand-in for this file.
        for word in command:
            if word.startswith(os.environ["LUGE_TEST_VM_FILES"]) and os.path.isfile(word):
                archive.add(word)
    return content.getvalue()


def exchange(content):
    with open(f"{CHANNEL}.in", "wb") as to_vm, open(f"{CHANNEL}.out", "rb") as from_vm:
        fcntl.flock(to_vm, fcntl.LOCK_EX)
        to_vm.write(b"%d\n%s" % (len(content), content))
        to_vm.flush()
        return from_vm.read(int(from_vm.readline()))


def main():
    folder = os.getcwd()
    if not folder.startswith(os.environ["LUGE_TEST_VM_FILES"]):
        sys.exit(f"{folder} is not a test's folder, and would be overwritten")
    answer = tarfile.open(fileobj=io.BytesIO(exchange(request(sys.argv[1:], folder))))
    for old in Path(folder).iterdir():
        shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
    answer.extractall("/", [each for each in answer if each.name.startswith(f"{folder[1:]}/")])
    for name, stream in ("stdout", sys.stdout), ("stderr", sys.stderr):
        stream.buffer.write(answer.extractfile(f"job/{name}").read())
        stream.flush()
    status = int(answer.extractfile("job/status").read())
    if status > KILLED_BASE:
        if status - KILLED_BASE != signal.SIGKILL:
            signal.signal(status - KILLED_BASE, signal.SIG_DFL)
        os.kill(os.getpid(), status - KILLED_BASE)
    sys.exit(status)


main()
