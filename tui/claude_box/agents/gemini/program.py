"""Puts Gemini CLI's npm package in a box, behind a script that starts it with `preload.cjs`."""

import shlex
from dataclasses import replace
from pathlib import Path

from claude_box.agents.adapter.hooks import HOOK_COMMAND
from claude_box.agents.adapter.program import Program, in_package, is_native, path_in_box
from claude_box.host.programs import find_program
from claude_box.policy.layout import TOOLS, Bind, File, Grant, Link
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import Plan

PACKAGE = "@google/gemini-cli"
_PRELOAD = f"{TOOLS}/gemini-preload.cjs"
_NODE = f"{TOOLS}/gemini-node"
# The host's Node.js may need libraries that a container's image lacks.
_START = f"""#!/bin/sh
node={_NODE}
"$node" --version >/dev/null 2>&1 || node=node
exec "$node" --require={_PRELOAD} %s "$@"
"""


class _Preloaded(Program):
    def grant(self, name: str, title: str) -> Grant:
        grant = super().grant(name, title)
        link = next(each for each in grant.placements if isinstance(each, Link))
        script = _START % shlex.quote(link.points_to)
        preload = Path(__file__).with_name("preload.cjs").read_text()
        placements = (
            *(each for each in grant.placements if each is not link),
            File(path_in_box(name), script.encode(), executable=True),
            File(_PRELOAD, preload.replace("@HOOK_COMMAND@", HOOK_COMMAND).encode()),
        )
        return replace(grant, placements=placements)


def identify(path: Path) -> Program | None:
    found = in_package(path, PACKAGE)
    return _Preloaded(*found) if found else None


def host_node(plan: Plan) -> tuple[Bind, ...]:
    """Bring the Node.js that runs it on the host, since a container's may be too old."""
    found = find_program("node", untrusted_folders(plan.mounts))
    node = found.resolve() if found else None
    is_no_shim = node and node.name in ("node", "nodejs") and is_native(node)
    return (Bind(node, _NODE),) if node and is_no_shim else ()
