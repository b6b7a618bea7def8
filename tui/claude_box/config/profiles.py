"""Finds, loads and saves profiles: the user's own, the built-in ones, and files."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from claude_box.config import values
from claude_box.errors import UsageError
from claude_box.folders import Folders, private_folder, shipped, write_atomically
from claude_box.policy.profile import Profile
from claude_box.policy.request import Request
from claude_box.text import tilde

if TYPE_CHECKING:
    from claude_box.config.schema import Layer

DEFAULT = "default"
MAX_EXTENDS = 16

_SUFFIXES = (".yaml", ".yml")


class Listed(NamedTuple):
    name: str
    description: str
    builtin: bool


def names_a_file(reference: str) -> bool:
    return "/" in reference or reference.endswith(_SUFFIXES)


@dataclass(frozen=True, eq=False, repr=False)
class Profiles:
    """Every method raises UsageError for a profile that is missing or not valid."""

    folders: Folders

    def names(self) -> tuple[str, ...]:
        """The built-in ones first."""
        return tuple(
            dict.fromkeys(_names_in(shipped("profiles")) + _names_in(self.folders.profiles))
        )

    def list(self) -> list[Listed]:
        """A profile that does not load is listed too, with the error as its description."""
        listed = []
        for name in self.names():
            try:
                description = self.load(name).description or ""
            except UsageError as error:
                description = f"error: {error.lines[0]}"
            listed.append(Listed(name, description, self._own(name) is None))
        return listed

    def load(self, reference: str) -> Profile:
        """The profile with all that it extends."""
        return _merged(self._chain(self._find(reference)))

    def for_launch(self, reference: str) -> tuple[Profile, tuple[Path, ...]]:
        """The profile, and the files that it came from."""
        if reference == DEFAULT and self._own(DEFAULT) is None:
            return Profile(), ()  # It sets nothing, so most launches need not import YAML.
        chain = self._chain(self._find(reference))
        return _merged(chain), tuple(chain)

    def save(self, name: str, request: Request) -> Path:
        """Make the user's profile `name` the request's profile with its overrides.

        So it is added to if the request started from it, and is otherwise replaced.
        """
        _check_name(name)
        base = name if request.profile == DEFAULT and _builtin(name) else request.profile
        if (own := self._own(name)) and self._find(base) == own:
            return self._amend(own, request.overrides)
        return self._create(name, request.overrides, base)

    def add(self, name: str, addition: Profile, extends: str | None = None) -> Path:
        """Lay `addition` over the user's profile `name`, which is made if need be.

        With `extends`, it extends that profile from now on.
        """
        _check_name(name)
        if own := self._own(name):
            is_change = extends is not None and self._find(extends) != own
            return self._amend(own, addition, extends if is_change else None)
        return self._create(name, addition, extends or (name if _builtin(name) else DEFAULT))

    def add_allow(self, reference: str, rule: str) -> Path:
        """Allow a host from now on: in that file, or in the user's profile of that name."""
        try:
            addition = Profile(allow=(values.HOST_RULE.read(rule),))
        except ValueError as error:
            raise UsageError(str(error)) from None
        if names_a_file(reference) or self._own(reference):
            return self._amend(self._find(reference), addition)
        return self.add(reference, addition, reference)

    def _own(self, name: str) -> Path | None:
        for file in (self.folders.profiles / f"{name}{suffix}" for suffix in _SUFFIXES):
            try:
                file.lstat()
            except PermissionError as error:  # It may be there, and stricter than a built-in one.
                raise UsageError(f"cannot read {tilde(file.parent)}: {error.strerror}") from None
            except (OSError, ValueError):
                continue
            return file
        return None

    def _find(self, reference: str, extending: Path | None = None) -> Path:
        if names_a_file(reference):
            try:
                return values.absolute(reference, extending.parent if extending else None)
            except ValueError as error:
                raise UsageError(f"{reference}: {error}") from None
        if extending and reference not in self.names():
            reference = reference.lower()  # Like any other value in a file.
        own, builtin = self._own(reference), _builtin(reference)
        # A built-in profile means the same everywhere, and a user's may extend its namesake.
        if builtin and extending and (extending == own or extending.parent == builtin.parent):
            return builtin
        if found := own or builtin:
            return found
        hint = values.suggestion(reference, self.names())
        raise UsageError(f"there is no profile named {reference}; {hint}")

    def _chain(self, file: Path, unsaved: "Layer | None" = None) -> dict[Path, "Layer"]:
        """The file and those that it extends, nearest first."""
        from claude_box.config.schema import read_layer

        layer = unsaved or read_layer(_text_of(file), file)
        chain = {file: layer}
        while layer.extends and (at := layer.extends_at):
            try:
                file = self._find(layer.extends, file)
            except UsageError as error:
                raise at.error(str(error)) from None
            if os.path.realpath(file) in map(os.path.realpath, chain):
                raise at.error("a cycle: " + " -> ".join(each.stem for each in (*chain, file)))
            if not os.path.exists(file):
                raise at.error(f"{tilde(file)} does not exist")
            if len(chain) == MAX_EXTENDS:
                raise at.error(f"more than {MAX_EXTENDS} profiles extend one another")
            layer = chain[file] = read_layer(_text_of(file), file)
        return chain

    def _create(self, name: str, profile: Profile, extends: str) -> Path:
        from claude_box.config.schema import Layer, write_layer

        file = self._own(name) or self.folders.profiles / f"{name}.yaml"
        return self._write(file, write_layer(Layer(_savable(profile), self._portable(extends))))

    def _amend(self, file: Path, addition: Profile, extends: str | None = None) -> Path:
        from claude_box.config.amend import amended
        from claude_box.config.schema import Layer, read_layer

        text = _text_of(file)
        layer = read_layer(text, file)
        profile = _added(layer.profile, _savable(addition))
        wanted = Layer(profile, self._portable(extends) if extends else layer.extends)
        return file if wanted == layer else self._write(file, amended(text, file, wanted))

    def _portable(self, reference: str) -> str:
        """A file's path starts at the current directory in a flag, and not in a profile."""
        file = self._find(reference)
        return str(file) if names_a_file(reference) else reference

    def _write(self, file: Path, text: str) -> Path:
        from claude_box.config.document import decode
        from claude_box.config.schema import read_layer

        content = text.encode()
        self._chain(file, read_layer(decode(content, file), file))  # Only what loads is saved.
        try:
            private_folder(file.parent)
            write_atomically(Path(os.path.realpath(file)), content)  # A dotfiles link stays one.
        except OSError as error:
            raise UsageError(f"cannot save {tilde(file)}: {error.strerror}") from None
        return file


