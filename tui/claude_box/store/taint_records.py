"""Stores the taint of a workspace's conversations, out of every box's sight.

Each conversation has an empty file `ID.clean`, which becomes `ID.json` when it is tainted. That
lists the taint and the sessions that brought it. An entry is certain unless it says otherwise.

A record that cannot be read counts as certain taint of every kind. So when a write fails, as on a
full disk, the record is left empty: renaming and truncating a file need no free space.
"""

import contextlib
import fcntl
import json
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from claude_box import codec
from claude_box.folders import Folders, private_folder, write_atomically
from claude_box.policy.profile import AgentName
from claude_box.policy.taint import Taint, every_kind

FORMAT_VERSION = 1


class _Stored(NamedTuple):
    taint: tuple[Taint, ...]
    sessions: tuple[str, ...] = ()


class TaintRecords:
    def __init__(self, folders: Folders, workspace: Path, kind: str = "taint") -> None:
        """`kind` names the folder, so that something other than conversations can have records."""
        self._folder = folders.workspace_state(workspace) / kind

    @classmethod
    def of_agent(cls, folders: Folders, workspace: Path, agent: AgentName) -> "TaintRecords":
        """Each agent has records of its own, so that no hook can name another's conversation."""
        return cls(folders, workspace, "taint" if agent is AgentName.CLAUDE else f"taint-{agent}")

    def names(self) -> list[str]:
        """Return the ids that have a record, clean or not."""
        return [path.stem for path in self._folder.glob("[!.]*")]

    def delete(self, conversation: str) -> None:
        self._clean(conversation).unlink(missing_ok=True)
        self._record(conversation).unlink(missing_ok=True)

    def tainted(self) -> list[str]:
        """Return the ids of the conversations that have taint."""
        return [path.stem for path in self._folder.glob("[!.]*.json")]

    def of(self, conversation: str) -> tuple[Taint, ...]:
        return self._read(conversation).taint

    def is_known_clean(self, conversation: str) -> bool:
        return os.path.exists(self._clean(conversation))

    def mark_clean(self, conversation: str) -> None:
        """Record that a conversation has no taint. Raises OSError."""
        private_folder(self._folder)
        self._clean(conversation).touch()

    def add(self, conversation: str, session: str, taint: tuple[Taint, ...]) -> None:
        """Add a session's taint to a conversation's. Raises OSError."""
        try:
            with self._locked():
                known = self._read(conversation)
                sessions = tuple(dict.fromkeys((*known.sessions, session)))
                both = tuple(dict.fromkeys((*known.taint, *taint)))
                if self.is_known_clean(conversation):
                    self._clean(conversation).replace(self._record(conversation))
                self._write(conversation, _Stored(both, sessions))
        except OSError:
            with contextlib.suppress(OSError):
                self._clean(conversation).replace(self._record(conversation))
            with contextlib.suppress(OSError):
                os.truncate(self._record(conversation), 0)
            raise

    def clear(self, session: str, cleared: Collection[Taint]) -> None:
        """Remove this possible taint from a session's conversations. Raises OSError."""
        if not self.tainted():
            return
        with self._locked():
            for conversation in self.tainted():
                known = self._read(conversation)
                if session not in known.sessions:
                    continue
                kept = tuple(each for each in known.taint if each.certain or each not in cleared)
                if kept:
                    self._write(conversation, known._replace(taint=kept))
                else:
                    self.mark_clean(conversation)
                    self._record(conversation).unlink()

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """Keep other processes out, since two sessions can use one conversation."""
        descriptor = os.open(private_folder(self._folder), os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def _read(self, conversation: str) -> _Stored:
        try:
            stored = json.loads(self._record(conversation).read_bytes())
            if stored["version"] == FORMAT_VERSION:
                return codec.decode(_Stored, stored)
        except FileNotFoundError:
            return _Stored(())
        except (OSError, ValueError, KeyError, TypeError):
            pass
        return _Stored(every_kind("the conversation's taint record cannot be read"))

    def _write(self, conversation: str, stored: _Stored) -> None:
        values = {"version": FORMAT_VERSION, **codec.encode(stored)}
        write_atomically(self._record(conversation), json.dumps(values).encode(), sync=False)

    def _clean(self, conversation: str) -> Path:
        return self._folder / f"{conversation}.clean"

    def _record(self, conversation: str) -> Path:
        return self._folder / f"{conversation}.json"
