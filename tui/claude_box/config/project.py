"""Reads, trusts and saves one workspace's settings.

`.claude-box.yaml` lies where a box and a `git pull` can write, so it applies only while it is what
the user trusted: the same bytes, in it and in all that it extends, with every path leading to the
same place. The bytes that are compared are the bytes that are parsed.
"""

import contextlib
import hashlib
import json
import os
import stat
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from claude_box.config.amend import amended
from claude_box.config.document import MAX_BYTES, decode
from claude_box.config.host_paths import paths_in, portable, with_paths
from claude_box.config.items import without
from claude_box.config.lookup import DEFAULT, names_a_file
from claude_box.config.profiles import Profiles, added, allowing, merged
from claude_box.config.project_files import PROJECT_FILE, ProjectFiles, Standing
from claude_box.config.schema import Layer, read_layer
from claude_box.config.settings import host_commands
from claude_box.errors import UsageError
from claude_box.folders import Folders, private_folder, write_atomically
from claude_box.policy.profile import Profile
from claude_box.text import tilde

TRUST_VERSION = 1

Words = tuple[str, ...]
"""Items to take out, as `--without` spells them."""


class Shared(NamedTuple):
    """`.claude-box.yaml` as it was read at one moment, trusted or not."""

    profile: Profile
    """With all that it extends."""
    contents: dict[Path, bytes]
    """Of each file, its own first."""
    digest: str
    dotenvs: dict[str, str]
    """Where each file that `inject` reads really is, by its name in the settings."""


