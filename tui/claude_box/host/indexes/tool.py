"""Asks one of the user's package tools about its indexes, outside any workspace, and caches it."""

import contextlib
import hashlib
import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from claude_box.folders import Folders, private_folder, write_atomically
from claude_box.host.links import is_clear_of
from claude_box.host.programs import find_program
from claude_box.text import tilde

CACHE_SECONDS = 24 * 3600
ANSWER_SECONDS = 20

# What version managers' shims need. Nothing here makes a tool load code, as PYTHONPATH would.
_BASICS = re.compile(
    r"HOME|XDG_(CONFIG|DATA)_(HOME|DIRS)|(PYENV|NODENV)_(ROOT|VERSION)|(ASDF|MISE)_DATA_DIR"
    r"|VOLTA_HOME|RUSTUP_(HOME|TOOLCHAIN)|COREPACK_HOME"
)


@dataclass(frozen=True)
class Setup:
    """The indexes that a tool is configured to use."""

    urls: list[str] = field(default_factory=list)
    """All that it downloads from, configured or default."""
    configured: list[str] = field(default_factory=list)
    """Those of them that the user chose."""
    config: str = field(default="", repr=False)
    """A configuration file that chooses the same, and says nothing else."""
    env: dict[str, str] = field(default_factory=dict, repr=False)
    has_login: bool = False
    more_files: dict[str, str] = field(default_factory=dict, repr=False)
    """Further configuration files, by their paths below the home."""
    notes: list[str] = field(default_factory=list)
    """What a launch that allows the tool's group says."""


class NoAnswer(Exception):
    """A tool did not report its indexes. The message is a warning for the user."""


@dataclass(frozen=True)
class TrustedHost:
    """The user's machine, without all that a box could have written."""

    environ: Mapping[str, str] = field(repr=False)
    untrusted: tuple[Path, ...]

    @classmethod
    def without(cls, mounts: Iterable[Path], environ: Mapping[str, str]) -> "TrustedHost":
        # Another project's activated virtualenv is as open to an agent as this workspace's.
        entries = [Path(entry) for entry in os.get_exec_path(environ) if os.path.isabs(entry)]
        projects = [
            entry
            for entry in entries
            if entry.parent.name == "node_modules" or os.path.exists(entry.parent / "pyvenv.cfg")
        ]
        return cls(environ, (*mounts, *projects))

    @property
    def home(self) -> Path:
        return Path(self.environ.get("HOME") or Path.home())

    @property
    def config_home(self) -> Path:
        return Path(self.environ.get("XDG_CONFIG_HOME") or self.home / ".config")

    @property
    def config_dirs(self) -> list[Path]:
        return list(map(Path, (self.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")))

    def trusts(self, path: str | Path) -> bool:
        return is_clear_of(path, self.untrusted)

    def program(self, name: str) -> Path | None:
        return find_program(name, self.untrusted)

    def variables(self, names: str) -> dict[str, str]:
        return {name: value for name, value in self.environ.items() if re.fullmatch(names, name)}

    def output(self, command: list[str], env: Mapping[str, str]) -> str:
        """Raises OSError or ValueError. A tool's stderr may hold a login, so it is dropped."""
        done = self._run(command, env)
        if done.returncode:
            raise OSError
        return done.stdout.decode()

    def complaint(self, command: list[str], env: Mapping[str, str]) -> str:
        """The stderr of a command that is meant to fail, and is given no login. Raises OSError."""
        return self._run(command, env).stderr.decode(errors="replace")

    def _run(
        self, command: list[str], env: Mapping[str, str]
    ) -> subprocess.CompletedProcess[bytes]:
        path = os.pathsep.join(filter(self.trusts, os.get_exec_path(self.environ)))
        try:
            return subprocess.run(
                command,
                env={**self.variables(_BASICS.pattern), **env, "PATH": path, "LC_ALL": "C.UTF-8"},
                cwd="/",
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=ANSWER_SECONDS,
            )
        except subprocess.SubprocessError as error:
            raise OSError from error


@dataclass(frozen=True)
class Tool:
    name: str
    program: str
    variables: str
    """A pattern for the environment variables that choose its indexes or its files."""
    files: Callable[[TrustedHost], list[Path]]
    """Where its configuration may be."""
    config_in_box: str
    """Below the home."""
    ask: Callable[[TrustedHost, bool], Setup]
    """The flag asks for logins too. Raises OSError or ValueError."""

    def is_configured(self, host: TrustedHost) -> bool:
        return bool(host.variables(self.variables)) or any(map(os.path.exists, self.files(host)))

    def setup(self, host: TrustedHost, folders: Folders, *, logins: bool = False) -> Setup:
        """Raises NoAnswer. An answer with logins is never cached."""
        files = [file for file in self.files(host) if os.path.exists(file)]
        for file in files:
            if not host.trusts(file):
                raise NoAnswer(
                    f"{self.name}'s configuration {tilde(file)} is in a mount, where a box can "
                    "change it, so it is not used; allow your index with --allow HOST"
                )
        program = host.program(self.program)
        state = (host.variables(self.variables), [_stamp(p) for p in (program, *files) if p])
        key = hashlib.sha256(ascii(state).encode()).hexdigest()
        cache = folders.cache / "indexes" / f"{self.name}.json"
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
            kept = json.loads(cache.read_bytes())
            if (
                kept["key"] == key
                and 0 <= time.time() - kept["time"] < CACHE_SECONDS
                and not logins
            ):
                return Setup(**kept["setup"])
        try:
            setup = self.ask(host, logins)
        except (OSError, ValueError):
            raise NoAnswer(
                f"{self.name} did not say which index it uses; check its configuration, "
                "or allow your index with --allow HOST"
            ) from None
        setup = replace(
            setup,
            urls=list(map(without_logins, setup.urls)),
            configured=list(map(without_logins, setup.configured)),
        )
        if not logins:
            content = json.dumps({"key": key, "time": time.time(), "setup": asdict(setup)})
            with contextlib.suppress(OSError):  # Without a cache, the next launch asks again.
                write_atomically(private_folder(cache.parent) / cache.name, content.encode())
        return setup


def without_logins(text: str) -> str:
    """Every URL in the text without its user, password and query, which is where tokens go."""
    return re.sub(r"(?<=://)(?:[^/\s]*@)?([^?\s]*)(?:\?\S*)?", r"\1", text)


def is_web(url: object) -> bool:
    return isinstance(url, str) and url.lower().startswith(("http://", "https://"))


def _stamp(path: Path) -> tuple[str, int, int, int]:
    status = os.stat(path)
    return str(path), status.st_ino, status.st_size, status.st_mtime_ns
