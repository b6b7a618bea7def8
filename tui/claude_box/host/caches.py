"""Package caches that last from one session to the next, apart for each workspace."""

from claude_box.folders import Folders
from claude_box.policy.layout import Bind, Grant
from claude_box.policy.plan import Plan

# Where each tool looks by default. Only folders of downloads are kept: a whole ~/.cache or
# ~/.cargo would also carry configuration and programs from one session into the next.
_CACHES = {
    "pip": ".cache/pip",
    "uv": ".cache/uv",
    "npm": ".npm/_cacache",
    "cargo-registry": ".cargo/registry",
    "cargo-git": ".cargo/git",
}


def grant(plan: Plan, folders: Folders) -> Grant:
    root = folders.workspace_cache(plan.workspace.host)
    binds = [Bind(root / name, str(plan.home / place), True) for name, place in _CACHES.items()]
    return Grant(
        "caches",
        "pip, uv, npm and cargo caches that are kept for this workspace alone",
        placements=tuple(binds),
        # The cache and the workspace are two mounts, and no hard link can cross between them.
        env={"UV_LINK_MODE": "copy"},
        folders=tuple(bind.source for bind in binds),
    )
