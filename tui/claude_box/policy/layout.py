"""What a box's file system is made of, in terms that every engine can carry out."""

from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from claude_box.frozen import Frozen

if TYPE_CHECKING:
    from claude_box.policy.injection import Credential
    from claude_box.policy.request_policy import RequestPolicy

TOOLS = "/opt/claude-box"
"""Where claude-box's own files are in a box."""


class Bind(Frozen):
    """A host file or folder, with all that is mounted below it."""

    source: Path
    target: str
    writable: bool = False


class File(Frozen):
    """A file that claude-box makes for this session alone."""

    target: str
    content: bytes = field(repr=False)
    writable: bool = False
    executable: bool = False


class Scratch(NamedTuple):
    """An empty, writable folder that ends with the session."""

    target: str


class Link(NamedTuple):
    target: str
    points_to: str


Placement = Bind | File | Scratch | Link


class Grant(Frozen):
    """Something that a box gets besides the plan's mounts."""

    kind: str
    """A stable id."""
    summary: str = ""
    """One line for the plan, the launcher and `verify`. Empty if nothing of the host is given."""
    placements: tuple[Placement, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    path: tuple[str, ...] = ()
    """Folders that come before the system's on PATH."""
    folders: tuple[Path, ...] = ()
    """Host folders of claude-box's own, to be made at launch and not before."""
    briefing: str = ""
    """What the agent is told about it."""
    notes: tuple[str, ...] = ()
    """What the user is told at launch."""
    credentials: "tuple[Credential, ...]" = ()
    """What the gateway puts in place of the placeholders that this grant gives the box."""
    policies: "tuple[RequestPolicy, ...]" = ()
    kept_out: tuple[str, ...] = ()
    """The host's paths and `$VARIABLES` that it stands in for. `verify` looks for them in a box."""


def is_within(path: str, folder: str) -> bool:
    """For absolute, normalised paths. A folder is within itself."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def in_order(placements: tuple[Placement, ...]) -> tuple[Placement, ...]:
    """Parents before their children. Of two with one target, the later wins."""
    by_target = {placement.target: placement for placement in placements}
    return tuple(sorted(by_target.values(), key=lambda placement: placement.target.count("/")))
