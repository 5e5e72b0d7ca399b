"""The values of calls in every output."""

import csv
import io
import struct
from collections import Counter

import pytest
from reading import Converted
from stories import ARGUMENTS, BLOCKED, FLOAT, HOLDER, LOCK, RESULTS, Story, random_story, rows
from support import luge, perfetto

HOSTILE = b'=a",\n\x1b[31m\\\xff'


def locking():
    story = Story(["store", "pthread_mutex_lock"]).enter("store")
    story.values(ARGUMENTS, **{"item->key": HOSTILE, "size": -3})
    story.values(ARGUMENTS, share=(FLOAT, struct.pack("<d", 0.5)))
    story.run(5).enter("pthread_mutex_lock")
    story.values(ARGUMENTS, lock=(LOCK, b"\5locks" + struct.pack("<Q", 0x140)))
    story.values(ARGUMENTS, holder=(HOLDER, struct.pack("<Q", 20199)))
    story.values(RESULTS, retval=0).delay(BLOCKED, 10**6).run(5).leave()
    return story.run(5).leave().save()


@pytest.mark.parametrize("seed", range(2))
def test_values_stay_with_their_calls(seed):
    story = random_story(seed)
    expected = [call.values for call in story.calls if call.name == "a"]
    assert Converted(story.save(), "--only", "a").arguments == expected
    luge("convert", "--skip", "b", "-o", "cut.xray")
    assert Converted("cut.xray", "--only", "a").arguments == expected
    found = {row["value"]: row["calls"] for row in rows("--by", "key")}
    assert found == Counter(values["key"] for values in expected)


def test_a_lock_wait_shows_its_lock_and_holder():
    locking()
    shown = "pthread_mutex_lock (lock=locks+0x140, holder=20199, retval=0) [blocked 1.00ms]"
    assert shown in luge("replay").stdout and shown in luge("report", "--slowest", 2).stdout
    expected = [
        {"item->key": HOSTILE.decode("latin1"), "size": -3, "share": 0.5},
        {"lock": "locks+0x140", "holder": 20199, "retval": 0},
    ]
    assert Converted().arguments == [row["args"] for row in rows("--slowest", 2)] == expected


def test_a_users_string_stays_text():
    locking()
    by_key = ["report", "--by", " item -> key/s"]
    for command in ["replay"], ["report", "--slowest", 1], by_key:
        assert '=a",\\x0a\\x1b[31m' in luge(*command).stdout
    assert rows(*by_key[1:])[0]["value"] == HOSTILE.decode("latin1")
    (row,) = csv.DictReader(io.StringIO(luge(*by_key, "-f", "csv").stdout))
    assert row["value"].startswith("'=a\",\\x0a") and row["calls"] == "1"


def test_an_unknown_value_is_refused_with_those_that_exist():
    said = luge("report", locking(), "--by", "sise", status=1).stderr
    assert "'sise'; there are item->key, size, share, lock, holder, retval" in said
    assert "does not go with" in luge("report", "--by", "size", "--tree", status=2).stderr


@pytest.mark.full
def test_perfetto_shows_values_with_their_types():
    luge("convert", locking(), "-o", "trace.pftrace")
    found = perfetto("trace.pftrace", "select key, value_type, display_value from args")
    assert ["debug.size", "int", "-3"] in found and ["debug.share", "real", "0.5"] in found
    assert ["debug.lock", "string", "locks+0x140"] in found
