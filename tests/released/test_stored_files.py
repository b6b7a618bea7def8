"""Files that the first release wrote open whole, and its messages keep their form."""

import json
import os
import shutil
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from claude_box import codec
from claude_box.agents.claude.conversations import conversations_folder
from claude_box.config.profiles import Profiles
from claude_box.control import messages
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.session.resuming import plan_resume
from claude_box.store.eventlog import read_events, to_json
from claude_box.store.last_screen import load_last_screen
from claude_box.store.record import encode
from claude_box.store.sessions import Store
from claude_box.store.taint_records import TaintRecords
from tests.released.first_release import FILES


@pytest.fixture
def folders():
    folders = Folders.of_user()
    shutil.copytree(FILES / "state/claude-box", folders.state, dirs_exist_ok=True)
    shutil.copytree(FILES / "config/claude-box/profiles", folders.profiles, dirs_exist_ok=True)
    return folders


def is_within(old, new):
    """Whether every stored value is in `new`, which may have more keys."""
    if isinstance(old, dict):
        return all(is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.mark.parametrize("label", ["agent", "screen"])
def test_a_session_record_opens_whole(folders, label):
    record = Store(folders).find(label)
    assert record.problem is None
    assert is_within(json.loads(record.file.read_bytes()), json.loads(encode(record)))


def test_a_log_with_every_kind_of_event_opens_whole(folders):
    log = Store(folders).find("agent").log
    events = list(read_events(log))
    assert [to_json(event) for event in events] == log.read_text().splitlines()
    kinds = {"start", "egress", "egress_end", "tool", "taint", "alert", "exit"}
    assert {event.kind for event in events} == kinds


def test_a_last_screen_opens_whole(folders):
    record = Store(folders).find("screen")
    last = load_last_screen(record)
    assert is_within(json.loads((record.folder / "ending.json").read_bytes()), codec.encode(last))
    assert last.status == 3 and "café" in last.screen[0]


def test_a_taint_record_opens_whole(folders):
    workspace = Path("/home/ada/shop")
    shutil.copytree(FILES / "taint", folders.workspace_state(workspace) / "taint")
    records = TaintRecords(folders, workspace)
    (conversation,) = records.tainted()
    assert codec.encode(records.of(conversation)) == [
        {"kind": "secret", "source": "/workspace/customers.csv", "certain": True}
    ]


def test_a_profile_opens_whole(folders):
    profile = Profiles(folders).load("shop")
    assert "*.example.org:8443" in profile.allow
    assert (profile.env["MODE"], profile.timeout) == ("test", 3600)
    assert "customers.csv" in str(profile.paths) and "docs" in str(profile.mounts)


def test_a_new_field_of_a_message_is_sent_only_when_it_is_set(monkeypatch):
    @dataclass(frozen=True)
    class Deny:
        rule: str
        seconds: int = 0

    monkeypatch.setattr(messages, "_KINDS", (Deny,))
    assert messages.encode(Deny("a")).endswith(b'{"rule": "a"}')
    assert messages.encode(Deny("a", 5)).endswith(b'{"rule": "a", "seconds": 5}')
    assert messages.parse_body(Deny, b'{"rule": "a"}') == Deny("a")


def test_a_client_passes_over_a_field_from_a_later_supervisor():
    body = b'{"status": 3, "summary": [], "later": 1}'
    assert messages.parse_body(messages.Exited, body) == messages.Exited(3, ())


def test_resuming_a_session_of_the_first_release_says_how_to_go_on(folders):
    record = replace(Store(folders).find("agent"), command="claude")
    Store(folders).save(record)
    with pytest.raises(UsageError, match=r"(?s)an earlier claude-box.*--profile .* --resume$"):
        plan_resume(record, folders, {}, terminal=False)

    kept = conversations_folder(folders, Path(record.workspace))
    kept.mkdir(parents=True, exist_ok=True)
    own, later = (str(uuid.UUID(int=number)) for number in (1, 2))
    for name, written in ((own, 150), (later, 250)):
        (kept / f"{name}.jsonl").touch()
        os.utime(kept / f"{name}.jsonl", (written, written))
    Store(folders).save(replace(record, started=100, ended=200))
    with pytest.raises(UsageError, match=f"--resume {own}$"):
        plan_resume(record, folders, {}, terminal=False)
