"""A fault during a session: its launch, its copy, its snapshots or its run."""

import contextlib
import json
import os
import re

from tests.faults.host import command_of, descendants, has_loaded, require
from tests.faults.project import EDITS, FILES, contents, make_project, require_same

_THE_BOXES_OWN = re.compile(r"(src|new|moved|link)(/[0-9a-z]+)*")


class Session:
    stages = (
        "launch: planning",
        "launch: copying",
        "snapshot: the first",
        "launch: making the box",
        "session: running",
        "snapshot: the last",
    )

    def __init__(self, host, chance, server):
        self.host, self._chance, self._server = host, chance, server
        self._state = host.machine.state
        make_project(host, chance)

    def start(self, stage):
        # The stat cache must not spare the first snapshot its work.
        for number in range(5, FILES, 2):
            path = self.host.project / f"src/{number % 20}/{number}"
            path.write_text(self._chance.randbytes(1500).hex())
        self._before, self._earlier = contents(self.host), self._folders()
        self._is_copy = stage == "launch: copying" or self._chance.random() < 0.2
        self._is_detached = self._chance.random() < 0.5
        self._server.requests.clear()
        url = self._server.url
        script = f"curl -s {url}began {url}[1-9]\n{EDITS}\ncurl -s {url}[1-9] {url}done; true"
        self._command = self.host.start(
            *("--copy" if self._is_copy else "--snapshot", *self._server.allowed),
            *(*["--detach"] * self._is_detached, "--exec", f"exec >/dev/null; {script}"),
        )

    def is_going(self):
        return self._command.poll() is None or bool(descendants())

    def stage(self):
        if requests := self._server.requests:
            return "snapshot: the last" if requests[-1].path == "/done" else "session: running"
        for session in self._folders() - self._earlier:
            is_recorded = (self._state / "sessions" / session / "session.json").exists()
            return "launch: making the box" if is_recorded else "snapshot: the first"
        if any(self._state.glob("pending-copies/*")):
            return "launch: copying"
        # Before this, Python is starting and none of claude-box's code runs.
        is_planning = self._command.poll() is not None or has_loaded(self._command.pid, "_asyncio")
        return "launch: planning" if is_planning else None

    def victims(self):
        """Each of claude-box's own processes, with its role."""
        roles = {}
        for pid in descendants():
            with contextlib.suppress(ProcessLookupError):
                words = command_of(pid)
                if pid == self._command.pid:
                    roles[pid] = "command"
                elif words.endswith("._supervise ") and "supervisor" not in roles.values():
                    roles[pid] = "supervisor"
                elif words.endswith(("._supervise ", ".serve ")) or words == self._words:
                    is_watchdog = os.getsid(pid) == pid and not words.endswith(".serve ")
                    roles[pid] = "watchdog" if is_watchdog else "worker"
        return roles

    def check(self, hit):
        """Returns whether the fault showed."""
        host, said = self.host, self.host.finish(self._command)
        status, left = self._command.returncode, contents(host)
        for disk in host.disks.values():
            disk.make_room()
        session = self._record()
        has_run = bool(self._server.requests)
        is_whole = session and session["exit_code"] == 0 and status == 0
        require(is_whole or (hit and not hit.is_harmless), f"it failed, with {status}: {said}")
        is_ended_by_it = hit and hit.victim == "command"
        require(status == 0 or said or is_ended_by_it, f"it ends with {status} and says nothing")
        require(session or not has_run, "the command ran, and there is no session")

        is_untouched = self._is_copy or not session
        if is_untouched:
            require_same(left, self._before, "though the box did not write there")
        strays = [x for x in left.keys() - self._before.keys() if not _THE_BOXES_OWN.fullmatch(x)]
        require(not strays, f"it left {strays} in the workspace")
        if left != self._before:
            self._undo_and_redo(session["id"], left)
        elif self._is_copy and has_run:
            host.run("apply", session["id"], "--yes")
            self._undo_and_redo(session["id"], contents(host))
        else:
            host.run("--snapshot", "--exec", "true")
            self._require_no_waste()
        require(not any(self._state.glob("run/[!.]*")), "a session's staged files are left")
        return not is_whole or "alert" in said

    @property
    def _words(self):
        return command_of(self._command.pid) or None

    def _record(self):
        """The session as `ls` has it, once its counts have been checked."""
        listed = self.host.machine.sessions()
        require(all(each["state"] != "running" for each in listed), "a session counts as running")
        session = next((each for each in listed if each["id"] not in self._earlier), None)
        if session:
            log = self._state / "sessions" / session["id"] / "events.jsonl"
            events = list(map(json.loads, log.read_text().splitlines())) if log.exists() else []
            for verdict, total in (("allow", "allowed"), ("deny", "denied")):
                logged = sum(e.get("count", 1) for e in events if e.get("verdict") == verdict)
                require(session[total] == logged, f"{session[total]} {total}, {logged} logged")
            require(session["allowed"] >= len(self._server.requests), "a request passed unlogged")
        return session

    def _require_no_waste(self):
        """A launch and the end of its session clear away what earlier ones left."""
        for pattern in ("pending-copies/[!.]*", "workspaces/*/snapshots/objects/*.draft"):
            require(not any(self._state.glob(pattern)), f"{pattern} is left")
        listed = self.host.machine.sessions()
        require(self._folders() == {each["id"] for each in listed}, "a folder has no session")
        copies = [path for path in self._state.glob("workspaces/*/copies/*") if path.is_dir()]
        require(len(copies) == sum(bool(each["copy"]) for each in listed), "a copy has no session")

    def _undo_and_redo(self, session, left):
        self.host.run("undo", session, "--yes")
        require_same(contents(self.host), self._before, "after an undo")
        if left != self._before and self._chance.random() < 0.3:  # It takes two more commands.
            self.host.run("undo", session, "--redo", "--yes")
            require_same(contents(self.host), left, "after a redo")
            self.host.run("undo", session, "--yes")

    def _folders(self):
        with contextlib.suppress(FileNotFoundError):
            return {name for name in os.listdir(self._state / "sessions") if name[0] != "."}
        return set()
