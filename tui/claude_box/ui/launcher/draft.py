"""The request that the launcher is filling in, and each edit that a key makes to it.

An edit only changes flags, so the command line that is shown always gives the same box.
"""

import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from claude_box.agents.table import DEFAULT_AGENT
from claude_box.config.command_line import command_line
from claude_box.config.items import brought, items_of, without
from claude_box.config.layers import Layers, load_layers
from claude_box.config.lookup import names_a_file
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.frozen import Frozen
from claude_box.policy.patterns import literal
from claude_box.policy.plan import WORKSPACE
from claude_box.policy.profile import (
    Access,
    AgentName,
    Label,
    MountRequest,
    NetworkMode,
    PathRule,
    Profile,
    Secrets,
    Snapshot,
    WorkspaceMode,
)
from claude_box.policy.request import Request
from claude_box.text import tilde
from claude_box.ui.launcher.preflight.report import Secret

_RESUMING = ("--continue", "--resume")
_FORKING = "--fork-session"
_TREATMENTS = {
    Secrets.HIDE: "hidden",
    Secrets.MASK: "masked",
    Secrets.SHOW: "shown",
    Secrets.WATCH: "watched",
}
_NEXT = {"hidden": "shown", "shown": "watched", "watched": "masked", "masked": "hidden"}
_NEXT_IF_PLAIN = _NEXT | {"plain": "masked", "shown": "masked"}


class MountEntry(Frozen):
    """A directory that was asked for, whether or not it can be mounted."""

    target: str
    mount: MountRequest

    @property
    def folder(self) -> str:
        """The same for every spelling of one directory."""
        return os.path.realpath(self.mount.path)


