"""Reads a copy's repositories in a box, since git would obey what the agent left in them.

The box has the copy read-only, one folder for its results, and no gateway. Its results are still
untrusted.
"""

import asyncio
import contextlib
import os
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from claude_box.changes.branches.incoming import open_untrusted
from claude_box.changes.branches.repository import GIT_SECONDS, format_settings
from claude_box.changes.snapshots.roots import Root
from claude_box.engines.interface import Stdio
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.host import caches
from claude_box.host.git import gitconfig, gitsettings
from claude_box.host.git.repoconfig import MOST_BYTES, as_path
from claude_box.host.git.repository import common_folder
from claude_box.host.untrusted import read_start, real_path
from claude_box.launch.assembly import assemble
from claude_box.launch.blueprint import Blueprint, prepare
from claude_box.launch.retry import with_retries
from claude_box.policy.layout import TOOLS, Bind, File, Grant
from claude_box.policy.plan import Plan, Runs
from claude_box.policy.profile import Secrets
from claude_box.session.changes.copy_settings import CopySettings
from claude_box.store.sessions import new_id

_RESULTS, _SCRIPT = f"{TOOLS}/export", f"{TOOLS}/export.sh"
_LARGEST_RESULT = 256 << 20
_SETTINGS = {
    "core.bare": "false",
    "core.hookspath": "/dev/null",
    "core.splitindex": "false",
    "lfs.storage": "lfs",
}
_LISTS = {"core.excludesfile": "ignore", "core.attributesfile": "attributes"}


class ExportJob(NamedTuple):
    """One repository to read: the workspace's, or a submodule's."""

    path: str
    """Its work tree, from the top of the workspace."""
    git_folder: str
    """The user's git folder. Its settings decide what is committed."""
    at_launch: Sequence[str]
    present: Sequence[str]
    """More commits that the user has, besides those of `at_launch`."""
    protected: Sequence[str]
    """The last commit keeps the user's version of these paths, which start at the work tree."""


class Export(NamedTuple):
    head: str | None
    tip: str | None
    """The last commit, which is `head` if no work is uncommitted."""
    files: frozenset[str]
    """The paths whose content in `tip` equals that in the work tree."""
    pack: Path
    lfs: Path


def export(
    jobs: Sequence[ExportJob],
    host: Plan,
    root: Root,
    settings: CopySettings,
    folders: Folders,
    scratch: Path,
    message: str,
    moment: int,
) -> list[Export | None]:
    """Returns each job's commits, or None for a repository that the copy lacks.

    In `jobs`, a submodule must come before its parent.
    """
    arguments: list[str] = []
    for number, job in enumerate(jobs):
        around = (at for at in range(number + 1, len(jobs)) if _is_below(job.path, jobs[at].path))
        parent = next(around, None)
        in_parent = "" if parent is None else job.path.removeprefix(jobs[parent].path).lstrip("/")
        files = {"path": os.fsencode(in_parent), "message": os.fsencode(message), "submodules": b""}
        for name, content in (files | _inputs(job, host, f"{_RESULTS}/{number}")).items():
            (path := scratch / str(number) / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        work_tree = f"{root.target}/{job.path}".rstrip("/")
        arguments += (
            f"{_RESULTS}/{number}",
            work_tree,
            "" if parent is None else f"{_RESULTS}/{parent}",
        )
    date = f"@{moment} {time.strftime('%z', time.localtime(moment))}"
    plan = Plan(
        host.home,
        (host.workspace._replace(writable=False, copy=root.tree),),
        secrets=Secrets.SHOW,  # A stand-in would be committed in place of a file of the agent's.
        engine=settings.engine,
        image=settings.image,
        selinux_label=settings.selinux_label,
        find_toolchains=settings.find_toolchains,
        toolchains=settings.toolchains,
        env=dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), date),
        runs=Runs.EXEC,
        command=("/bin/sh", _SCRIPT, *arguments),
    )
    script = File(_SCRIPT, Path(__file__).with_name("export.sh").read_bytes())
    grant = Grant("export", placements=(script, Bind(scratch, _RESULTS, writable=True)))

    def attempt(planned: Blueprint) -> None:
        # A tainted session may have chosen what git runs here, so this box keeps no cache.
        given = (each for each in planned.grants if each.kind != caches.KIND)
        asyncio.run(_run(replace(planned, grants=(*given, grant))))

    with_retries(prepare(plan, folders, os.environ), attempt)
    return [_result(scratch / str(number)) for number in range(len(jobs))]


