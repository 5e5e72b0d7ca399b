"""Plans are code. They come from the recorder alone, and for the very file that is loaded."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from detouring import SOURCES, plain
from scenarios import LOG, wait_until
from support import LUGE, NATIVE, run
from traces import Trace

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can chroot and change its user")
PLUGIN_CALLS = {"plugin_start": 1, "plugin_work": 1, "plugin_inner": 3}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    plain(NATIVE, SOURCES / "plugin.c", "-shared", "-fPIC", output=folder / "libplugin.so")
    return plain(NATIVE, SOURCES / "guarded.c", output=folder / "guarded")


@pytest.fixture
def guarded(built):
    """The program; its plugin is in the folder `jail`."""
    os.mkdir("jail")
    os.chmod("jail", 0o755)
    shutil.copy(built.path.with_name("libplugin.so"), "jail")
    return built


def go_on(process):
    process.stdin.write("\n")
    process.stdin.flush()


def pid_of(process):
    return int(process.stdout.readline().removeprefix("pid="))


def test_no_process_can_write_a_plan(guarded):
    assert guarded.trace("cannot_write_plans", options="patch=guarded:rare").counts == {"rare": 1}


def test_no_plan_lies_in_the_pool(guarded, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    options = "patch=guarded ring=256K"
    with guarded.started("loads_when_told", how="record", options=options) as process:
        pid_of(process)
        (plan,), (ring,) = Path("cache/luge/plans").iterdir(), Path().glob(".*.ring")
        assert b"loads_when_told" in ring.read_bytes()
        assert plan.read_bytes()[8:200] not in ring.read_bytes()


@as_root
def test_a_library_is_patched_without_rights_descriptors_or_proc(guarded):
    assert (
        guarded.trace("loads_in_a_jail", "jail", options="patch=libplugin").counts == PLUGIN_CALLS
    )


@as_root
def test_the_same_under_attach(guarded):
    with guarded.started("loads_in_a_jail", "jail", "waits") as process:
        words = [LUGE, "attach", str(pid_of(process)), "--patch=libplugin", "--patch=guarded:rare"]
        with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as tool:
            assert "recording process" in (line := tool.stderr.readline()), line
            go_on(process)
            pid_of(process)
            tool.send_signal(signal.SIGINT)
            tool.communicate()
    assert Trace(LOG).counts == {**PLUGIN_CALLS, "rare": 1}


def test_a_copy_of_a_file_does_not_pass_for_it(guarded):
    """The file is swapped between the process's question and the recorder's answer."""
    plugin = Path("jail/libplugin.so").resolve()
    options = "patch=libplugin patch=guarded:rare ring=256K"
    with guarded.started("loads_when_told", plugin, how="record", options=options) as process:
        pid_of(process)
        (ring,) = Path().glob(".*.ring")
        asked = plugin.stat().st_ino.to_bytes(8, "little") + os.geteuid().to_bytes(8, "little")
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        go_on(process)
        wait_until(lambda: asked in ring.read_bytes())
        # The copy has the same headers and build id, but another name for a function.
        Path("copy").write_bytes(plugin.read_bytes().replace(b"plugin_inner", b"forged_inner"))
        os.replace("copy", plugin)
        process.send_signal(signal.SIGCONT)
        told = process.communicate()[1]
    counts = Trace(LOG).counts
    # Root's recorder finds the real one, through the process's mappings.
    assert counts == {**PLUGIN_CALLS, "rare": 1} or (
        counts == {"rare": 1} and "libplugin.so cannot be patched" in told
    )


def test_the_recording_outlives_its_planner(guarded):
    Path("crash.c").write_text("""
        #include <signal.h>
        int cs_open(void) { return raise(SIGSEGV); }
    """)
    run("clang", "-shared", "-fPIC", "crash.c", "-o", "crash.so")
    program = NATIVE.build("compilers/shapes.c")
    command = [LUGE, "record", "--patch", "libc", "--", program]
    env = {"LD_PRELOAD": str(Path("crash.so").resolve()), "XDG_CACHE_HOME": str(Path.cwd())}
    told = run(*command, env=env).stderr
    assert "libc.so.6 cannot be patched: the planner crashed on it" in told
    assert Trace(LOG).counts["main"] == 1
