"""Decides how to protect the target of a symlink that has replaced a protected path."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from claude_box.errors import BoxError
from claude_box.guards.enforcement.states import GuardedPath
from claude_box.guards.guard import Guard
from claude_box.host.git.repository import Tracking
from claude_box.host.untrusted import follow
from claude_box.policy.mounts import Mount, routes
from claude_box.policy.paths import Why, ancestors


def guards_for_target(
    mounts: Sequence[Mount], link: Guard, known: Mapping[str, GuardedPath]
) -> list[Guard]:
    """Return the target's new guards, if it needs any. Raises BoxError if it cannot have them."""
    target = follow(mounts, str(link.host_path))
    if not target or not os.path.exists(target):
        return []
    if any(known[path].guards for path in ancestors(target) if path in known):
        return []
    # A mount would cover the guards below it, and would break the checkout of a tracked file.
    has_guards = target in known or ".git" in target.split("/")
    is_folder = os.path.isdir(target)
    if link.rule == Why.HOST_RUNS and (has_guards or is_folder or Tracking().entry(target)):
        return []  # The audit follows the link, and raises an alert for a change.
    if has_guards:
        raise BoxError("it is now a symlink to a place that holds other guarded paths")
    return [
        link._replace(path=route, host_path=Path(target), is_folder=is_folder)
        for route in routes(mounts, target)
    ]
