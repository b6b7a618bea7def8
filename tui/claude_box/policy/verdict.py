"""The answer to "may this happen?", for a connection, a path or a tool call."""

import shlex
from enum import StrEnum
from typing import NamedTuple

from claude_box.frozen import Frozen

HELD_SECONDS = 120
"""How long a connection waits for the user's answer."""


class Verdict(StrEnum):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"

    @property
    def strictness(self) -> int:
        return list(Verdict).index(self)


class Decision(NamedTuple):
    verdict: Verdict
    rule: str
    """A stable id."""
    reason: str
    """For people, and free to change."""


class Answer(StrEnum):
    """What the user says to a held connection."""

    ONCE = "once"
    SESSION = "session"
    READ = "read"
    """For the session, but only GET and HEAD."""
    DENY = "deny"


class Question(Frozen):
    """A connection that is held until the user answers."""

    connection: int
    host: str
    port: int
    reason: str
    deadline: float
    """When it is denied, in seconds since the epoch."""
    method: str | None = None
    path: str | None = None
    """With the method, for a request to an inspected host."""
    rule: str | None = None
    """What an answer for the session allows or denies."""
    can_read: bool = False
    """`Answer.READ` is possible."""

    @property
    def subject(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.method or ''} {host}:{self.port}{self.path or ''}".lstrip()

    @property
    def argument(self) -> str:
        """What to give `claude-box allow` in a shell to release it, and no more than it needs."""
        return shlex.quote(self.rule or self.subject)

    @property
    def since(self) -> float:
        """When it was first held."""
        return self.deadline - HELD_SECONDS
