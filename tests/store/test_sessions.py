"""Records and logs on disk."""

import json
import os
import time
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.policy.events import Event, Kind
from claude_box.policy.verdict import Verdict
from claude_box.store.eventlog import parse_event, to_json
from claude_box.store.folder_lock import LockedFolder
from claude_box.store.record import Record, State, decode, encode
from claude_box.store.sessions import KEEP_DAYS, Store

# As format version 1 wrote it. Every later release must open this whole.
VERSION_1 = b"""{"version": 1, "runtime": "/run/x", "label": "shop", "state": "exited",
"activity": null, "exit_code": 3, "workspace": "/srv/shop", "started": 1.5, "ended": 2.5,
"taint": [{"kind": "secret", "source": "/workspace/.env"}], "pid": 7, "profile": "dev",
"engine": "bubblewrap", "terminal": true, "command": "claude", "grants": ["a cache"],
"mounts": [{"host": "/srv/shop", "target": "/workspace", "writable": true}],
"findings": [{"path": "/workspace/.env", "kind": "dotenv", "treatment": "watched"}],
"allowed": 4, "denied": 1, "alerts": 0, "questions": []}"""


@pytest.fixture
def folders():
    return Folders.of_user()


def start(folders, name, **values):
    folder_lock = LockedFolder(folders.sessions / name)
    Store(folders).save(Record(name, folder_lock.folder, folders.runtime / name, **values))
    return folder_lock


def test_version_1_record_opens_whole(tmp_path):
    record = decode(VERSION_1, tmp_path)
    assert (record.name, record.exit_code, record.mounts[0].writable) == ("shop", 3, True)
    stored = json.loads(VERSION_1) | {"end_reason": None, "paused": False, "changes": None}
    stored["taint"][0]["certain"] = True
    assert json.loads(encode(record)).items() >= stored.items()
    assert (record.outcome, record.paused) == ("exit 3", False)


@pytest.mark.parametrize("time", [b"1e999", b"NaN", b"-1", b"1e12"])
def test_record_with_an_impossible_time_is_damaged(tmp_path, time):
    with pytest.raises(ValueError, match="out of range"):
        decode(VERSION_1.replace(b"1.5", time), tmp_path)


@pytest.mark.parametrize("number", ["1e999", "NaN", "9" * 400])
def test_event_with_an_impossible_number_is_damaged(number):
    assert parse_event(f'{{"time": "t", "kind": "egress_end", "duration": {number}}}') is None


def test_newer_record_says_to_upgrade(tmp_path):
    with pytest.raises(ValueError, match="upgrade"):
        decode(VERSION_1.replace(b'"version": 1', b'"version": 2'), tmp_path)


def test_session_is_lost_when_its_lock_is(folders):
    folder_lock, store = start(folders, "abc"), Store(folders)
    assert store.find("abc").state is State.RUNNING
    with pytest.raises(UsageError, match="still running"):
        store.remove(store.find("abc"))
    folder_lock.close()
    assert store.find("abc").state is State.LOST


def test_label_means_the_running_session_and_then_the_newest(folders):
    running = start(folders, "old", label="shop", started=1)
    start(folders, "new", label="shop", started=2).close()
    assert Store(folders).find("shop").id == "old"
    running.close()
    assert Store(folders).find("shop").id == "new"
    with pytest.raises(UsageError, match="no session"):
        Store(folders).find("../sessions/old")


def test_only_old_sessions_that_have_ended_are_pruned(folders, tmp_path):
    running = start(folders, "running")
    for name in ("old", "recent"):
        start(folders, name).close()
    kept = folders.workspace_state(tmp_path)
    kept.mkdir(parents=True)
    long_ago = time.time() - (KEEP_DAYS + 1) * 86400
    for folder in (folders.sessions / "running", folders.sessions / "old", kept):
        os.utime(folder, (long_ago, long_ago))
    Store(folders).prune()
    assert {record.id for record in Store(folders).list()} == {"running", "recent"}
    assert kept.exists()
    running.close()


@given(
    st.text(st.characters(exclude_categories=())), st.sampled_from(Verdict), st.integers(0, 65535)
)
def test_event_is_one_printable_line_that_reads_back(text, verdict, port):
    event = Event(Kind.EGRESS, "t", verdict=verdict, host="x".join(text), port=port, duration=0.5)
    line = to_json(event)
    assert line.isascii()
    assert line.isprintable()
    assert parse_event(line) == event
    assert parse_event(line[:-1]) is None


def test_keys_of_a_later_release_are_passed_over():
    event = parse_event('{"time": "t", "kind": "exit", "exit_code": 0, "new": []}')
    assert event == replace(Event(Kind.EXIT, exit_code=0), time="t")
