"""The archive for servers, in a root folder that has nothing else but glibc 2.28."""

import json
import os
import re
import select
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from scenarios import wait_until
from support import BUILD, PROGRAMS, ROOT, run, sysroot

GLIBC = "ld-linux-x86-64.so.2 libc.so.6 libdl.so.2 libm.so.6 libpthread.so.0 librt.so.1"
FOLDER = "any where"
SCREEN_OPENS = b"\x1b[?1049h"

# One test, as each process of the test runner would build the archive for itself.
pytestmark = pytest.mark.full


def make_root(archive):
    for folder in "lib64", "proc", "dev", "tmp", FOLDER:
        Path("root", folder).mkdir(parents=True)
    for name in GLIBC.split():
        shutil.copy(sysroot("2.28") / "lib64" / name, "root/lib64")
    run("tar", "-xf", archive, "-C", f"root/{FOLDER}", "--strip-components=1")
    compiler = f"{BUILD}-oldest/host/bin/gcc"
    run(compiler, "-O1", "-D_GNU_SOURCE", PROGRAMS / "slow_server.c", "-o", "root/server")
    run("patchelf", "--remove-rpath", "root/server")
    run("patchelf", "--set-interpreter", "/lib64/ld-linux-x86-64.so.2", "root/server")


@pytest.fixture
def server():
    """A process in the bare root, whose namespaces the commands enter."""
    make_root(run(ROOT / "tools/archive/make", ".", timeout=1200).stdout.splitlines()[-1])
    script = "mount -R /proc root/proc; mount -R /dev root/dev; exec unshare -R root /server"
    with subprocess.Popen(["unshare", "-rm", "sh", "-ec", script], stdout=subprocess.PIPE) as app:
        try:
            assert app.stdout.readline() == b"ready\n"
            yield app
        finally:
            app.kill()


def run_until(condition, command, **options):
    """Ends the command as Ctrl-C would."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as tool:
        try:
            wait_until(lambda: condition() or tool.poll() is not None)
            assert tool.poll() is None
        finally:
            tool.send_signal(signal.SIGINT)
    assert tool.returncode == 0


def test_it_records_attaches_and_explains_with_only_glibc(server):
    enter = ["nsenter", f"-t{server.pid}", "-U", "-m", "-r", "-w", "--preserve-credentials"]
    luge = [*enter, f"/{FOLDER}/bin/luge"]

    def rows(*words):
        return json.loads(run(*luge, *words, "--format", "json").stdout)["rows"]

    for path in Path("root", FOLDER).rglob("*"):
        if path.is_file() and path.read_bytes().startswith(b"\x7fELF"):
            assert "sysroot" not in run("readelf", "-dl", path).stdout, path

    # On a later glibc, and with a compiler.
    unpacked = Path("root", FOLDER, "bin/luge")
    run(unpacked, "cc", "gcc", "-O1", PROGRAMS / "slow_server.c", "-o", "with_sleds")
    assert " 4 calls " in run(unpacked, "record", "--", "./with_sleds", 3).stderr

    run(*luge, "record", "--patch", "server", "--", "/server", 100)
    assert {row["function"]: row["calls"] for row in rows("report")}["handle"] == 100
    assert any("wait_for_disk" in row["path"] for row in rows("why", "--only", "handle"))

    attach = [*luge, "attach", str(server.pid), "--trigger", "handle>20ms"]
    run_until(lambda: list(Path("root").glob("luge.slow-*.xray")), attach)
    assert rows("why")[0]["function"] == "handle"
    # Under their usual names, these would take the place of the host's own in the program.
    loaded = Path(f"/proc/{server.pid}/maps").read_text()
    assert "libelf-luge" in loaded and not re.search(r"lib(elf|z|zstd)\.so", loaded)

    ours, terminal = os.openpty()
    shown = bytearray()

    def screen_has_a_row():
        while select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 1 << 16))
        return SCREEN_OPENS in shown and b"wait_for_disk" in shown

    top = ["env", "TERM=xterm-256color", *luge, "top", str(server.pid)]
    run_until(screen_has_a_row, top, stdout=terminal)
    os.close(ours)
    os.close(terminal)
