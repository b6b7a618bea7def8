"""Recorded sessions with no box behind them, as the monitor finds them."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from claude_box.changes.listing import listing
from claude_box.changes.selection import Selection
from claude_box.changes.store import SnapshotStore
from claude_box.launch.planning import make_plan
from claude_box.policy.profile import WorkspaceMode
from claude_box.session.changes import copy_settings
from claude_box.store.record import ChangeCount, MountRecord, State
from tests.support.arguments import parse_request
from tests.support.recording import Recording


class Recorded(Recording):
    """The test makes the agent's edits, and this keeps the record as a supervisor would."""

    def __init__(self, stage, name):
        super().__init__(Path(os.environ["HOME"]), name)
        self.stage, self.store = stage, SnapshotStore.of(stage.folders, self.source)

    def start(self, copy=False, **fields):
        self.begin(copy)
        self.record = self.stage.session(
            self.name,
            **{"label": "shop", "command": "claude", **fields},
            workspace=str(self.source),
            mounts=(MountRecord(str(self.source), "/workspace", True),),
            changes=ChangeCount(0, 0, 0, 0),
        )
        if copy:
            plan = make_plan(
                parse_request([str(self.source)]), self.stage.folders, os.environ, terminal=True
            )
            mounts = (plan.workspace._replace(copy=self.tree),)
            copy_settings.save(
                self.record.folder, replace(plan, mounts=mounts, workspace_mode=WorkspaceMode.COPY)
            )

    def work(self, script, last=False):
        """One turn. After the `last`, the session has ended."""
        self.shell(script)
        self.end() if last else self.turn()
        with self.review(is_running=not last) as review:
            files = listing(review, Selection()).files
        added, removed = sum(f.added for f in files), sum(f.removed for f in files)
        ended = {"state": State.EXITED, "exit_code": 0} if last else {}
        changes = ChangeCount(len(files), added, removed, review.turns)
        self.record = self.stage.update(self.record, changes=changes, **ended)


@pytest.fixture
def recorded(stage):
    """A session that has not started yet, in a repository with two files."""
    session = Recorded(stage, "k3v9qa")
    session.shell(
        "git init -qb main; mkdir src; seq 20 > src/pay.py; echo old > notes.md;"
        "git add .; git commit -qm first"
    )
    return session
