"""Turns the directories that were asked for into a plan's mounts, and refuses the unsafe ones."""

import contextlib
import os
import pwd
import shlex
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from claude_box.config.values import MOUNT_NAME, absolute
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.host.links import is_clear_of, trace
from claude_box.policy.layout import is_within
from claude_box.policy.mounts import Mount, untrusted_folders
from claude_box.policy.plan import WORKSPACE
from claude_box.policy.profile import MountRequest, Profile, WorkspaceMode
from claude_box.text import tilde

_KERNEL_FOLDERS = ("/proc", "/sys", "/dev")
_SYSTEM_FOLDERS = ("/", "/bin", "/etc", "/lib", "/lib64", "/sbin", "/usr", "/usr/bin", "/usr/lib")


class MountCollision(UsageError):
    def __init__(self, target: str, paths: tuple[Path, Path], writable: bool = False) -> None:
        shown = tilde(paths[1])
        example = shlex.quote(f"mine={shown}") if " " in shown else f"mine={shown}"
        super().__init__(
            f"two directories would both be mounted at {target}",
            *(f"  {tilde(path)}" for path in paths),
            f"Name one of them: {'--rw' if writable else '--ro'} {example}",
        )
        self.target = target
        self.paths = paths


class UnusableWorkspace(UsageError):
    """The workspace's own folder cannot be mounted."""


def checked_home(environ: Mapping[str, str]) -> Path:
    """Returns the user's home, if a box can have an empty folder at that path."""
    given = environ["HOME"] if "HOME" in environ else os.path.expanduser("~")
    home = Path("/" + os.path.normpath(given).lstrip("/"))
    nearest = next(each for each in (home, *home.parents) if os.path.exists(each))
    if not os.path.isabs(given):
        problem = f"is {given}, which is not an absolute path" if given else "is empty"
    elif str(home) in _SYSTEM_FOLDERS or any(is_within(str(home), f) for f in _KERNEL_FOLDERS):
        problem = f"is {given}, which a box needs for its system"
    elif not os.path.isdir(nearest):
        problem = f"is {given}, which is not a folder"
    elif nearest != home and (str(nearest) in _SYSTEM_FOLDERS or not os.access(nearest, os.W_OK)):
        problem = f"is {given}, which does not exist"
    else:
        return home
    raise UsageError(f"HOME {problem}", "Set HOME to the full path of your home folder.")


def plan_mounts(
    profile: Profile, flags: Profile, folders: Folders, home: Path
) -> tuple[tuple[Mount, ...], list[str]]:
    """Returns the mounts, workspace first, and warnings. `profile` already includes `flags`."""

    def mount(request: MountRequest, target: str | None = None) -> Mount:
        host = _checked(request.path, folders, home)
        writable = request.writable and not profile.read_only
        spelled = request.path if request.path != host else None
        return Mount(host, target or f"/mnt/{_name(request)}", writable, spelled)

    try:
        workspace = profile.workspace or absolute(".")
    except ValueError as error:
        raise UsageError(str(error)) from None
    first = MountRequest(workspace, profile.workspace_mode is not WorkspaceMode.READ_ONLY)
    try:
        mounts = {WORKSPACE: mount(first, WORKSPACE)}
    except UsageError as error:
        raise UnusableWorkspace(*error.lines) from None
    typed = {WORKSPACE} if flags.workspace or not profile.workspace else set()
    notes = []
    is_overruled = profile.read_only and not flags.read_only
    if flags.workspace_mode is WorkspaceMode.IN_PLACE and is_overruled:
        notes.append(_overruled(WORKSPACE))
    # A later layer that names a directory again changes its mode and its name.
    inherited = profile.mounts[: len(profile.mounts) - len(flags.mounts)]
    latest = {os.path.realpath(request.path): request for request in inherited}
    for request in flags.mounts:
        latest.pop(os.path.realpath(request.path), None)
    for request in (*latest.values(), *flags.mounts):
        new = mount(request)
        old = mounts.setdefault(new.target, new)
        if old.source != new.source:
            paths = (old.spelled or old.source, request.path)
            raise MountCollision(new.target, paths, request.writable)
        if old.writable != new.writable:
            raise UsageError(f"{tilde(request.path)} is given both read-only and writable")
        if request in flags.mounts:
            typed.add(new.target)
            if request.writable and is_overruled:
                notes.append(_overruled(new.target))

    planned = tuple(mounts.values())
    for each in planned:
        if link := _link_out(each, planned):
            problem = (
                f"{tilde(link)} is a link that a box can change; it leads to {tilde(each.source)}"
            )
            if each.target not in typed:
                raise UsageError(problem, "If that is what you mean, put that path in the profile.")
            notes.append(problem)
    return planned, notes


