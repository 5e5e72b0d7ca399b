"""The archive for servers, in a root folder that has nothing else but glibc 2.28."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import BUILD, PROGRAMS, ROOT, run, sysroot

GLIBC = "ld-linux-x86-64.so.2 libc.so.6 libdl.so.2 libm.so.6 libpthread.so.0 librt.so.1"
FOLDER = "any where"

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


def inside(server, *words):
    enter = [shutil.which("nsenter"), "-t", server.pid, "-U", "-m", "-r", "-w"]
    return [*enter, "--preserve-credentials", f"/{FOLDER}/bin/luge", *words]


@pytest.fixture
def host():
    archive = run(ROOT / "tools/archive/make", ".", timeout=1200).stdout.splitlines()[-1]
    make_root(archive)
    script = "mount -R /proc root/proc; mount -R /dev root/dev; exec unshare -R root /server"
    command = ["unshare", "-rm", "sh", "-ec", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout.readline() == "ready\n"
            yield SimpleNamespace(server=server, luge=lambda *words: run(*inside(server, *words)))
        finally:
            server.kill()


def test_it_needs_only_glibc(host):
    def calls(log):
        rows = json.loads(host.luge("report", log, "--format", "json").stdout)["rows"]
        return {row["function"]: row["calls"] for row in rows}

    for path in Path("root", FOLDER).rglob("*"):
        if path.is_file() and path.read_bytes().startswith(b"\x7fELF"):
            assert "sysroot" not in run("readelf", "-dl", path).stdout, path

    host.luge("record", "--patch", "server", "-o", "/tmp/recorded.xray", "--", "/server", 100)
    assert calls("/tmp/recorded.xray")["handle"] == 100

    host.luge("attach", host.server.pid, "--for", "300ms", "-o", "/tmp/attached.xray")
    assert calls("/tmp/attached.xray")["handle"] > 0
    # Under their usual names, these would take the place of the host's own in the program.
    loaded = Path(f"/proc/{host.server.pid}/maps").read_text()
    assert "libelf-luge" in loaded and not re.search(r"lib(elf|z|zstd)\.so", loaded)
