"""Keeps a box's own copies of git's configs and hooks, from the launch to the session's end.

git replaces a config by renaming a lock file over it, which a mount point does not allow. But it
follows a symlink first. So a symlink is mounted over the config, and leads to the copy. Where
nothing can be mounted in a running box, the copy itself is mounted, and `git_writer.sh` helps.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from claude_box.folders import is_noexec, private_folder
from claude_box.guards.enforcement import standins
from claude_box.guards.enforcement.guard_watches import GuardWatches
from claude_box.guards.enforcement.hookcopy import HookCopy
from claude_box.guards.guard import Guard
from claude_box.guards.notes import some
from claude_box.guards.own_git import OwnGit
from claude_box.host.git import gitconfig, gitlfs
from claude_box.host.git.configedit import ConfigEdit, changed, edited, values
from claude_box.host.git.repoconfig import MOST_BYTES
from claude_box.host.untrusted import read_start
from claude_box.policy.layout import Bind, File, Grant, Placement
from claude_box.policy.paths import Why

_CONFIGS = f"{gitconfig.FOLDER}/own"
_WRITER = f"{gitconfig.FOLDER}/bin"


@dataclass
class _Config:
    guard: Guard
    copy: Path
    link: Path
    base: bytes
    """The host's config, as the box last got it."""
    is_behind: bool = False


class GitCopies:
    def __init__(self, chosen: OwnGit, folder: Path, *, can_mount_later: bool) -> None:
        self._chosen, self._folder, self._uses_links = chosen, folder, can_mount_later
        self._configs: dict[Path, _Config] = {}
        self._hooks: dict[Path, HookCopy] = {}
        self.saved: list[ConfigEdit] = []
        """What `finish` has changed in the host's configs."""

    def stage(self) -> Grant:
        """Make the copies. Raises OSError."""
        placements: list[Placement] = []
        for guard in () if is_noexec(self._folder) else self._chosen.hooks:
            placements.append(Bind(self._hooks_for(guard.host_path), guard.path, writable=True))
        configs = {guard: self._config_for(guard) for guard in self._chosen.configs}
        if configs and self._uses_links:
            placements.append(Bind(self._folder / "configs", _CONFIGS, writable=True))
        elif configs:
            placements += (Bind(each.copy, g.path, writable=True) for g, each in configs.items())
            script = Path(__file__).with_name("git_writer.sh").read_bytes()
            placements.append(File(f"{_WRITER}/git", script, executable=True))
            return Grant("own-git", placements=tuple(placements), path=(_WRITER,))
        return Grant("own-git", placements=tuple(placements))

    def watch(self, watches: GuardWatches) -> None:
        for hooks in self._hooks.values():
            watches.on_change(str(hooks.host), hooks.host_changed)
            hooks.host_changed()  # It may have, since the copy was made.

    def link_for(self, guard: Guard) -> Path | None:
        """Return the symlink to mount for this guard, if it is one of a config."""
        is_linked = self._uses_links and guard in self._chosen.configs
        return self._configs[guard.host_path].link if is_linked else None

    def host_changed(self, guard: Guard) -> None:
        self._configs[guard.host_path].is_behind = True
        self.catch_up()

    def catch_up(self) -> None:
        """Give the box the host's changes. A copy that is locked waits for the next call."""
        for config in self._configs.values():
            if config.is_behind:
                with contextlib.suppress(OSError, ValueError):
                    _follow_host(config)
        for hooks in self._hooks.values():
            hooks.catch_up()

    def finish(self) -> Iterator[str]:
        """Once the box has ended, carry its changes over. Yields what to tell the user."""
        for config in self._configs.values():
            content = read_start(str(config.copy), MOST_BYTES)
            if content and content != config.base:
                from claude_box.guards.enforcement.gitreturn import carry_over

                yield from carry_over(config.guard.host_path, config.base, content, self.saved)
        for new in (hooks.boxs_own() for hooks in self._hooks.values()):
            if new and set(new) != set(gitlfs.HOOKS):  # The audit has its own alert for LFS's.
                yield f"git hooks that ended with the box: {some(new)}"

    def _config_for(self, guard: Guard) -> _Config:
        if guard.host_path not in self._configs:
            name = str(len(self._configs))
            copy, link = private_folder(self._folder / "configs") / name, self._folder / name
            copy.write_bytes(base := _for_box(guard))
            link.symlink_to(f"{_CONFIGS}/{name}")
            self._configs[guard.host_path] = _Config(guard, copy, link, base)
        return self._configs[guard.host_path]

    def _hooks_for(self, host: Path) -> Path:
        if host not in self._hooks:
            folder = private_folder(self._folder / f"hooks-{len(self._hooks)}")
            self._hooks[host] = HookCopy(host, folder)
        return self._hooks[host].copy


def _for_box(guard: Guard) -> bytes:
    config = standins.git_config(str(guard.host_path))
    return standins.without_logins(config) if guard.rule == Why.SECRET else config


def _follow_host(config: _Config) -> None:
    """Merge the host's changes into a copy, under git's own lock."""
    merged = new = _for_box(config.guard)
    lock = config.copy.with_suffix(".lock")
    with open(lock, "xb") as file:
        try:
            if (own := read_start(str(config.copy), MOST_BYTES)) not in (config.base, None):
                merged = edited(own or b"", changed(values(config.base), values(new)))
            file.write(merged)
            file.flush()
            lock.rename(config.copy)
        except BaseException:
            config.is_behind = False
            lock.unlink()
            raise
    config.base, config.is_behind = new, False