def _merged(chain: dict[Path, "Layer"]) -> Profile:
    profile = Profile()
    for layer in reversed(chain.values()):
        profile = replace(profile, description=None).merged(layer.profile)
    return profile


def _added(profile: Profile, addition: Profile) -> Profile:
    """Merged so that adding the same again changes nothing."""
    if profile.claude_args[-len(addition.claude_args) :] == addition.claude_args:
        addition = replace(addition, claude_args=())
    merged = profile.merged(addition)
    lists = ("paths", "allow", "deny", "host_ports", "publish", "toolchains", "plugins")
    changes: dict[str, Any] = {name: tuple(dict.fromkeys(getattr(merged, name))) for name in lists}
    return replace(merged, mounts=tuple({m.path: m for m in merged.mounts}.values()), **changes)


def _savable(profile: Profile) -> Profile:
    """An argument can be any bytes, and YAML cannot."""
    from claude_box.config.schema import Layer, as_document

    for key, value in as_document(Layer(profile)).items():
        if not _is_text(value):
            raise UsageError(f"cannot save {key}: a profile holds only UTF-8 text")
    return profile


def _is_text(value: object) -> bool:
    import json

    return not re.search("[\ud800-\udfff]", json.dumps(value, ensure_ascii=False))


def _check_name(name: str) -> None:
    try:
        values.PROFILE_NAME.read(name)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _builtin(name: str) -> Path | None:
    file = shipped("profiles") / f"{name}.yaml"
    return file if os.path.isfile(file) else None


def _names_in(folder: Path) -> list[str]:
    return sorted(file.stem for suffix in _SUFFIXES for file in folder.glob(f"[!.]*{suffix}"))


def _text_of(file: Path) -> str:
    from claude_box.config.document import MAX_BYTES, decode

    try:
        # Opening a FIFO must not wait for a writer, but `--profile <(...)` is read to its end.
        with open(file, "rb", opener=lambda path, mode: os.open(path, mode | os.O_NONBLOCK)) as f:
            os.set_blocking(f.fileno(), True)
            return decode(f.read(MAX_BYTES + 1), file)
    except OSError as error:
        raise UsageError(f"cannot read the profile {tilde(file)}: {error.strerror}") from None


def listed_hosts(group: str) -> tuple[str, ...]:
    """The rules of a group that is a list in `profiles/groups`."""
    from claude_box.config.document import parse

    file = shipped("profiles") / "groups" / f"{group}.yaml"
    root = parse(_text_of(file), file)
    return tuple(item.read(values.WORD) for item in (root.items() if root else ()))
