"""A session's snapshots with no box: the test itself makes the agent's edits."""

import subprocess

from claude_box.changes import recorder
from claude_box.changes.review import review
from claude_box.changes.selection import select
from claude_box.changes.snapshots.roots import Root
from claude_box.changes.store import SnapshotStore


class Recording:
    def __init__(self, folder, name="one"):
        self.name, self.store = name, SnapshotStore(folder / "store")
        self.source = self.tree = folder / "project"
        self.source.mkdir(exist_ok=True)

    def begin(self, copy=False, **root):
        if copy:
            self.tree = self.source.with_name("copy")
            subprocess.run(["cp", "-a", self.source, self.tree], check=True)
        roots = [Root("/workspace", self.source, self.tree, **root)]
        return recorder.begin(self.store, self.name, roots)

    def turn(self):
        return recorder.checkpoint(self.store, self.name)

    def end(self):
        return recorder.checkpoint(self.store, self.name, ended=True)

    def review(self, is_running=False):
        return review(self.store, self.name, is_running=is_running)

    def undo(self, *paths, turn=None):
        """Returns the conflicts by path from the project's top, as do `redo` and `apply`."""
        return self._do(lambda r: r.propose_undo(select(r.roots, paths, "/"), turn))

    def redo(self):
        return self._do(lambda r: r.propose_redo())

    def apply(self, *paths, is_running=False):
        with self.review(is_running) as changes:
            proposal = changes.propose_apply(changes.unapplied(select(changes.roots, paths, "/")))
            if not proposal.conflicts:
                assert changes.carry_out(proposal) == []
            return proposal.fits[0].conflicts

    def shell(self, script, cwd=None):
        identity = "export GIT_{AUTHOR,COMMITTER}_{NAME=Ada,EMAIL=ada@example.org}; "
        done = subprocess.run(
            ["bash", "-ec", identity + script], cwd=cwd or self.tree, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def _do(self, propose):
        with self.review() as changes:
            proposal = propose(changes)
            assert changes.carry_out(proposal) == []
            return proposal.fits[0].conflicts
