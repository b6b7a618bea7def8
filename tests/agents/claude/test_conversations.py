import json
import os
import time
import uuid

import pytest

from claude_box.agents.claude.conversations import MAX_TITLE, conversations, conversations_folder
from claude_box.folders import Folders


class Kept:
    def __init__(self, workspace):
        self.workspace, self.folders = workspace, Folders.of_user()
        self.folder = conversations_folder(self.folders, workspace)
        self.folder.mkdir(parents=True)

    def new_path(self):
        return self.folder / f"{uuid.uuid4()}.jsonl"

    def add(self, *records, modified=None):
        path = self.new_path()
        lines = (each if isinstance(each, bytes) else json.dumps(each).encode() for each in records)
        path.write_bytes(b"\n".join(lines) + b"\n")
        if modified:
            os.utime(path, (modified, modified))
        return path

    def listed(self):
        return conversations(self.folders, self.workspace)

    def titles(self):
        return [each.title for each in self.listed()]


@pytest.fixture
def kept(tmp_path):
    return Kept(tmp_path)


def said(content, **more):
    return {"type": "user", "message": {"content": content}, **more}


def test_newest_first_and_only_this_workspaces(kept, tmp_path):
    old, new = kept.add(said("one"), modified=100), kept.add(said("two"), modified=200)
    assert [each.id for each in kept.listed()] == [new.stem, old.stem]
    assert conversations(kept.folders, tmp_path / "other") == []


def test_title_is_the_latest_name_or_the_first_real_prompt(kept):
    kept.add(said("x"), {"customTitle": "old"}, {"customTitle": "new"}, modified=2)
    kept.add(
        said("meta", isMeta=True),
        said("<command-name>/model</command-name>"),
        said([{"type": "text", "text": "fix\nthe tests"}]),
        said("later"),
        modified=1,
    )
    assert kept.titles() == ["new", "fix the tests"]


def test_symlinks_fifos_and_other_names_are_not_read(kept):
    real = kept.add(said("real"))
    kept.new_path().symlink_to(real)
    os.mkfifo(kept.new_path())
    kept.new_path().mkdir()
    (kept.folder / "--help.jsonl").write_bytes(real.read_bytes())
    assert kept.titles() == ["real"]


def test_title_is_short_and_has_no_terminal_meaning(kept):
    kept.add(said("\x1b]0;title\x07\ud800" + "x" * 5000))
    (title,) = kept.titles()
    assert title.isprintable()
    assert len(title) == MAX_TITLE


def test_junk_is_skipped(kept):
    deep = b'{"user":' + b"[" * 50_000
    kept.add(b'"user"\xff', deep, ["user"], said([3]), {"type": "user", "message": 1}, said("ok"))
    assert kept.titles() == ["ok"]


def test_huge_file_from_the_future_is_listed(kept):
    path = kept.add(said("big"))
    os.truncate(path, 1 << 36)
    os.utime(path, (1 << 33, 1 << 33))
    (conversation,) = kept.listed()
    assert conversation.title == "big"
    assert conversation.modified <= time.time()
