"""`luge why` on the files that triggers save."""

import shlex
from pathlib import Path

import pytest
from explaining import changes, incidents
from scenarios import LOG
from support import LUGE, PROGRAMS, luge, run

SOURCE = PROGRAMS / "why/slow_requests.c"
OUTGROWS = "trigger=request>1ms ring=1M trigger-files=1000"


def sleeper():
    """A loaded machine may have made other calls slow too."""
    return next(row for row in incidents() if row["args"] == {"detail": "the sleeper"})


def test_the_file_alone_has_the_usual_call(build, port, how):
    result = build(port, SOURCE).run("sleeps", how=how, options="trigger=handle>90ms")
    assert "`luge why` explains" in result.stderr
    Path(LOG).unlink()
    row = sleeper()
    assert row["log"].startswith("luge.slow-") and row["function"] == "handle"
    assert row["usual_ns"] < row["duration_ns"] / 100 and row["outlined_ns"] == 0
    assert changes(row)["write_journal"] == ["new"]
    assert row["blocked_ns"] + row["preempted_ns"] > 90e6
    assert "request(the sleeper)" in luge("why").stdout


def test_a_call_that_outgrew_the_ring_keeps_its_request_and_the_usual_call(build, port, how):
    build(port, SOURCE).run("searches", how=how, options=OUTGROWS)
    row = max(incidents(), key=lambda row: (row["outlined_ns"] > 0, row["start_ns"]))
    assert "search" in [part["function"] for part in row["parts"]]
    assert 0 < row["outlined_ns"] < row["duration_ns"]
    assert row["usual_ns"] < row["duration_ns"] / 10
    assert luge("why").stderr.count("overwritten") == 1
    text = luge("why", row["log"]).stdout
    assert "request(the next)" in text and "A larger --ring" in text


def test_other_slow_calls_do_not_become_the_usual(build, native):
    build(native, SOURCE).run("searches", "then_sleeps", how="record", options=OUTGROWS)
    last = max(incidents(), key=lambda row: row["start_ns"])
    (alone,) = incidents(last["log"])
    assert alone["args"] == {"detail": "a sleeper"} and alone["usual_ns"] < 1e6


def test_a_cut_keeps_the_usual_call_and_the_outline(build, native):
    build(native, SOURCE).run("searches", how="record", options=OUTGROWS)
    row = max(incidents(), key=lambda row: (row["outlined_ns"] > 0, row["start_ns"]))
    luge("convert", row["log"], "-o", "cut.xray")
    (cut,) = incidents("cut.xray")
    keys = ["args", "usual_ns", "outlined_ns", "parts"]
    assert [cut[key] for key in keys] == [row[key] for key in keys]
    assert cut["args"] == {"detail": "the next"}


def test_a_first_call_has_no_usual(build, native):
    build(native, SOURCE).run("sleeps", "cold", how="record", options="trigger=handle>90ms")
    row = sleeper()
    assert (row["usual_ns"], changes(row)) == (None, {})
    assert "(usual unknown)" in luge("why").stdout


@pytest.mark.parametrize("log", ["luge.xray", "it's [a] log.x"])
def test_the_closing_line_gives_the_command(build, native, log):
    options = f"trigger=handle>90ms {shlex.quote(f'output={log}')}"
    result = build(native, SOURCE).run("sleeps", how="record", options=options)
    arguments = result.stderr.split("; next: luge why ")[1].strip()
    assert "the sleeper" in run("sh", "-c", f"{shlex.quote(str(LUGE))} why {arguments}").stdout


def test_only_picks_another_function_in_the_files(build, native):
    options = "trigger=handle>90ms trigger=request>90ms"
    build(native, SOURCE).run("sleeps", how="record", options=options)
    files = sorted(Path().glob("luge.slow-*"))
    assert len(files) >= 2
    (row,) = incidents(*files, "--only", "write_journal")
    assert row["path"] == ["write_journal"]
