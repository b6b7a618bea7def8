"""The folders of a box's home that last from one session to the next, apart for each workspace."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.host.untrusted import names_in
from claude_box.policy.layout import Bind, File, Grant, Placement, is_within
from claude_box.policy.plan import Plan
from claude_box.policy.tool_caches import KEPT
from claude_box.text import tilde

KIND = "caches"
MOUNT_POINTS = "mount-points-1"
"""A file in `location` with paths from there, each ended by NUL. 1 is the format's version."""


class Inside(NamedTuple):
    kept: Bind
    placement: Placement


def location(plan: Plan, folders: Folders) -> Path:
    """The host folder that holds each kept folder. No box sees this one itself."""
    return folders.workspace_cache(plan.identity) / "current"


def is_used(plan: Plan, folders: Folders) -> bool:
    """Tell whether an earlier session has left anything in the caches."""
    stored = location(plan, folders)
    return any(names_in(f"{stored}/{name}") for name in KEPT)


def grant(plan: Plan, folders: Folders, given: Sequence[str]) -> Grant:
    """A folder that overlaps a mount, or lies in one of the paths `given`, is not kept."""
    home, stored = str(plan.home), location(plan, folders)
    mounts = [str(path) for each in plan.mounts for path in (each.source, each.spelled) if path]

    def is_taken(target: str) -> bool:
        above = (each for each in (*mounts, *given) if not is_within(home, each))
        return any(is_within(target, each) for each in above) or any(
            is_within(each, target) for each in mounts
        )

    wanted = {name: f"{home}/{at}" for name, at in KEPT.items()} | _added(plan)
    binds = [Bind(stored / name, at, True) for name, at in wanted.items() if not is_taken(at)]
    named = ", ".join(["~/.cache", *map(tilde, plan.kept_caches)])
    summary = f"{named} and other tools' caches, writable and kept for this workspace alone"
    if taken := list(filter(is_taken, wanted.values())):
        summary += f"; not {', '.join(map(tilde, taken))}, which a mount or a toolchain overlaps"

    # The caches and the workspace are separate mounts, and no hard link can cross between them.
    # uv would warn of that, and pnpm would make a store inside the project.
    store = wanted["pnpm"]
    env = {"UV_LINK_MODE": "copy", "pnpm_config_store_dir": store}
    pnpm = File(f"{home}/.config/pnpm/rc", os.fsencode(f"store-dir={store}\n"), writable=True)
    return Grant(
        KIND,
        summary,
        (*binds, *(() if is_taken(pnpm.target) else (pnpm,))),
        env | {"npm_config_cache": f"{home}/.cache/npm"},
        folders=tuple(bind.source for bind in binds),
        briefing="~/.cache and package caches last for this workspace; the rest of ~ does not.",
    )


def kept_binds(grants: Iterable[Grant]) -> list[Bind]:
    placements = (each for g in grants if g.kind == KIND for each in g.placements)
    return [each for each in placements if isinstance(each, Bind)]


def stored_at(target: str, kept: Iterable[Bind]) -> tuple[Path, str] | None:
    """Return the kept folder that holds a path of the box, and the path from there."""
    holders = (bind for bind in kept if is_within(target, bind.target))
    bind = max(holders, key=lambda each: len(each.target), default=None)
    return (bind.source, target[len(bind.target) + 1 :]) if bind else None


def placed_inside(kept: list[Bind], placements: Sequence[Placement]) -> list[Inside]:
    """List what a box gets directly inside its kept folders."""
    below = [each for each in placements if stored_at(each.target, kept)]
    found = []
    for placement in below:
        above = (
            each for each in below if is_within(os.path.dirname(placement.target), each.target)
        )
        holder = max(above, key=lambda each: len(each.target), default=None)
        if isinstance(holder, Bind) and holder in kept:
            found.append(Inside(holder, placement))
    return found


def _added(plan: Plan) -> dict[str, str]:
    """The folders that the profile adds, without those that are kept anyway."""
    home, added = str(plan.home), {}
    built_in = [f"{home}/{at}" for at in KEPT.values()]
    for folder in map(os.path.normpath, plan.kept_caches):
        if folder == home or not is_within(folder, home):
            raise UsageError(
                f"{tilde(folder)} cannot be kept as a cache",
                "Name a folder below your home, as in --keep-cache ~/.ivy2/cache.",
            )
        if not any(is_within(folder, each) for each in built_in):
            added[f"added-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}"] = folder
    return added
