"""A fault during an apply, an undo or a redo. Each round starts where the last one ended."""

import stat

from tests.faults.host import has_loaded, require
from tests.faults.project import EDITS, contents, make_project, require_same

_UNDO, _REDO = ("undo", "work", "--yes"), ("undo", "work", "--redo", "--yes")
_APPLY = ("apply", "work", "--yes")
_COMMIT = "git add -A; git commit -qm work"


class Transaction:
    """Goes back and forth between two states of the project, which a run without faults gave."""

    def __init__(self, host, chance, _server):
        self.host, self._chance = host, chance
        make_project(host, chance)
        self._first = contents(host)
        self._states = self._prepare()
        [self._store] = host.machine.state.glob("workspaces/*/snapshots")

    def start(self, _stage):
        self._arguments = self._next()
        self._before, self._after = contents(self.host), self._states[self._arguments]
        self._command = self.host.start(*self._arguments)

    def is_going(self):
        return self._command.poll() is None

    def stage(self):
        planning, staging, committing = self.stages
        if (self._store / "staging.json").exists():
            return staging
        if (self._store / "committed.json").exists():
            return committing
        # Before this, Python is starting. Once the history is replaced, the work is done.
        is_planning = has_loaded(self._command.pid, "blake3") and self._history == self._stamp()
        return planning if is_planning else None

    def victims(self):
        return {self._command.pid: "command"}

    def check(self, hit):
        """Returns whether the fault showed."""
        host, said = self.host, self.host.finish(self._command)
        status, left = self._command.returncode, contents(host)
        for disk in host.disks.values():
            disk.make_room()
        require(status == 0 or (hit and not hit.is_harmless), f"it failed, with {status}: {said}")
        require(status == 0 or said or hit.victim, f"it ends with {status} and says nothing")
        self._require_whole_files(left)
        said = said[-400:]
        if status == 0:
            require_same(left, self._after, "though it succeeded")
        elif "Nothing was changed" in said:
            require_same(left, self._before, "though it says that nothing was changed")
        elif hit.fault != "KILL" and "finishes the job" not in said:
            require(left in (self._before, self._after), f"it stops half way, unasked: {said}")
        if status != 0:
            host.run("diff", "work", "--stat")
            if contents(host) == self._before:
                host.run(*self._arguments)
            require_same(contents(host), self._after, "after the next command")
        strays = [*host.project.glob(".git/**/.claude-box*"), *host.project.glob(".git/**/*.lock")]
        require(not strays, f"it left {strays[:3]}")
        host.git("git fsck --connectivity-only --no-dangling")
        self._done()
        return status != 0

    def _require_whole_files(self, left):
        for path in self._before.keys() | self._after.keys():
            sides = [each.get(path) for each in (self._before, self._after)]
            is_folder = any(side and stat.S_ISDIR(side[0]) for side in sides)
            require(is_folder or left.get(path) in sides, f"{path} is torn or lost")

    def _stamp(self):
        history = next(self._store.glob("histories/[!.]*.json"), None)
        return history and history.stat().st_ino

    def _done(self):
        pass


class Undo(Transaction):
    """Of a session that worked in place and made a commit. Every other round is the redo."""

    stages = ("undo: planning", "undo: staging", "undo: committing")

    def _prepare(self):
        self.host.run("--snapshot", "--label", "work", "--exec", f"{EDITS}\n{_COMMIT}")
        self._arguments = _REDO
        return {_UNDO: self._first, _REDO: contents(self.host)}

    def _next(self):
        self._history = self._stamp()
        return _UNDO if self._arguments == _REDO else _REDO


class Apply(Transaction):
    """Of a copy, as files or as a branch. An undo takes each back."""

    stages = ("apply: planning", "apply: staging", "apply: committing")

    def _prepare(self):
        self.host.run("--copy", "--label", "work", "--exec", f"{EDITS}\n{_COMMIT}")
        states = {}
        for arguments in (_APPLY, (*_APPLY, "--branch", "work")):
            self.host.run(*arguments)
            states[arguments] = contents(self.host)
            self._done()
        return states

    def _next(self):
        self._history = self._stamp()
        return self._chance.choice(sorted(self._states))

    def _done(self):
        self.host.run(*_UNDO)
        require_same(contents(self.host), self._first, "after the apply is undone")
