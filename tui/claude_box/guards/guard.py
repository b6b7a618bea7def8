"""Turns rulings into guards: the fewest mounts that make the kernel enforce them."""

import os
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from claude_box.errors import BoxError
from claude_box.policy.layout import is_within
from claude_box.policy.mounts import Mount
from claude_box.policy.paths import PathPolicy, Ruling, Why, ancestors
from claude_box.policy.patterns import literal
from claude_box.policy.profile import Access, Label
from claude_box.text import tilde

MOST_MOUNTS = 1000
"""bubblewrap's start time grows with the square of their number, and is about a second here."""


class ChangedDuringLaunch(BoxError):
    """The host replaced a guarded path while the box was being made. Another try may work."""

    @classmethod
    def at(cls, host: str) -> "ChangedDuringLaunch":
        return cls(
            f"{tilde(host)} was moved or replaced while the box was being made",
            "Nothing was run. Launch again.",
        )


class Guard(NamedTuple):
    """A path whose access or labels differ from its folder's."""

    path: str
    host_path: Path
    access: Access
    label: Label | None
    rule: str
    is_folder: bool
    labels: frozenset[Label] = frozenset()
    masked: bool = False
    """The file is hidden, and its stand-in is its masked text."""

    @property
    def is_sensitive(self) -> bool:
        """Whether it guards against reading, and not only against writing."""
        return self.access is Access.HIDE or self.label is not None


class Pin(NamedTuple):
    """A writable folder that is bound onto itself, since a mount point cannot be renamed.

    A guard moves with its folder. The host would then run another `.git`, and the next launch
    would not find what a rule names.
    """

    path: str
    host_path: Path


def lay_out(
    policy: PathPolicy, marked: Mapping[str, bool]
) -> tuple[tuple[Guard, ...], tuple[Pin, ...]]:
    """Choose the guards and pins.

    `marked` has every host path where a ruling can change, and whether it is a folder.
    """
    roots = {str(mount.tree): True for mount in policy.mounts}
    ordered = sorted({**marked, **roots}.items())
    guards: list[Guard] = []
    pins: list[Pin] = []
    for mount in policy.mounts:
        root = str(mount.tree)
        laid: dict[str, Ruling] = {}
        for host, is_folder in ordered:
            if not is_within(host, root):
                continue
            ruling = policy.ruling(mount, host, is_folder)
            parents = [path for path in ancestors(host) if len(root) < len(path) < len(host)]
            nearest = next((path for path in reversed(parents) if path in laid), root)
            around = laid.get(nearest, _unguarded(mount))
            if (ruling.access, ruling.labels) != (around.access, around.labels):
                guards.append(_guard(mount, host, is_folder, ruling))
                laid[host] = ruling
            elif (
                host in roots and host != root
            ):  # Pin an inner mount, or a symlink could replace it.
                parents.append(host)
            else:
                continue
            for path in parents:
                if len(path) > len(nearest) and around.access is Access.WRITE:
                    pins.append(Pin(mount.in_box(path), Path(path)))
                    laid[path] = around
    if len(guards) + len(pins) > MOST_MOUNTS:
        raise _too_many(len(guards) + len(pins), (guard.path for guard in guards))
    return tuple(guards), tuple(pins)


def guards_for_copy(policy: PathPolicy, host: str, original: str) -> list[Guard]:
    """The guards that treat a file like its original, one for each route to it."""
    policy = policy._replace(copies={host: original})
    mounts = (mount for mount in policy.mounts if is_within(host, str(mount.tree)))
    guards = (_guard(mount, host, False, policy.ruling(mount, host, False)) for mount in mounts)
    return [guard for guard in guards if guard.is_sensitive]


def _unguarded(mount: Mount) -> Ruling:
    return Ruling(Access.WRITE if mount.writable else Access.READ, Why.MOUNT)


def _guard(mount: Mount, host: str, is_folder: bool, ruling: Ruling) -> Guard:
    path, (access, rule, labels, masked) = mount.in_box(host), ruling
    return Guard(path, Path(host), access, ruling.label, rule.value, is_folder, labels, masked)


def _too_many(count: int, paths: Iterable[str]) -> BoxError:
    inside = Counter(folder for path in paths for folder in ancestors(os.path.dirname(path)))
    most = max(inside.values())
    busiest = max((folder for folder in inside if inside[folder] * 2 > most), key=len)
    return BoxError(
        f"the path rules and hidden secrets need {count:,} mounts; the limit is {MOST_MOUNTS:,}",
        f"  {inside[busiest]:,} of them are in {busiest}",
        f"A folder costs one mount, so name it whole: --hide {shlex.quote(literal(busiest))}",
    )
