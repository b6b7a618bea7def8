"""Remembers how each workspace was last launched on a terminal, for the launcher to start from."""

import contextlib
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from claude_box import codec
from claude_box.config.host_paths import paths_in, with_paths
from claude_box.folders import Folders, private_folder, write_atomically
from claude_box.policy.plan import Plan, Runs
from claude_box.policy.profile import MountRequest
from claude_box.policy.request import Request

FORMAT_VERSION = 1
_FILE_NAME = "last-launch.json"


class LastLaunch(NamedTuple):
    request: Request
    """It names its workspace, and has nothing that was for one run: no prompt, resume or label."""
    dropped: tuple[str, ...] = ()
    """The variables that were given a value. A value may be a secret, so it is not kept."""
    version: int = FORMAT_VERSION

    @property
    def moved(self) -> list[Path]:
        """The paths that now lead elsewhere, as when a box has put a link in a folder's place."""
        return [path for path in paths_in(self.request) if _real(path) != path]


def remember_launch(request: Request, plan: Plan, folders: Folders) -> None:
    """Passes over a script's launch, which says nothing of how the user works there."""
    if not plan.terminal or plan.runs is Runs.EXEC:
        return
    given = request.overrides
    flags = replace(
        given,
        workspace=plan.workspace.source,
        mounts=tuple(map(_named, given.mounts)),
        env={name: None for name, value in given.env.items() if value is None},
        prompt=None,
        claude_args=(),
    )
    kept = Request(
        plan.profile,
        with_paths(flags, _real),
        names_default=request.names_default,
        without=request.without,
    )
    stored = codec.encode(LastLaunch(kept, tuple(sorted(given.env.keys() - flags.env.keys()))))
    stored["request"]["overrides"] = codec.encode(kept.overrides, omit_defaults=True)
    with contextlib.suppress(OSError):  # The launch matters more than its memory.
        folder = private_folder(folders.workspace_state(plan.workspace.source))
        write_atomically(folder / _FILE_NAME, json.dumps(stored).encode(), sync=False)


def last_launch(workspace: Path, folders: Folders) -> LastLaunch | None:
    return _read(folders.workspace_state(_real(workspace)) / _FILE_NAME)


def launch_times(folders: Folders) -> dict[Path, float]:
    """Returns when each workspace was last launched."""
    times = {}
    for file in folders.state.glob(f"workspaces/*/{_FILE_NAME}"):
        with contextlib.suppress(OSError):
            if (last := _read(file)) and (workspace := last.request.overrides.workspace):
                times[workspace] = file.stat().st_mtime
    return times


def _read(file: Path) -> LastLaunch | None:
    try:
        last = codec.decode(LastLaunch, json.loads(file.read_bytes()))
    except (OSError, ValueError):
        return None
    return last if last.version == FORMAT_VERSION else None


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _named(mount: MountRequest) -> MountRequest:
    """A link's name is the mount's name, which must outlast resolving the link."""
    is_renamed = _real(mount.path).name != mount.path.name
    return mount._replace(name=mount.name or mount.path.name) if is_renamed else mount
