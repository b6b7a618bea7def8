"""Puts a box together from a blueprint. A session and `verify` both get theirs here."""

import contextlib
import errno
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from claude_box.agents.briefing import briefing
from claude_box.engines.interface import (
    LASTING_GUARDS,
    Box,
    BoxSpec,
    Engine,
    Meanwhile,
    Stdio,
    with_defaults,
)
from claude_box.errors import BoxError
from claude_box.folders import is_noexec, private_folder
from claude_box.gateway.grant import ports
from claude_box.gateway.inspection.setup import Inspection, set_up
from claude_box.guards.guard_set import GuardSet
from claude_box.host import caches
from claude_box.launch.blueprint import Blueprint
from claude_box.policy.events import Emit
from claude_box.policy.layout import File, Grant
from claude_box.policy.plan import HOOK_PORT
from claude_box.policy.taint import OnTaint
from claude_box.store.folder_lock import LockedFolder, delete_folder

_REMEDIES = {
    errno.EMFILE: "This process may open no more files: raise the limit with `ulimit -n`.",
    errno.ENFILE: "The system may open no more files: end some programs, or raise fs.file-max.",
    errno.EAGAIN: "No more processes can be started: end some, or raise `ulimit -u`.",
    errno.ENOMEM: "Free some memory.",
    errno.ENOSPC: "Make room on that disk.",
    errno.EDQUOT: "Make room within your disk quota.",
    **dict.fromkeys(
        (errno.ENOENT, errno.ENOTDIR, errno.EEXIST, errno.EACCES, errno.EPERM, errno.EROFS),
        "Check that the folder exists and is writable.",
    ),
}


@contextlib.contextmanager
def as_box_error(doing: str) -> Iterator[None]:
    """Turn an OSError during a launch into a message with the remedy for its cause."""
    try:
        yield
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        remedy = _REMEDIES.get(error.errno or 0, "")  # An inotify limit's text has its own.
        raise BoxError(
            f"cannot {doing}: {error.strerror or error}{where}",
            f"{remedy} Nothing was run.".strip(),
        ) from error


class Assembly(NamedTuple):
    """A box that is ready to be made: its guards are staged and its engine's spec is written."""

    blueprint: Blueprint
    spec: BoxSpec
    guard_set: GuardSet
    emit: Emit
    notes: tuple[str, ...]
    inspection: Inspection

    def start(self, stdio: Stdio, meanwhile: Meanwhile = lambda: None) -> Box:
        """Make the box. Its command is held until `Box.release`."""
        for mount in self.blueprint.plan.mounts:
            if mount.tree.resolve() != mount.tree or not mount.tree.is_dir():
                raise BoxError(f"{mount.tree} was moved or deleted after the plan was made")
        with as_box_error("make the box"):
            for grant in self.blueprint.grants:
                for folder in grant.folders:
                    private_folder(folder)
            kept = caches.kept_binds(self.blueprint.grants)
            if inside := caches.placed_inside(kept, self.spec.placements):
                from claude_box.launch.caches import mount_points

                mount_points.make(inside)
            try:
                box = self.blueprint.engine.start(self.spec, stdio, meanwhile)
            except (BoxError, OSError):
                self.guard_set.confirm()  # The cause may be a file that the host replaced.
                raise
        return with_defaults(box)


@contextlib.contextmanager
def assemble(
    blueprint: Blueprint,
    session_id: str,
    emit: Emit = lambda event: None,
    taint: OnTaint = lambda *_: None,
    end: Callable[[str], None] = lambda reason: None,
) -> Iterator[Assembly]:
    """Stage the guards in a folder of the session's own, which is removed afterwards.

    `end` is called, with the reason, if the guards have killed the box.
    """
    plan, workload = blueprint.plan, blueprint.workload
    with contextlib.ExitStack() as cleanup:
        with as_box_error("prepare the session's files"):
            for folder in blueprint.folders.all:
                private_folder(folder)
            own = for_engine = _temporary(blueprint.folders.running / session_id, cleanup)
            if is_noexec(own):  # The box runs scripts that the engine stages there.
                for_engine = _temporary(blueprint.folders.runtime / f"{session_id}-engine", cleanup)
            staging = private_folder(own / "guards")
            guard_set = GuardSet(plan, blueprint.survey, staging, emit, taint, end)
            cleanup.callback(guard_set.close)
            guards = guard_set.stage(
                blueprint.grants, for_engine, can_mount_later=_can_mount_later(blueprint.engine)
            )
            grants = (*blueprint.grants, guards)
            inspection = set_up(session_id, plan.network, grants, blueprint.environ)
            told = briefing(plan, grants)
            written = Grant("briefing", placements=workload.briefing_files(told))
            spec = BoxSpec(
                name=session_id,
                folder=private_folder(for_engine / "engine"),
                home=str(plan.home),
                workdir=plan.workspace.place if workload.has_project else str(plan.home),
                placements=blueprint.placements(guards, inspection.trust, written),
                command=workload.command(told),
                env=blueprint.environment(guards, inspection.trust),
                path=tuple(folder for grant in grants for folder in grant.path),
                limits=plan.limits,
                ports=(*ports(plan.network), HOOK_PORT),
            )
            notes = (*blueprint.notes, *guards.notes, *_scripts_that_cannot_run(spec))
        yield Assembly(blueprint, spec, guard_set, emit, notes, inspection)


def _can_mount_later(engine: Engine) -> bool:
    """bubblewrap is not asked, since finding out all its shortfalls would slow every launch."""
    return engine.uses_host_system or all(each.name != LASTING_GUARDS for each in engine.shortfalls)


def _temporary(folder: Path, cleanup: contextlib.ExitStack) -> Path:
    locked = LockedFolder(folder)
    cleanup.callback(locked.close)
    cleanup.callback(delete_folder, locked.folder)
    return locked.folder


def _scripts_that_cannot_run(spec: BoxSpec) -> Iterator[str]:
    scripts = [
        each.target for each in spec.placements if isinstance(each, File) and each.executable
    ]
    if scripts and is_noexec(spec.folder):
        yield (
            f"the box cannot run {', '.join(scripts)}, because claude-box's state folder is "
            "mounted noexec: set XDG_RUNTIME_DIR or XDG_STATE_HOME to a folder that is not"
        )
