"""What all commands share: help, the man page, completion and Unix habits."""

import os
import pty
import re
import shlex
import signal
import subprocess

import pytest
from support import BUILD, LUGE, NATIVE, ROOT, luge, run

COMMANDS = re.findall(r'X\("([a-z-]+)"', (ROOT / "tools/commands.h").read_text())
READERS = [
    "info",
    "convert",
    "report",
    "why",
    "replay",
    "flame",
    "account",
    "stack",
    "graph",
    "fdr-dump",
]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    folder = tmp_path_factory.mktemp("requests")
    program = NATIVE.build(ROOT / "docs/examples/requests.c", output=folder / "requests")
    NATIVE.record(program, cwd=folder)
    return folder / "luge.xray"


def to_output(command, log):
    return [LUGE, command, log, *(["-o", "-"] if command == "convert" else [])]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    result = luge(command, "--help")
    assert result.stdout.startswith(f"usage: luge {command} ")
    assert f"  luge {command} " in re.split(r"\nexamples?:\n", result.stdout)[1]
    assert result.stderr == ""
    assert f"\n  {command} " in luge("--help").stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_unknown_option_is_a_usage_error(command):
    result = luge(command, "--frobnicate", status=2)
    assert ("compiler" if command == "cc" else "frobnicate") in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("flag", ["--min_duration 1us", "-min-duration=1us", "--output a.xray"])
@pytest.mark.parametrize("end", [[], ["--"]])
def test_flags_end_where_the_command_starts(flag, end):
    result = luge("record", *flag.split(), *end, "printf", "%s ", "--ring", "--", "-o")
    assert result.stdout == "--ring -- -o "


def test_mistyped_command_gets_a_suggestion():
    assert "`luge report`" in luge("reprot", status=2).stderr
    assert "usage:" in luge(status=2).stderr


def test_version():
    assert re.fullmatch(r"luge \d+\.\d+\.\d+\n", luge("--version").stdout)


@pytest.mark.parametrize("command", [*READERS, "view"])
def test_missing_log_is_a_failure(command):
    result = luge(command, "absent.xray", status=1)
    assert "absent.xray" in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("command", READERS)
def test_closed_pipe_ends_quietly(command, log):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run(to_output(command, log), stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


@pytest.mark.parametrize("command", [*READERS, "sleds", "--help"])
def test_full_disk_is_a_failure(command, log):
    words = to_output(command, log.with_name("requests") if command == "sleds" else log)
    with open("/dev/full", "w") as full:
        result = subprocess.run(words, stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1
    assert b"No space left" in result.stderr


@pytest.mark.parametrize("command", ["report", "account", "stack", "--help"])
def test_no_colour_on_a_terminal(command, log):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "NO_COLOR": "1", "TERM": "xterm-256color"}
    subprocess.run([LUGE, command, log], stdout=theirs, stderr=theirs, env=environment, check=True)
    shown = os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    assert shown
    assert not re.search(rb"\x1b\[[\d;]*m", shown)


@pytest.mark.full
def test_man_page_has_every_command_and_option():
    page = run("man", "--warnings", "-l", BUILD / "tools/help/luge.1", env={"MANWIDTH": "200"})
    assert page.stderr == ""
    for command in COMMANDS:
        section = page.stdout.split(f"\n   luge {command}\n")[1].split("\n   luge ")[0]
        for option in re.findall(r"^  (-[\w-]+)", luge(command, "--help").stdout, re.M):
            assert option in section


def complete(*words):
    line = [str(LUGE), *words]
    script = f"""source {shlex.quote(str(ROOT / "tools/help/completion.bash"))}
                 COMP_WORDS=({shlex.join(line)}) COMP_CWORD={len(words)}
                 _luge {shlex.join([line[0], line[-1], line[-2]])}
                 echo "${{COMPREPLY[*]}}" """
    return run("bash", "-c", script).stdout.split()


def test_completion():
    assert complete("") == ["--help", "--version", *COMMANDS]
    assert complete("rep") == ["report", "replay"]
    assert complete("report", "--sl") == ["--slowest"]
    assert complete("record", "--ri") == ["--ring"]
    assert complete("report", "-f", "") == ["text", "csv", "json"]
    assert complete("flame", "--format", "f") == ["folded"]
    assert str(os.getpid()) in complete("status", "")
    assert complete("report", "-o", "") == []
    assert complete("record", "--", "ls", "--ri") == []
