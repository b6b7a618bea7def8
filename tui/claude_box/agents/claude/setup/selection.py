"""Applies the answers to `setup` to the host's configuration as it is at this launch."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from claude_box.agents.claude.config.documents import Document, merged, section
from claude_box.agents.claude.config.host_config import HostConfig
from claude_box.agents.claude.config.settings import config_folder
from claude_box.agents.claude.setup.files import Surroundings
from claude_box.agents.claude.setup.needs import Extra, Needs
from claude_box.agents.claude.setup.parts import SERVERS, Part, parts_for
from claude_box.agents.claude.setup.plugins import Plugin, registration
from claude_box.config.lookup import DEFAULT
from claude_box.folders import Folders
from claude_box.policy.hosts import LOOPBACK_NAMES, HostRule
from claude_box.policy.injection import Credential
from claude_box.policy.layout import Grant, Link, Placement, is_within
from claude_box.policy.plan import Plan
from claude_box.policy.profile import NetworkMode
from claude_box.text import plain

MAX_NAMED = 8


def surroundings(host: HostConfig, folders: Folders, environ: Mapping[str, str]) -> Surroundings:
    own = tuple(Path(os.path.realpath(folder)) for folder in folders.all)
    return Surroundings(host.home, host.folder, own, tuple(os.get_exec_path(environ)))


class Selection:
    """The parts that a box gets, and the names of those that it does not."""

    def __init__(
        self,
        plan: Plan,
        host: HostConfig,
        folders: Folders,
        environ: Mapping[str, str],
        placed: tuple[str, ...] = (),
    ) -> None:
        """`placed` lists the paths at which the box has the user's files already."""
        self._plan, self._answers = plan, plan.claude.from_host
        self._around = surroundings(host, folders, environ)._replace(
            mounts=plan.mounts, placed=placed
        )
        given = {*plan.env, *(each.name for each in plan.inject)}
        self._environ = {name: value for name, value in environ.items() if name not in given}
        self._credentials: list[Credential] = []
        self._placeholders: dict[str, str] = {}
        self._document: Document = {}
        self._plugins: list[Plugin] = []
        self.grants: list[Grant] = []
        self.to_mention: list[str] = []
        """What is left out though the user has not said so: it is new, or a yes cannot be kept."""
        self.declined: list[str] = []
        for part in parts_for(host, plan.identity):
            if self._answers.get(part.key):
                self._bring(part)
            else:
                self._leave(part.key, _named(part))
        if self._credentials:
            # A part that has been given a variable's real value may need it.
            real = {name for grant in self.grants for name in grant.env}
            env = {name: each for name, each in self._placeholders.items() if name not in real}
            self.grants.append(Grant("claude-tokens", env=env, credentials=(*self._credentials,)))
        if self._plugins:
            lists = registration(self._plugins, plan, f"{config_folder(plan)}/plugins")
            self.grants.append(Grant("claude-plugin-lists", placements=tuple(lists)))

    @property
    def settings(self) -> Document:
        return {key: value for key, value in self._document.items() if key != SERVERS}

    @property
    def servers(self) -> Document:
        return section(self._document.get(SERVERS))

    def notes(self, unfollowed: tuple[str, ...]) -> list[str]:
        """Say in one line what is left out. `unfollowed` is what no answer can bring."""
        names, remedy = [*self.to_mention, *unfollowed], ""
        if len(names) > MAX_NAMED:
            names[MAX_NAMED:] = [f"and {len(names) - MAX_NAMED} more, which `doctor` lists"]
        if self.to_mention:
            remedy = "; to choose, run `claude-box setup`"
            if self._plan.profile != DEFAULT and not self._answers:
                remedy += f", and use a profile that extends your {DEFAULT}"
        return [f"left out of your Claude Code set-up: {', '.join(names)}{remedy}"] if names else []

    def _leave(self, key: str, name: str) -> None:
        (self.declined if key in self._answers else self.to_mention).append(name)

    def _bring(self, part: Part) -> None:
        def agrees(extra: Extra) -> bool:
            return bool(self._answers.get(extra.key(part)))

        needs = Needs(part, self._around, self._environ, agrees)
        for extra in (each for each, is_given in needs.extras.items() if not is_given):
            self._leave(extra.key(part), f"{extra} of {part.title}")
        for name in needs.dropped:
            whole = part.title if len(part.entries) == 1 else f"{name} in {part.title}"
            self.to_mention.append(f"{whole}, for want of its token or its files")
        if len(needs.dropped) == len(part.entries):
            return
        for rule in (each for each in needs.hosts if not self._reaches(each)):
            self._leave(f"{part.key}/hosts", f"the host {rule} of {part.title}")
        # A project's server replaces the user's of the same name. Merging would mix the two.
        servers = {**self.servers, **section(needs.settings.get(SERVERS))}
        self._document = {**merged(self._document, needs.settings), SERVERS: servers}
        self._plugins += [part.plugin] if part.plugin else []
        self._credentials += needs.credentials
        self._placeholders |= needs.placeholders
        given = [f"{each}, read-only" for each in needs.files.code]
        given += [str(extra) for extra, is_given in needs.extras.items() if is_given]
        given += [f"${name}" for name in needs.env if f"the token in ${name}" not in given]
        summary = f"your {_named(part)}" + (f", with {'; '.join(given)}" if given else "")
        placements = (*needs.files.placements, *self._in_config_folder(needs.files.placements))
        self.grants.append(Grant("claude-from-host", plain(summary), placements, needs.env))

    def _in_config_folder(self, placements: list[Placement]) -> Iterator[Placement]:
        """Make `$CLAUDE_CONFIG_DIR/hooks/x` work, though that folder is elsewhere on the host."""
        on_host, in_box = str(self._around.config), config_folder(self._plan)
        for target in (each.target for each in placements):
            is_inside = is_within(target, on_host) and not is_within(target, f"{on_host}/plugins")
            there = in_box + target.removeprefix(on_host)
            is_free = not any(is_within(there, each) for each in self._around.placed)
            if on_host != in_box and is_inside and is_free:
                yield Link(there, target)

    def _reaches(self, wanted: HostRule) -> bool:
        network, port = self._plan.network, wanted.port or 443
        if wanted.host in LOOPBACK_NAMES:
            return port in network.host_ports
        is_allowed = any(rule.allows(wanted.host, port) for rule in network.allow)
        return is_allowed or network.mode is not NetworkMode.ALLOWLIST


def _named(part: Part) -> str:
    if part.key != "settings":
        return part.title
    names = [entry.name for entry in part.entries]
    more = f" and {len(names) - 4} more" if len(names) > 4 else ""
    return f"settings ({', '.join(names[:4])}{more})"
