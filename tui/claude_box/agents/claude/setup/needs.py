"""Works out what one part of the user's set-up needs, and what is left of it without its tokens.

A token in `env` or `headers` is taken out, and the rest runs without it. A token anywhere else
cannot be, so the hook, server or setting that holds it is left out whole.

With a yes, a token in a header for a remote server is injected. Any other enters the box.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum
from typing import NamedTuple
from urllib.parse import urlsplit

from claude_box.agents.claude.config.documents import Document, items, merged
from claude_box.agents.claude.setup import tokens
from claude_box.agents.claude.setup.files import Files, Surroundings
from claude_box.agents.claude.setup.parts import Part, plugin_entries
from claude_box.policy.hosts import LOOPBACK_NAMES, HostRule, canonical_host
from claude_box.policy.injection import Credential, placeholder
from claude_box.text import plain

_INSTALLERS = {"npx": "npm", "bunx": "npm", "pnpx": "npm", "uvx": "pypi", "pipx": "pypi"}
_COMMANDS = ("command", "headersHelper")
_SET_IN_A_BOX = (
    r"(?i)HOME|PATH|PWD|USER|LOGNAME|SHELL|TERM|LANG|TMPDIR|.*_PROXY|(CLAUDE|ANTHROPIC).*"
)
_OF_THE_DESKTOP = r"DISPLAY|WAYLAND_DISPLAY|SSH_AUTH_SOCK|DOCKER_HOST|TMUX.*|XDG_.*|DBUS_.*"


class Kind(StrEnum):
    TOKEN = "token"
    FILES = "files"


class Extra(NamedTuple):
    """Something that a part uses, and that needs a yes of its own."""

    kind: Kind
    name: str
    """A variable, a header, a path or the entry that holds it. Never a value."""
    host: HostRule | None = None
    """For a token that is injected, the one host that gets it."""

    def key(self, part: Part) -> str:
        return f"{part.key}/{self.kind}:{self.name}" + (f"@{self.host}" if self.host else "")

    def __str__(self) -> str:
        if self.kind is Kind.FILES:
            return f"the files {self.name}"
        return f"the token in {self.name}" + (f" (unseen, for {self.host})" if self.host else "")


class Needs:
    def __init__(
        self,
        part: Part,
        around: Surroundings,
        environ: Mapping[str, str],
        agrees: Callable[[Extra], bool],
    ) -> None:
        """`environ` has the host's variables that the box does not get in another way."""
        self._part, self._around, self._environ, self._agrees = part, around, environ, agrees
        self.files = Files(
            around,
            lambda name: self._ask(Extra(Kind.TOKEN, name)),
            lambda name: self._ask(Extra(Kind.FILES, name)),
        )
        self.extras: dict[Extra, bool] = {}
        """Each one that was met, and whether the box gets it."""
        self.env: dict[str, str] = {}
        self.credentials: list[Credential] = []
        self.placeholders: dict[str, str] = {}
        """The variables whose values are among the credentials."""
        self.hosts: dict[HostRule, None] = {}
        self.groups: dict[str, None] = {}
        self.programs: dict[str, None] = {}
        self.settings: Document = {}
        self.dropped: list[str] = []
        """The entries that cannot run without an extra that the box does not get."""
        for entry in part.entries:
            self._entry, self._can_run = entry.name, True
            if part.plugin:
                for document in plugin_entries(part.plugin):
                    if self._cleaned(document) != document:  # Its files cannot be changed.
                        self._can_run = False
                for folder in part.plugin.folders if self._can_run else ():
                    self._can_run &= self.files.take(str(folder), is_package=True)
            cleaned = self._cleaned(entry.settings)
            if self._can_run and isinstance(cleaned, Mapping):
                self.settings = merged(self.settings, cleaned)
            else:
                self.dropped.append(entry.name)

    def _ask(self, extra: Extra) -> bool:
        return self.extras.setdefault(extra, self._agrees(extra))

    def _cleaned(self, value: object) -> object:
        if isinstance(value, Mapping):
            self._see(value)
            return {
                key: self._variables(inner, self._remote(value) if key == "headers" else None)
                if key in ("env", "headers") and isinstance(inner, Mapping)
                else self._cleaned(inner)
                for key, inner in value.items()
            }
        if isinstance(value, list):
            return [self._cleaned(each) for each in value]
        if isinstance(value, str):
            self._check(value)
        return value

    def _check(self, text: str) -> None:
        if tokens.in_command(text):
            self._can_run &= self._ask(Extra(Kind.TOKEN, self._entry))

    def _see(self, record: Mapping[str, object]) -> None:
        """Note what a hook, a server or a setting runs or connects to."""
        for key, value in record.items():
            if isinstance(value, str) and tokens.in_code(f'{key}="{value}"'):
                self._can_run &= self._ask(Extra(Kind.TOKEN, self._entry))
        if isinstance(url := record.get("url"), str):
            self._pass_on(url)
            self._reaches(self._expanded(url))
        arguments = [str(each) for each in items(record.get("args"))]
        for command in filter(None, map(record.get, _COMMANDS)):
            line = " ".join((str(command), *arguments))
            self._check(line)
            self._pass_on(line)
            words = [*_words(self._expanded(str(command))), *map(self._expanded, arguments)]
            program = os.path.basename(words[0]) if words else ""
            if program in _INSTALLERS:
                self.groups[_INSTALLERS[program]] = None
            if words and re.fullmatch(r"[\w.-]+", words[0]):
                self.programs[program] = None
            for path in dict.fromkeys(self._paths((self._expanded(str(command)), *words))):
                self._can_run = self._can_run and self.files.take(path)
            for url in re.findall(r"https?://[^\s\"'`<>]+", self._expanded(line)):
                self._reaches(url)

    def _remote(self, record: Mapping[str, object]) -> HostRule | None:
        """Return the host that gets a record's headers, if the way there is through the gateway."""
        host = _host_of(self._expanded(str(record.get("url", ""))))
        return host if host and host.host not in LOOPBACK_NAMES else None

    def _variables(self, variables: Mapping[str, object], host: HostRule | None) -> Document:
        """Filter an `env` or `headers` map. Its tokens are injected if it is sent to a `host`."""
        kept: dict[str, object] = {}
        for name, value in variables.items():
            text = str(value)
            has_token = tokens.in_variable(name, text)
            # A plugin's files cannot be changed, and a reference is only expanded in the box.
            if has_token and host and not (self._part.plugin or re.search(tokens.VARIABLE, text)):
                if self._ask(Extra(Kind.TOKEN, name, host)):
                    kept[name] = self._injected_header(name, text, host)
            elif not has_token or self._ask(Extra(Kind.TOKEN, name)):
                kept[name] = value
                self._pass_on(text, host)
                for path in self._paths((self._expanded(text),)):
                    self.files.take(path)
        return kept

    def _injected_header(self, header: str, text: str, host: HostRule) -> str:
        """The scheme stays in the box, so that an echo of the bare token is blanked too."""
        token = re.sub(tokens.SCHEME, "", text)
        name = plain(f"{header} of {self._part.title}")
        if any(each.name == name for each in self.credentials):
            name += f" ({len(self.credentials) + 1})"
        return text.removesuffix(token) + self._inject(name, token, host)

    def _inject(self, name: str, token: str, host: HostRule) -> str:
        self.credentials.append(Credential(name, (host,), lambda: token))
        return placeholder(name)

    def _pass_on(self, text: str, host: HostRule | None = None) -> None:
        """Give the box the host's variables that a text refers to, or for `host` placeholders."""
        for name in ("".join(found) for found in re.findall(tokens.VARIABLE, text)):
            value = self._environ.get(name)
            if value is None or re.fullmatch(f"{_SET_IN_A_BOX}|{_OF_THE_DESKTOP}", name):
                continue
            has_token = tokens.in_variable(name, value)
            if has_token and not self._ask(Extra(Kind.TOKEN, f"${name}", host)):
                continue
            if has_token and host:
                self.placeholders[name] = self._inject(name, value, host)
            else:
                self.env[name] = value

    def _expanded(self, text: str) -> str:
        around = self._around
        known = {**self.env, "HOME": str(around.home), "CLAUDE_CONFIG_DIR": str(around.config)}
        text = re.sub(r"\$\{(\w+):?-([^}]*)\}", lambda m: known.get(m[1], m[2]), text)
        return re.sub(tokens.VARIABLE, lambda m: known.get(m[1] or m[2], m[0]), text)

    def _paths(self, words: tuple[str, ...]) -> Iterator[str]:
        for word in words:
            if " " in word and not os.path.lexists(word) and word not in (inner := _words(word)):
                yield from self._paths(tuple(inner))  # As in `sh -c '...'`.
                continue
            path = re.sub(r"^~(?=/)", lambda _: str(self._around.home), word.rpartition("=")[2])
            if os.path.isabs(path) and os.path.exists(path):
                yield path

    def _reaches(self, url: str) -> None:
        if host := _host_of(url):
            self.hosts[host] = None


def _host_of(url: str) -> HostRule | None:
    try:
        split = urlsplit(url)
        port = split.port or (443 if split.scheme in ("https", "wss") else 80)
        return HostRule(canonical_host(split.hostname or ""), port)
    except ValueError:
        return None


def _words(command: str) -> list[str]:
    """Split a line of shell, well enough to find the paths in it."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:
        return command.split()
