"""The answer to "may this happen?", for a connection, a path or a tool call."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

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
    DENY = "deny"


@dataclass(frozen=True)
class Question:
    """A connection that is held until the user answers."""

    connection: int
    host: str
    port: int
    reason: str
    deadline: float
    """When it is denied, in seconds since the epoch."""

    @property
    def since(self) -> float:
        """When it was first held."""
        return self.deadline - HELD_SECONDS