class Project(ProjectFiles):
    def __init__(self, folders: Folders, workspace: Path) -> None:
        super().__init__(folders, workspace)
        self._profiles = Profiles(folders)

    def trusted(self) -> tuple[Standing, Profile]:
        """Returns the standing of `.claude-box.yaml`, and its settings if they apply."""
        record = self._trust_record()
        if not os.path.lexists(self.shared_file):
            return Standing.REMOVED if record else Standing.ABSENT, Profile()
        if not record:
            return Standing.UNTRUSTED, Profile()
        with contextlib.suppress(UsageError):
            content = self._shared_content()
            # A launch does not even parse a file that the user has not seen.
            if _digest(content) == record.get("file"):
                shared = self._read(content)
                if shared.digest == record.get("whole"):
                    return Standing.TRUSTED, shared.profile
        return Standing.CHANGED, Profile()

    def read_shared(self) -> Shared:
        """Reads `.claude-box.yaml` for review. Raises UsageError if it cannot be trusted."""
        return self._read(self._shared_content())

    def trust(self, shared: Shared) -> None:
        """Trusts what was read and shown, which need not be what is on disk by now."""
        record = {
            "version": TRUST_VERSION,
            "workspace": str(self.workspace),
            "file": _digest(shared.contents[self.shared_file]),
            "whole": shared.digest,
        }
        private_folder(self.trust_file.parent)
        write_atomically(self.trust_file, json.dumps(record).encode())

    def revoke(self) -> None:
        self.trust_file.unlink(missing_ok=True)

    def share(self, addition: Profile, extends: str | None = None, less: Words = ()) -> Path:
        """Adds to `.claude-box.yaml`, and trusts the result. `less` is taken out of it first.

        A file that is not trusted is refused, since saving would trust the rest of it unseen.
        """
        content, file = b"", self.shared_file
        if os.path.lexists(file):
            before = self.read_shared()
            if before.digest != self._trust_record().get("whole"):
                raise UsageError(
                    f"{tilde(file)} holds settings that you have not trusted",
                    "Review them first, with claude-box trust.",
                )
            content = before.contents[file]
        text = decode(content, file)
        layer = read_layer(text, file)
        addition = with_paths(replace(addition, workspace=None), self._as_read_back)
        profile = added(without(layer.profile, less), addition)
        wanted = Layer(profile, self._reference(extends) or layer.extends)
        spelled = partial(with_paths, change=partial(portable, workspace=self.workspace))
        shared = self._read(amended(text, file, wanted, spelled).encode())
        try:
            mode = stat.S_IMODE(file.lstat().st_mode) if content else 0o644
            write_atomically(file, shared.contents[file], mode=mode)
        except OSError as error:
            raise UsageError(f"cannot save {tilde(file)}: {error.strerror}") from None
        self.trust(shared)
        return file

    def saved(self) -> tuple[Profile, tuple[Path, ...]]:
        """Returns what the user has saved for this folder, and the files that it came from."""
        if not os.path.lexists(self.saved_file):
            return Profile(), ()
        chain = self._above_default(self._profiles.chain(self.saved_file))
        return replace(merged(chain), workspace=None), tuple(chain)

    def save(self, addition: Profile, extends: str | None = None, less: Words = ()) -> Path:
        """Adds to the user's own settings for this folder. The file says which folder that is."""
        addition = replace(addition, workspace=self.workspace)
        return self._profiles.amend(self.saved_file, addition, extends, less)

    def own_settings(self, *, private: bool) -> Profile:
        """Returns what one of the two files says itself, leaving out what it extends."""
        file = self.saved_file if private else self.shared_file
        if not os.path.lexists(file):
            return Profile()
        return read_layer(decode(_regular_content(file), file), file).profile

    def add_allow(self, rule: str) -> Path:
        return self.save(allowing(rule))

    def _read(self, content: bytes) -> Shared:
        contents = {self.shared_file: content}

        def text_of(file: Path) -> str:
            if file not in contents:
                contents[file] = _regular_content(file)
            return decode(contents[file], file)

        chain = self._above_default(self._profiles.chain(self.shared_file, text_of=text_of))
        for file, layer in chain.items():
            _check_shareable(file, layer.profile)
        profile = merged(chain)
        contents = {file: contents[file] for file in chain}
        dotenvs = {
            each.file: os.path.realpath(self.workspace / os.path.expanduser(each.file))
            for each in profile.inject
            if each.file
        }
        facts = [
            dotenvs,
            [(str(file), _digest(each)) for file, each in contents.items()],
            sorted({(str(path), os.path.realpath(path)) for path in paths_in(profile)}),
            profile.ca_file and _digest(_regular_content(profile.ca_file, limit=16 << 20)),
        ]
        return Shared(profile, contents, _digest(json.dumps(facts).encode()), dotenvs)

    def _above_default(self, chain: dict[Path, Layer]) -> dict[Path, Layer]:
        """Cuts a chain where it reaches the user's `default`, which is the layer below anyway."""
        files, default = list(chain), self._profiles.find(DEFAULT)
        end = files.index(default) if default in files else len(files)
        return {file: chain[file] for file in files[:end]}

    def _shared_content(self) -> bytes:
        if os.path.islink(self.shared_file):
            raise UsageError(
                f"{tilde(self.shared_file)} is a symlink",
                "Make it a file. It can name another file with extends.",
            )
        return _regular_content(self.shared_file)

    def _trust_record(self) -> dict[str, object]:
        """Returns an empty record in place of a missing, damaged or newer one."""
        try:
            record = json.loads(self.trust_file.read_bytes())
        except (OSError, ValueError):
            return {}
        return record if isinstance(record, dict) and record.get("version") == TRUST_VERSION else {}

    def _as_read_back(self, path: Path) -> Path:
        """A path that is written with `..` is read with its symlinks resolved."""
        is_beside = ".." in portable(path, self.workspace).parts
        return Path(os.path.realpath(path)) if is_beside else path

    def _reference(self, extends: str | None) -> str | None:
        if extends is None or not names_a_file(extends):
            return extends
        path = portable(self._profiles.find(extends), self.workspace)
        return os.path.join(".", path)


def _check_shareable(file: Path, profile: Profile) -> None:
    for problem in _unshareable(profile):
        raise UsageError(f"{tilde(file)}: {problem}")


def _unshareable(profile: Profile) -> Iterator[str]:
    for key in host_commands(profile):
        yield f"{key} runs a program on the host, so {PROJECT_FILE} cannot set it or extend it"
    if profile.workspace:
        yield f"workspace.path cannot be set, since the workspace is where {PROJECT_FILE} lies"


def _regular_content(file: Path, limit: int = MAX_BYTES) -> bytes:
    """Reads one byte more than `limit` at most. A device or a FIFO is not opened."""
    try:
        if stat.S_ISREG(os.stat(file).st_mode):
            with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb") as opened:
                return opened.read(limit + 1) or b""
    except OSError as error:
        raise UsageError(f"cannot read {tilde(file)}: {error.strerror}") from None
    raise UsageError(f"{tilde(file)} is not a regular file")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
