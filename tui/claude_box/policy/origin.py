"""Where a plan came from: what `resume` needs to make it again, and the session that it resumes."""

from pathlib import Path
from typing import NamedTuple

from claude_box.policy.hosts import HostRule
from claude_box.policy.profile import Profile
from claude_box.policy.request import Request
from claude_box.policy.verdict import Verdict


class Origin(NamedTuple):
    request: Request
    settings: Profile
    """The profile's layers, with the request's flags on top."""


class Resumed(NamedTuple):
    """What a session takes over from the ended one that it resumes."""

    session: str
    copy: Path | None = None
    changes: tuple[tuple[Verdict, HostRule], ...] = ()
    """What the user allowed and denied while it ran, oldest first."""
    revoked: tuple[str, ...] = ()
