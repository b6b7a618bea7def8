"""Writes what `carryover.py` allows into the host's git config, and reports on all the rest."""

import contextlib
import os
import socket
import time
from collections.abc import Iterator
from pathlib import Path

from claude_box.guards.notes import some
from claude_box.host.git.carryover import carried
from claude_box.host.git.configedit import Values, changed, edited, values
from claude_box.host.git.repoconfig import MOST_BYTES
from claude_box.text import plain, tilde

LOCK_SECONDS = 2.0

_BOOKKEEPING = ("lfs.repositoryformatversion", "filter.lfs.")
"""git-lfs sets these wherever it runs."""


def carry_over(host: Path, base: bytes, own: bytes) -> Iterator[str]:
    """Yields lines for the session's summary. `base` is what the box's config, `own`, began as."""
    before, after = values(base), values(own)
    changes = changed(before, after)
    taken: Values = {}
    if any(key.startswith(("remote.", "branch.")) for key in changes):
        try:
            taken = _update(host, before, after)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            yield plain(f"cannot save upstreams and remotes in {tilde(host)}: {reason}")
    if taken:
        yield plain(f"saved in {tilde(host)}: ") + some(_described(taken, after), most=10)
    left = (key for key in changes if key not in taken and not key.startswith(_BOOKKEEPING))
    if names := some(left, most=6):
        yield f"git settings that ended with the box: {names}"


def _update(host: Path, before: Values, after: Values) -> Values:
    """Edit the config in place: replacing it would drop the guard of any other box on it."""
    folder = os.open(host.parent, os.O_PATH | os.O_DIRECTORY)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(os.close, folder)
        if os.readlink(f"/proc/self/fd/{folder}") != str(host.parent):
            raise OSError("its folder was replaced by a symlink")
        cleanup.enter_context(_locked(f"{host.name}.lock", folder))
        descriptor = os.open(host.name, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        cleanup.callback(os.close, descriptor)
        content = os.pread(descriptor, MOST_BYTES + 1, 0)
        if len(content) > MOST_BYTES:
            raise OSError("it is too large")
        taken = carried(before, after, values(content), socket.gethostname())
        if taken:
            _overwrite(descriptor, len(content), edited(content, taken))
        return taken


def _overwrite(descriptor: int, size: int, new: bytes) -> None:
    """Grow the file with blank lines first, so that a full disk leaves the old text whole."""
    blanks = b"\n" * (len(new) - size)
    if os.pwrite(descriptor, blanks, size) < len(blanks):
        raise OSError("the disk is full")
    os.pwrite(descriptor, new.ljust(size, b"\n"), 0)
    os.ftruncate(descriptor, len(new))


@contextlib.contextmanager
def _locked(name: str, folder: int) -> Iterator[None]:
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            os.close(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder))
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise OSError(f"{name} is in the way; delete it if no git is running") from None
            time.sleep(0.01)
    try:
        yield
    finally:
        os.unlink(name, dir_fd=folder)


def _described(taken: Values, config: Values) -> Iterator[str]:
    for section in dict.fromkeys(key.rpartition(".")[0] for key in taken):
        kind, _, name = section.partition(".")
        if kind == "remote":
            yield f"the remote {name} at {config[f'{section}.url'][0]}"
        elif remote := config.get(f"{section}.remote"):
            branch = config[f"{section}.merge"][0].removeprefix("refs/heads/")
            yield f"{name} tracks {remote[0]}/{branch}"
        else:
            yield f"{name} tracks nothing"