def _is_below(path: str, folder: str) -> bool:
    return not folder or path.startswith(f"{folder}/")


def _inputs(job: ExportJob, host: Plan, in_box: str) -> dict[str, bytes]:
    """Returns the files for export.sh. The box has the user's own filters from its git grant."""
    common, work_tree = common_folder(job.git_folder), f"{host.workspace.source}/{job.path}"
    own = gitsettings.of_repository(host, job.git_folder)
    every = gitsettings.of_user(host, os.environ, job.git_folder) | own
    settings = gitconfig.kept(every) | _SETTINGS | format_settings(Path(common))
    for key, setting in own.items():
        if key.startswith(("filter.", "lfs.extension.")):
            settings[key] = setting.value
        if key.startswith("filter.") and key.endswith((".clean", ".process")) and setting.value:
            settings[f"{key.rpartition('.')[0]}.required"] = "true"
    files = {
        f"git/info/{name}": _read(f"{common}/info/{name}") for name in ("exclude", "attributes")
    }
    for key, name in _LISTS.items():
        if key in every:
            files[name] = _read(as_path(every[key].value, work_tree, str(host.home)))
            settings[key] = f"{in_box}/{name}"
    return files | {
        "git/config": gitconfig.spelled(settings),
        "git/objects/info/alternates": b"../borrowed\n",
        "at-launch": "".join(f"^{each}\n" for each in job.at_launch).encode(),
        "present": "".join(f"^{each}\n" for each in (*job.at_launch, *job.present)).encode(),
        # With no path at all, git would take every path.
        "protected": os.fsencode("\0".join((".git", *job.protected))),
    }


def _read(path: str) -> bytes:
    return read_start(real_path(path) or path, MOST_BYTES) or b""


async def _run(blueprint: Blueprint) -> None:
    with (
        assemble(blueprint, new_id()) as assembly,
        open(os.devnull, "rb") as nothing,
        open(os.memfd_create("output"), "w+b") as output,
        contextlib.closing(
            assembly.start(Stdio(nothing.fileno(), output.fileno(), output.fileno()))
        ) as box,
    ):
        for listener in box.listeners.values():  # A connection is then refused, and does not hang.
            listener.close()
        box.release()
        try:
            async with asyncio.timeout(GIT_SECONDS):
                status = await box.wait()
        except TimeoutError:
            raise ClaudeBoxError(f"git did not read the copy in {GIT_SECONDS} s") from None
        if status:
            output.seek(max(output.seek(0, os.SEEK_END) - 2000, 0))
            said = output.read().decode(errors="replace").splitlines()[-5:]
            raise ClaudeBoxError(
                "git cannot read the copy's repository, so nothing was changed",
                *(f"  {line}" for line in said),
                "Without --branch, its files can still be applied.",
            )


def _result(folder: Path) -> Export | None:
    def text(name: str) -> str:
        with open_untrusted(folder / name) as file:
            return os.fsdecode(file.read(_LARGEST_RESULT))

    try:
        commits, files = text("commits"), text("files").split("\0")
    except OSError:
        return None
    found = re.fullmatch(r"([0-9a-f]{40,64})? ([0-9a-f]{40,64})?\n", commits)
    if found is None:
        raise ClaudeBoxError("git in the box named no commit of the copy's")
    as_in_work_tree = frozenset(each[2:] for each in files if each.startswith("H "))
    return Export(found[1], found[2], as_in_work_tree, folder / "pack", folder / "git/lfs")
