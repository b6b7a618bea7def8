import os

from claude_box.changes import pruning
from tests.support.recording import Recording


def sessions_that_each_replace_a_file(tmp_path, count):
    sessions = [Recording(tmp_path, f"s{number}") for number in range(count)]
    (sessions[0].source / "same").write_bytes(os.urandom(100_000))
    for session in sessions:
        session.begin()
        (session.source / "new").write_bytes(os.urandom(200_000))
        session.end()
    return sessions


def test_sessions_share_what_is_the_same(tmp_path):
    store = sessions_that_each_replace_a_file(tmp_path, 3)[0].store
    assert 700_000 < store.size() < 720_000


def test_the_oldest_go_first_and_their_room_is_freed(tmp_path, monkeypatch):
    monkeypatch.setattr(pruning, "MOST_EXTRA_BYTES", 300_000)
    sessions = sessions_that_each_replace_a_file(tmp_path, 8)
    store = sessions[0].store
    pruning.prune(store, lambda session: True, lambda session: session == "s0")
    assert sorted(store.sessions()) == ["s0", "s6", "s7"]
    assert store.size() < 920_000
    assert sessions[7].undo() == sessions[6].undo() == {}


def test_a_removed_sessions_snapshots_go_but_not_while_the_store_is_in_use(tmp_path):
    first, _ = sessions_that_each_replace_a_file(tmp_path, 2)
    with first.review():
        pruning.prune(first.store, lambda session: False, lambda session: False)
        assert len(first.store.sessions()) == 2
    pruning.prune(first.store, lambda session: False, lambda session: False)
    assert first.store.size() == 0


def test_what_a_failed_launch_or_a_killed_command_left_is_freed(tmp_path):
    session = Recording(tmp_path)
    session.shell("echo content > a")
    session.begin()
    session.store.forget(session.name)
    (session.store.folder / "git-killed/objects").mkdir(parents=True)
    assert session.store.size() > 0
    pruning.prune(session.store, lambda name: True, lambda name: False)
    assert session.store.size() == 0 and not list(session.store.folder.glob("git-*"))
