"""Package caches that last from one session to the next, apart for each workspace."""

from claude_box.folders import Folders
from claude_box.policy.layout import Bind, Grant
from claude_box.policy.plan import Plan

# Only folders of downloads are kept. A whole ~/.cache or ~/.cargo would also carry configuration
# and programs from one session into the next.
_KEPT = {
    "packages": ".cache/packages",
    "cargo-registry": ".cargo/registry",
    "cargo-git": ".cargo/git",
}
_VARIABLES = {"PIP_CACHE_DIR": "pip", "UV_CACHE_DIR": "uv", "npm_config_cache": "npm"}


def grant(plan: Plan, folders: Folders) -> Grant:
    root = folders.workspace_cache(plan.identity)
    binds = {name: Bind(root / name, str(plan.home / at), True) for name, at in _KEPT.items()}
    env = {name: f"{binds['packages'].target}/{tool}" for name, tool in _VARIABLES.items()}
    # The cache and the workspace are two mounts, and no hard link can cross between them.
    env["UV_LINK_MODE"] = "copy"
    return Grant(
        "caches",
        "pip, uv, npm and cargo caches, writable and kept for this workspace alone",
        tuple(binds.values()),
        env,
        folders=tuple(bind.source for bind in binds.values()),
    )
