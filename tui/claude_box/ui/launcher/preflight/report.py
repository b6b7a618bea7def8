"""What is known so far about the box that a request would get."""

from enum import Enum, auto

from claude_box.config.layers import Layers
from claude_box.frozen import Frozen
from claude_box.policy.plan import Plan

LOG_IN, BUILD, RENAME, PICK, RECHECK = REMEDIES = (
    "Press enter to log in, or to see the other ways.",
    "Press enter to build it; you are asked first.",
    "Select one, and press n to rename it.",
    "Press w to pick a project's folder.",
    "Press R to run them again.",
)
"""The lines of a problem that are the launcher's own, so the key in them may take a click."""


class Stage(Enum):
    SCANNING = auto()
    """Any findings that the report holds are from before the last change."""
    PROBING = auto()
    DONE = auto()


class Secret(Frozen):
    path: str
    kind: str
    treatment: str
    readable: bool | None = None
    """What the probe found."""
    as_planned: bool = True
    is_finding: bool = True
    """False for a dotenv file in which the scan saw no secret."""
    can_mask: bool = False
    masked_keys: tuple[str, ...] = ()

    @property
    def is_guarded(self) -> bool:
        return self.treatment in ("hidden", "masked")


class MountResult(Frozen):
    target: str
    writable: bool
    as_planned: bool


class Report(Frozen):
    stage: Stage = Stage.SCANNING
    layers: Layers | None = None
    """The request's settings, as they are on disk now."""
    plan: Plan | None = None
    engine: str | None = None
    problem: tuple[str, ...] = ()
    """Why a launch would fail, and what to do about it."""
    notes: tuple[str, ...] = ()
    routine: tuple[str, ...] = ()
    """Those of the notes that every launch on this machine has."""
    said_apart: tuple[str, ...] = ()
    """Those of the notes that the summary has a line of its own for.

    They depend on the current folder, which the preflight does not share with the launcher.
    """
    grants: tuple[str, ...] = ()
    shortfalls: tuple[str, ...] = ()
    """The names of the promises, such as limits, that cannot be kept here."""

    files: int = 0
    """Scanned so far."""
    scanned: bool = False
    unreadable: int = 0
    secrets: tuple[Secret, ...] = ()
    protected: tuple[str, ...] = ()
    """Paths in the box that are read-only although their mount is writable."""
    hidden: tuple[str, ...] = ()
    """Paths in the box that are hidden, other than the findings."""
    watches: bool = False
    """Some path is labelled secret."""
    recheck_seconds: int | None = None
    """Set when a change on disk may go unnoticed for this long."""

    probes: tuple[MountResult, ...] = ()
    passed: int = 0
    failures: tuple[str, ...] = ()
    """Each way in which the probed box differs from the plan."""
