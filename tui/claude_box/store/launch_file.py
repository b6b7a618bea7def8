"""Keeps how an agent's session was launched, for `resume`, without what may hold a secret.

Left out are the values of variables, the prompt, the agent's arguments, settings and MCP servers,
and the `notify` command. Those that came from a profile are read from it again.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from claude_box import codec
from claude_box.folders import write_atomically
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Profile
from claude_box.policy.request import Request

FORMAT_VERSION = 1
FILE_NAME = "launch.json"
READ_AGAIN = ("claude_args", "settings", "mcp_servers", "notify")
"""The fields of a profile that are left out whole."""


class Launch(NamedTuple):
    settings: Profile
    request: Request
    """It names the profile and has the agent's lasting flags. Its overrides are in `settings`."""
    from_profile: tuple[str, ...] = ()
    """The variables that a profile gave a value."""
    from_flags: tuple[str, ...] = ()
    """The variables that `--env` gave a value."""
    had_arguments: bool = False
    """Something followed `--`."""


def save(folder: Path, plan: Plan, flags: tuple[str, ...]) -> None:
    """Raises OSError. `flags` are those of the agent's that hold for every run."""
    if plan.origin is None:
        return
    request, settings = plan.origin
    valued = [name for name, value in settings.env.items() if value is not None]
    launch = Launch(
        replace(
            settings,
            workspace=plan.workspace.spelled or plan.workspace.source,
            workspace_mode=plan.workspace_mode,
            snapshot=plan.snapshot,
            prompt=None,
            env={name: None for name in settings.env if name not in valued},
            **{name: getattr(Profile(), name) for name in READ_AGAIN},
        ),
        Request(
            plan.profile,
            claude_flags=flags,
            names_default=request.names_default,
            without=request.without,
        ),
        tuple(name for name in valued if name not in request.overrides.env),
        tuple(name for name in valued if name in request.overrides.env),
        bool(request.overrides.claude_args),
    )
    content = json.dumps({"version": FORMAT_VERSION, **codec.encode(launch)})
    write_atomically(folder / FILE_NAME, content.encode(), sync=False)


def load(folder: Path) -> Launch:
    """Raises OSError, or ValueError if the file is damaged or newer."""
    values = json.loads((folder / FILE_NAME).read_bytes())
    if not isinstance(values, dict) or values.get("version") != FORMAT_VERSION:
        raise ValueError("it has another format version: upgrade claude-box")
    return codec.decode(Launch, values)
