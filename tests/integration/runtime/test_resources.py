"""When the disk, memory or descriptors run out, the program runs on and the failure is told.
Logs are private."""

import errno
import itertools
import os
import resource
import shutil
import stat
from pathlib import Path

import pytest
from scenarios import LOG, Program, logs, told, wait_for_recorders, without_a_recorder
from support import run
from traces import Trace

REASONS = {
    "folder": (errno.ENOENT, "No such file"),
    "file_size": (errno.EFBIG, "too large"),
    "memory": (errno.ENOMEM, "memory"),
    "descriptors": (errno.EMFILE, "open files"),
    "disk": (errno.ENOSPC, "No space"),
}


def on_a_small_disk(size, command):
    """Runs it with a private file system as the folder "out", which is then copied to "kept"."""
    os.mkdir("out")
    script = f'mount -t tmpfs -o size={size} none out && "$@" && cp -r out kept && df -k out'
    return run("unshare", "-rm", "sh", "-c", script, "sh", *command)


def run_with_obstacle(command, obstacle):
    if obstacle == "disk":
        return on_a_small_disk("8m", command)
    os.mkdir("out")
    os.symlink("out", "kept")
    return run(*command)


def obstacles(*names):
    return [pytest.param(n, marks=[pytest.mark.full] if n == "disk" else []) for n in names]


PROGRAMS_OWN = ["file_size", "memory", "descriptors"]


@pytest.mark.parametrize("obstacle", PROGRAMS_OWN)
def test_the_programs_limits_do_not_hinder_the_recorder(build, native, obstacle):
    command = build(native, "library.cc").command("retries", "stop", obstacle)
    assert told(run_with_obstacle(command, obstacle).stdout) == {"first": 0, "second": -errno.ESRCH}
    assert Trace(f"kept/{LOG}").paths == {"work": 5000}


@pytest.mark.parametrize(
    "step, obstacle, recorder",
    [
        pytest.param(*case, marks=[pytest.mark.full] if case[1] == "disk" else [])
        for case in itertools.product(["start", "snapshot", "stop"], REASONS, ["beside", "none"])
        if case[0::2] != ("stop", "beside") or case[1] not in PROGRAMS_OWN
    ],
)
def test_a_failure_is_reported_and_a_retry_succeeds(build, native, step, obstacle, recorder):
    command = build(native, "library.cc").command("retries", step, obstacle)
    result = run_with_obstacle([*without_a_recorder() * (recorder == "none"), *command], obstacle)
    error, reason = REASONS[obstacle]
    assert told(result.stdout) == {"first": -error, "second": 0}
    assert reason in result.stderr
    names = [LOG, "snapshot.xray"] if step == "snapshot" else [LOG]
    assert sorted(os.listdir("kept")) == names
    assert all(Trace(f"kept/{name}").paths == {"work": 5000} for name in names)


@pytest.mark.parametrize("obstacle", obstacles(*REASONS))
def test_an_obstacle_in_mid_run_loses_nothing_unnoticed(build, native, obstacle):
    program = build(native, "library.cc")
    options = f"output=out/{LOG} ring=4M"
    run_with_obstacle(
        program.command("runs_into_an_obstacle", obstacle, how="env", options=options), obstacle
    )
    trace = Trace(f"kept/{LOG}")
    assert trace.calls[-1].path == "marker"
    assert sum(c.label[0] != "<" for c in trace.calls) + sum(trace.losses.values()) == 100_002


def check_stopped_early(log, result, reason):
    trace = Trace(log)
    assert told(result.stdout)["finished"] == 1 and reason in result.stderr
    assert trace.counts["work"] > 1000 and trace.warnings
    assert trace.losses == {"unwritten_calls": 1_000_101 - len(trace.calls)}


@pytest.mark.full
def test_record_never_fills_the_disk(build, native):
    program, options = build(native, "death.c"), f"output=out/{LOG}"
    command = program.command("waits_then_floods", 1_000_000, how="record", options=options)
    result = on_a_small_disk("2m", ["sh", "-c", '"$@" </dev/null', "sh", *command])
    assert int(result.stdout.splitlines()[-1].split()[3]) > 0
    check_stopped_early(f"kept/{LOG}", result, "space")


def test_record_under_a_file_size_limit(build, native):
    result = build(native, "death.c").run(
        "waits_then_floods",
        1_000_000,
        how="record",
        input="",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
    )
    check_stopped_early(LOG, result, "too large")


def test_logs_and_rings_are_private(build, native, how):
    options = {"how": how, "options": "ring=1M", "umask": 0}
    build(native, "library.cc").run("snapshots", **options)
    build(native, "death.c").run("dies", "kill", status=None, **options)
    build(native, "xray/xray.cc").run("baseline", umask=0)
    wait_for_recorders()
    assert [stat.S_IMODE(log.stat().st_mode) for log in logs("*")] == [0o600] * 5


@pytest.mark.parametrize("options", ["", "ring=1M"])
def test_the_pool_is_private(build, native, options):
    with build(native, "calls.c").started("waits", how="record", options=options) as recorder:
        recorder.stdout.readline()
        files = [fd.stat() for fd in Path(f"/proc/{recorder.pid}/fd").iterdir()]
        recorder.communicate("")
    modes = [stat.S_IMODE(file.st_mode) for file in files if stat.S_ISREG(file.st_mode)]
    assert len(modes) > 1 and set(modes) == {0o600}
    assert os.listdir() == [LOG]


def test_a_link_in_the_outputs_place_is_not_followed(build, native, how):
    Path("precious").write_text("text")
    for name in LOG, f"{LOG}.old", "all.xray":
        os.symlink("precious", name)
    assert build(native, "library.cc").trace("snapshots", how=how, options="ring=1M").calls
    assert Path("precious").read_text() == "text"


@pytest.mark.full
def test_a_privileged_program_ignores_the_environment(build, native, how):
    """A set-group-id program gets the same secure mode from the kernel as a set-user-id one."""
    shutil.copy(build(native, "calls.c").path, "program")
    os.chown("program", -1, 65534)
    os.chmod("program", 0o2755)
    environment = {"XRAY_OPTIONS": "patch_premain=true xray_mode=xray-basic"}
    Program(native, Path("program").resolve()).run("nested", how=how, env=environment)
    assert set(os.listdir()) == {"program", *([LOG] if how == "record" else [])}
    assert how == "env" or not Trace(LOG).calls
