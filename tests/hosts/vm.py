#!/usr/bin/python3
"""usage: vm.py [PYTEST-ARGUMENT...]

Boots Debian's AArch64 kernel under qemu-system, and runs tests of the runtime and of `luge attach`
with their programs in it. Compilers, and the commands that read logs, stay on this machine. Needs
`tests/prepare all`.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "integration"))
from support import CACHE, CROSS_BUILD, IN_VM, ROOT, run  # noqa: E402

KERNEL = CACHE / "linux-image-cloud-arm64"
MODULES = ["virtio_ring", "virtio", "virtio_mmio", "virtio_console"]
LIBRARIES = Path("/usr/lib/aarch64-linux-gnu")
TIME_LIMIT_S = 600
# Those that depend most on the kernel. None of them patches code that another thread is running:
# QEMU 7.2 then keeps running the old code, whatever the barriers.
TOPICS = ["death", "fibers", "lost_files", "processes", "program_state", "signals", "threads"]
RUNTIME_TESTS = [next(ROOT.glob(f"tests/integration/runtime/**/test_{t}.py")) for t in TOPICS]
ATTACH_TESTS = [ROOT / "tests/integration/attach/test_kernels.py"]


def copy(source, root, path=None):
    target = root / Path(path or source).relative_to("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if source.is_dir() else shutil.copy)(source, target)


def copy_with_libraries(file, root):
    if not (root / file.relative_to("/")).exists():
        copy(file, root)
        for name in re.findall(r"NEEDED +(\S+)", run("objdump", "-p", file).stdout):
            copy_with_libraries(LIBRARIES / name, root)


def make_initrd(root, initrd):
    copy(ROOT / "tests/hosts/vm_init", root, "/init")
    copy(CACHE / "busybox-static/bin/busybox", root, "/bin/busybox")
    copy(LIBRARIES / "ld-linux-aarch64.so.1", root, "/lib/ld-linux-aarch64.so.1")
    for number, name in enumerate(MODULES):
        copy(next(KERNEL.rglob(f"{name}.ko")), root, f"/modules/{number}.ko")
    build = CROSS_BUILD.resolve()
    for file in build / "tools/luge", build / "runtime/libluge.so.0", LIBRARIES / "libstdc++.so.6":
        copy_with_libraries(file, root)
    copy(build / "runtime/luge", root)
    (root / build.relative_to("/") / "meson-private").mkdir()
    stand_in = root / IN_VM.relative_to("/")
    stand_in.parent.mkdir(parents=True, exist_ok=True)
    stand_in.write_text('#!/bin/sh\nexec "$@"\n')
    stand_in.chmod(0o755)
    run("sh", "-c", 'find . | cpio -o -H newc -R 0:0 >"$0"', initrd, cwd=root)


def boot(folder, takes_turns):
    make_initrd(folder / "root", folder / "initrd")
    for end in "in", "out":
        os.mkfifo(folder / f"channel.{end}")
    # This CPU has SVE, BTI and signed return addresses.
    machine = "-M virt -cpu max,pauth-impdef=on,sve256=on -smp 2 -m 3G -nodefaults -display none"
    return subprocess.Popen(
        ["qemu-system-aarch64", *machine.split(), "-no-reboot"]
        + ["-accel", f"tcg,thread={'single' if takes_turns else 'multi'}"]
        + ["-kernel", next(KERNEL.glob("boot/vmlinuz-*")), "-initrd", folder / "initrd"]
        + ["-append", "quiet panic=-1 cryptomgr.notests", "-serial", f"file:{folder}/console"]
        + ["-chardev", f"pipe,id=channel,path={folder}/channel", "-device", "virtio-serial-device"]
        + ["-device", "virtserialport,chardev=channel"],
        stdin=subprocess.DEVNULL,
    )


def run_in_machine(tests):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # An attach changes many mappings. With a thread of QEMU for each CPU, each change waits for
        # both to be scheduled.
        machine = boot(folder, takes_turns=any("attach/" in str(test) for test in tests))
        files = folder / "tests"
        os.environ.update(LUGE_TEST_VM=f"{folder}/channel", LUGE_TEST_VM_FILES=f"{files}/")
        pytest = [sys.executable, "-m", "pytest", "-q", "-n2", "--tb=short", "--maxfail=5"]
        status = None
        try:
            (files / "first").mkdir(parents=True)
            print(run(IN_VM, "uname", "-srm", cwd=files / "first").stdout, end="", flush=True)
            status = subprocess.call([*pytest, f"--basetemp={files}", *tests], timeout=TIME_LIMIT_S)
        finally:
            machine.kill()
            machine.wait()
            if status != 0:
                print("The machine's console:", (folder / "console").read_text()[-3000:], sep="\n")
    return status


groups = [sys.argv[1:]] if sys.argv[1:] else [RUNTIME_TESTS, ATTACH_TESTS]
sys.exit(any(list(map(run_in_machine, groups))))