class Draft(Frozen):
    given: Request
    layers: Layers
    """What the flags are laid over. Empty if the profile does not load."""
    folders: Folders
    here: Path
    """The workspace, unless a flag or the profile names another."""

    @classmethod
    def of(cls, request: Request, folders: Folders, here: Path) -> "Draft":
        if names_a_file(request.profile):
            request = replace(request, profile=str(here / os.path.expanduser(request.profile)))
        try:
            layers = load_layers(request, folders)
        except UsageError:  # The preflight meets the same error, and reports it.
            return cls(request, Layers(Profile()), folders, here)
        return cls(request, layers, folders, here).on(layers)

    def on(self, layers: Layers) -> "Draft":
        """What these layers do not bring no longer has to be left out."""
        still = brought(layers.profile, self.given.without)
        return replace(self, layers=layers).with_request(without=still)

    def reloaded(self) -> "Draft":
        return Draft.of(self.given, self.folders, self.here)

    @cached_property
    def base(self) -> Profile:
        return without(self.layers.profile, brought(self.layers.profile, self.given.without))

    @property
    def flags(self) -> Profile:
        return self.given.overrides

    @cached_property
    def request(self) -> Request:
        """It names its workspace, so it means the same in any directory."""
        named = self.flags.workspace or self.base.workspace
        return self.given if named else self.with_flags(workspace=self.here).given

    @cached_property
    def profile(self) -> Profile:
        return self.base.merged(self.request.overrides)

    @property
    def agent(self) -> AgentName:
        return self.profile.agent or DEFAULT_AGENT

    @property
    def workspace(self) -> Path:
        return self.profile.workspace or self.here

    @cached_property
    def entries(self) -> tuple[MountEntry, ...]:
        named = {os.path.realpath(mount.path) for mount in self.flags.mounts}
        inherited = {os.path.realpath(mount.path): mount for mount in self.base.mounts}
        others = (*(m for path, m in inherited.items() if path not in named), *self.flags.mounts)
        writable = self.profile.workspace_mode is not WorkspaceMode.READ_ONLY
        return (
            MountEntry(WORKSPACE, MountRequest(self.workspace, writable)),
            *(MountEntry(f"/mnt/{mount.name or mount.path.name}", mount) for mount in others),
        )

    @property
    def network_mode(self) -> NetworkMode:
        """For the settings pane, which is drawn before there is a plan."""
        if (mode := self.profile.network_mode) and mode is not NetworkMode.AUTO:
            return mode
        request = self.given
        headless = request.print or (request.detach and request.exec is not None)
        return NetworkMode.ALLOWLIST if headless else NetworkMode.ASK

    @property
    def copies(self) -> bool:
        return self.profile.workspace_mode is WorkspaceMode.COPY

    @property
    def snapshot(self) -> Snapshot:
        return self.profile.snapshot or Snapshot.AUTO

    @property
    def resumed(self) -> str | None:
        """The flag that takes up an earlier conversation."""
        flags = self.given.claude_flags
        return next((flag for flag in flags if flag.partition("=")[0] in _RESUMING), None)

    def command(self, *, discreet: bool = False) -> str:
        """For a shell. `discreet` leaves out the values of variables, which may be secret."""
        request = self.request
        if discreet:
            env = {name: value and "..." for name, value in self.flags.env.items()}
            request = replace(request, overrides=replace(request.overrides, env=env))
        return " ".join(["claude-box", *map(_shell_word, command_line(request))])

    def with_request(self, **changes: Any) -> "Draft":
        return replace(self, given=replace(self.given, **changes))

    def with_flags(self, **changes: Any) -> "Draft":
        return self.with_request(overrides=replace(self.flags, **changes))

    def with_workspace(self, path: Path) -> "Draft":
        """A conversation belongs to its workspace."""
        if path == self.workspace:
            return self
        return self.resuming(None)._forgetting(WORKSPACE).with_flags(workspace=path).reloaded()

    def with_agent(self, agent: AgentName) -> "Draft":
        """A model, a conversation and an agent's own options belong to that agent."""
        if agent is self.agent:
            return self
        named = None if agent is (self.base.agent or DEFAULT_AGENT) else agent
        draft = self.with_flags(agent=named, model=None, claude_args=())
        return draft.with_request(claude_flags=())

    def with_profile(self, name: str) -> "Draft":
        if name == self.given.profile and not self.given.names_default:
            return self.reloaded()
        return self.with_request(profile=name, names_default=False, without=()).reloaded()

    def with_value(self, field: str, value: object) -> "Draft":
        """Gives a setting this value, or with None no value, whatever the profile says."""
        inherited = getattr(self.layers.profile.merged(Profile(agent=self.flags.agent)), field)
        draft = self._keeping(field, lambda _: value is not None)
        return draft.with_flags(**{field: None if value == inherited else value})

    def with_entries(self, field: str, entries: Sequence[object]) -> "Draft":
        """Makes a list hold just these entries, whatever the profile says."""
        inherited = getattr(self.layers.profile, field)
        more = tuple(each for each in dict.fromkeys(entries) if each not in inherited)
        return self._keeping(field, entries.__contains__).with_flags(**{field: more})

    def forking(self) -> "Draft":
        return self.with_request(claude_flags=(*self.given.claude_flags, _FORKING))

    def launched(self) -> "Draft":
        """Forgets what was for that one session. A headless run needs its prompt."""
        prompt = self.flags.prompt if self.given.print else None
        flags = (each for each in self.resuming(None).given.claude_flags if each != _FORKING)
        return self.with_flags(prompt=prompt).with_request(label=None, claude_flags=tuple(flags))

    def resuming(self, flag: str | None) -> "Draft":
        others = [each for each in self.given.claude_flags if each != self.resumed]
        return self.with_request(claude_flags=tuple(filter(None, (*others, flag))))

    def adding(self, path: Path) -> "Draft":
        for entry in self.entries:
            if entry.folder == os.path.realpath(path):
                raise UsageError(f"{tilde(path)} is already at {entry.target}")
        return self.with_flags(mounts=(*self.flags.mounts, MountRequest(path, writable=False)))

    def removing(self, entry: MountEntry) -> "Draft":
        others = tuple(mount for mount in self.flags.mounts if mount != entry.mount)
        kept = {os.path.realpath(mount.path) for mount in self.base.mounts} - {entry.folder}
        draft = self._keeping("mounts", lambda mount: os.path.realpath(mount.path) in kept)
        return draft._forgetting(entry.target).with_flags(mounts=others)

    def toggling(self, entry: MountEntry) -> "Draft":
        self._require_writable()
        writable = not entry.mount.writable
        if entry.target != WORKSPACE:
            return self._changing(entry, entry.mount._replace(writable=writable))
        if not writable:
            return self._in_mode(WorkspaceMode.READ_ONLY)
        return self.copying(self.base.workspace_mode is WorkspaceMode.COPY)

    def copying(self, wanted: bool) -> "Draft":
        """A copy is compared with its snapshot, so asking for one turns snapshots back on."""
        self._require_writable()
        draft = self._in_mode(WorkspaceMode.COPY if wanted else WorkspaceMode.IN_PLACE)
        if not (wanted and self.snapshot is Snapshot.NEVER):
            return draft
        is_inherited = self.base.snapshot is Snapshot.NEVER
        return draft.with_flags(snapshot=Snapshot.ALWAYS if is_inherited else None)

    def renaming(self, entry: MountEntry, name: str) -> "Draft":
        if any(each != entry and each.target == f"/mnt/{name}" for each in self.entries):
            raise UsageError(f"/mnt/{name} is taken")
        mount = entry.mount._replace(name=None if name == entry.mount.path.name else name)
        renamed = self._changing(entry, mount)
        if [each.target for each in self.entries].count(entry.target) > 1:
            return renamed  # Rules for the name stay with the directory that keeps it.
        old, new = literal(entry.target) + "/", literal(f"/mnt/{name}") + "/"
        paths = (
            rule._replace(pattern=new + rule.pattern.removeprefix(old))
            if rule.pattern.startswith(old)
            else rule
            for rule in self.flags.paths
        )
        return renamed.with_flags(paths=tuple(paths))

    def treatment(self, path: str) -> str | None:
        """What a flag of this draft's asks for one finding."""
        asked = {rule: word for word, rule in _rules(path).items()}
        return next((asked[rule] for rule in reversed(self.flags.paths) if rule in asked), None)

    def cycling(self, secret: Secret) -> "Draft":
        """Hidden, shown, watched, masked. A file with no secret in sight is not watched."""
        path, rules = secret.path, _rules(secret.path)
        order = _NEXT if secret.is_finding else _NEXT_IF_PLAIN
        wanted = order.get(self.treatment(path) or secret.treatment)
        if wanted is None:
            raise UsageError("git tracks this file, so the box can read it from the history.")
        others = tuple(rule for rule in self.flags.paths if rule not in rules.values())
        usual = _TREATMENTS[self.profile.secrets or Secrets.HIDE]
        if not secret.can_mask:
            wanted, usual = ("hidden" if each == "masked" else each for each in (wanted, usual))
        if not secret.is_finding:  # Under `mask`, what it gets depends on its name and on git.
            usual = "" if self.profile.secrets is Secrets.MASK else "shown"
        # Only a pattern can match another file than the one that it spells.
        patterns = [r for r in (*self.base.paths, *others) if not _is_another_file(r, path)]
        needed = wanted != usual or patterns
        return self.with_flags(paths=(*others, rules[wanted]) if needed else others)

    def _keeping(self, field: str, keeps: Callable[[Any], bool]) -> "Draft":
        """Leaves out those of the profile's items in one setting that `keeps` refuses."""
        items = [each for each in items_of(self.layers.profile) if each.setting.field == field]
        own = {word for each in items for word in (each.word, each.setting.key)}
        words = [word for word in self.given.without if word not in own]
        words += [each.word for each in items if not keeps(each.value)]
        return self.with_request(without=tuple(dict.fromkeys(words)))

    def _require_writable(self) -> None:
        if self.profile.read_only:
            raise UsageError("Every mount is read-only under this profile. Press p for another.")

    def _in_mode(self, mode: WorkspaceMode) -> "Draft":
        inherited = self.base.workspace_mode or WorkspaceMode.IN_PLACE
        return self.with_flags(workspace_mode=None if mode is inherited else mode)

    def _forgetting(self, target: str) -> "Draft":
        """The next directory at `target` must not have its secrets shown by this one's rules."""
        below = literal(target) + "/"
        kept = (r for r in self.flags.paths if not (r.pattern.startswith(below) and _opens(r)))
        return self.with_flags(paths=tuple(kept))

    def _changing(self, entry: MountEntry, mount: MountRequest) -> "Draft":
        mounts = [mount if each == entry.mount else each for each in self.flags.mounts]
        return self.with_flags(mounts=tuple(dict.fromkeys((*mounts, mount))))


def _rules(path: str) -> dict[str, PathRule]:
    pattern = literal(path)
    return {
        "hidden": PathRule(pattern, access=Access.HIDE),
        "masked": PathRule(pattern, access=Access.MASK),
        "shown": PathRule(pattern, show=True),
        "watched": PathRule(pattern, label=Label.SECRET),
    }


def _opens(rule: PathRule) -> bool:
    return rule.show or rule.label is Label.SECRET


def _is_another_file(rule: PathRule, path: str) -> bool:
    spelled = rule.pattern.startswith("/") and not set(rule.pattern) & set("*?[\\")
    return spelled and not f"{path}/".startswith(rule.pattern.rstrip("/") + "/")


def _escaped(character: str) -> str:
    """Spells a character between a shell's `$'` and `'`."""
    if character.isprintable() and character not in "\\'!":
        return character
    return "\\n" if character == "\n" else "".join(f"\\x{b:02x}" for b in os.fsencode(character))


def _shell_word(word: str) -> str:
    if not word.isprintable():
        return f"$'{''.join(map(_escaped, word))}'"
    short = tilde(word)
    return "~/" + shlex.quote(short[2:]) if short != word and short[2:] else shlex.quote(word)
