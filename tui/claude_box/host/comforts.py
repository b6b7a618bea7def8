"""All that a box gets so that real projects work in it without configuration."""

from collections.abc import Mapping

from claude_box.folders import Folders
from claude_box.host import caches
from claude_box.policy.layout import Grant
from claude_box.policy.plan import Plan


def grants(
    plan: Plan, folders: Folders, environ: Mapping[str, str], uses_host_system: bool
) -> tuple[Grant, ...]:
    if not plan.mounts:
        return ()  # The login box has no project.
    return (caches.grant(plan, folders),)