def plan_toolchains(
    paths: tuple[Path, ...], mounts: tuple[Mount, ...], folders: Folders, home: Path
) -> tuple[Path, ...]:
    """Refuses a toolchain that overlaps a mount or our own folders, since it has no guards."""
    guarded = [*untrusted_folders(mounts), *(each.resolve() for each in folders.all)]
    for path in paths:
        host = _checked(path, folders, home)
        if not is_clear_of(path, guarded) or any(host in each.parents for each in guarded):
            raise UsageError(
                f"the toolchain {tilde(path)} overlaps a mount or claude-box's own files",
                "Name a folder that holds only tools. Those in a mount are in the box already.",
            )
    return tuple(dict.fromkeys(paths))


def _overruled(target: str) -> str:
    return f"{target} is read-only, as every mount is under this profile; --no-read-only lifts that"


def _name(request: MountRequest) -> str:
    try:
        return str(MOUNT_NAME.read(request.name or request.path.name))
    except ValueError as error:
        raise UsageError(str(error)) from None


def _checked(path: Path, folders: Folders, home: Path) -> Path:
    """Resolves a directory's symlinks, and refuses it if it must not be mounted."""
    host = Path(os.path.realpath(path))
    shown = tilde(path) if host == path else f"{tilde(path)} (a link to {tilde(host)})"
    try:
        status = os.stat(host)
    except FileNotFoundError:
        raise UsageError(f"no such directory: {shown}") from None
    except OSError as error:
        raise UsageError(f"cannot mount {shown}: {error.strerror}") from None
    if not stat.S_ISDIR(status.st_mode):
        raise UsageError(f"not a directory: {shown}", "Mount the folder that holds it.")
    if not os.access(host, os.X_OK):
        raise UsageError(f"cannot mount {shown}: Permission denied")
    for folder, what in _never_whole(home):
        with contextlib.suppress(OSError):
            if os.path.samestat(status, os.stat(folder)):  # A bind mount of it is it, too.
                raise UsageError(
                    f"refusing to mount {shown}: it is {what}",
                    "Name a project's folder, or change to one first.",
                )
    if any(is_within(str(host), folder) for folder in _KERNEL_FOLDERS):
        raise UsageError(f"refusing to mount {shown}: /proc, /sys and /dev lead out of any box")
    if any(is_within(str(host), os.path.realpath(folder)) for folder in folders.all):
        raise UsageError(f"refusing to mount {shown}: claude-box keeps its own files there")
    return host


def _never_whole(home: Path) -> Iterator[tuple[Path, str]]:
    yield Path("/"), "the whole file system"
    homes = [home]
    with contextlib.suppress(KeyError):
        homes.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
    for each in homes:
        yield each, "your home directory"
        for parent in Path(os.path.realpath(each)).parents:
            yield parent, "a parent of your home directory"


def _link_out(mount: Mount, mounts: tuple[Mount, ...]) -> Path | None:
    """Finds a symlink on the way to this mount that lies in a writable mount and leads out."""
    route = trace(mount.spelled) if mount.spelled else None
    for link in route.links if route else ():
        for other in (str(each.source) for each in mounts if each.writable):
            if is_within(link.target, other) and not is_within(str(mount.source), other):
                return Path(link.target)
    return None
