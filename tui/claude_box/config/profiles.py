"""Loads and saves profiles: the user's own, the built-in ones, and files."""

import json
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from claude_box.config import values
from claude_box.config.amend import amended
from claude_box.config.document import MAX_BYTES, decode, parse
from claude_box.config.items import without
from claude_box.config.lookup import DEFAULT, ProfileLookup, builtin_file, names_a_file
from claude_box.config.schema import Layer, as_document, read_layer, write_layer
from claude_box.config.settings import SETTINGS, Shape
from claude_box.errors import UsageError
from claude_box.folders import private_folder, shipped, write_atomically
from claude_box.policy.profile import Profile
from claude_box.policy.request import Request
from claude_box.text import tilde

MAX_EXTENDS = 16


class Listed(NamedTuple):
    name: str
    description: str
    builtin: bool


class Profiles(ProfileLookup):
    """Every method raises UsageError for a profile that is missing or not valid."""

    def list(self) -> list[Listed]:
        """Lists every profile. One that does not load has its error as its description."""
        listed = []
        for name in self.names():
            try:
                description = self.load(name).description or ""
            except UsageError as error:
                description = f"error: {error.lines[0]}"
            listed.append(Listed(name, description, self.own(name) is None))
        return listed

    def load(self, reference: str) -> Profile:
        """Loads a profile, merged with all that it extends."""
        return merged(self.chain(self.find(reference)))

    def for_launch(self, reference: str) -> tuple[Profile, tuple[Path, ...]]:
        """Loads a profile as `load` does, and also returns the files that it came from."""
        if self.sets_nothing(reference):
            return Profile(), ()
        chain = self.chain(self.find(reference))
        return merged(chain), tuple(chain)

    def save(self, name: str, request: Request) -> Path:
        """Saves a request's profile and overrides as the user's profile `name`.

        If the request started from that profile, the file is added to. Otherwise it is replaced.
        """
        check_name(name)
        base = name if request.profile == DEFAULT and builtin_file(name) else request.profile
        if (own := self.own(name)) and self.find(base) == own:
            return self.amend(own, request.overrides)
        return self._create(name, request.overrides, base)

    def add(self, name: str, addition: Profile, extends: str | None = None) -> Path:
        """Lay `addition` over the user's profile `name`, which is made if need be.

        With `extends`, it extends that profile from now on.
        """
        check_name(name)
        if own := self.own(name):
            is_change = extends is not None and self.find(extends) != own
            return self.amend(own, addition, extends if is_change else None)
        return self._create(name, addition, extends or (name if builtin_file(name) else DEFAULT))

    def change(self, name: str, edit: Callable[[Profile], Profile]) -> Path:
        """Replaces the settings in the user's profile `name` with what `edit` makes of them."""
        file = self.own(name) or self.add(name, Profile())
        return self.rewrite(file, lambda layer: Layer(edit(layer.profile), layer.extends))

    def add_allow(self, reference: str, rule: str) -> Path:
        """Allow a host from now on: in that file, or in the user's profile of that name."""
        addition = allowing(rule)
        if names_a_file(reference) or self.own(reference):
            self.load(reference)  # A file that is gone is not made anew.
            return self.amend(self.find(reference), addition)
        return self.add(reference, addition, reference)

    def chain(
        self,
        file: Path,
        unsaved: Layer | None = None,
        text_of: Callable[[Path], str] | None = None,
    ) -> dict[Path, Layer]:
        """Reads a file and those that it extends, nearest first."""
        text_of = text_of or _text_of
        layer = unsaved or read_layer(text_of(file), file)
        chain = {file: layer}
        while layer.extends and (at := layer.extends_at):
            try:
                file = self.find(layer.extends, file)
            except UsageError as error:
                raise at.error(str(error)) from None
            if os.path.realpath(file) in map(os.path.realpath, chain):
                raise at.error("a cycle: " + " -> ".join(each.stem for each in (*chain, file)))
            if not os.path.exists(file):
                raise at.error(f"{tilde(file)} does not exist")
            if len(chain) == MAX_EXTENDS:
                raise at.error(f"more than {MAX_EXTENDS} profiles extend one another")
            layer = chain[file] = read_layer(text_of(file), file)
        return chain

    def _create(self, name: str, profile: Profile, extends: str) -> Path:
        file = self.own(name) or self.folders.profiles / f"{name}.yaml"
        return self.write(file, write_layer(Layer(_savable(profile), self._portable(extends))))

    def amend(
        self, file: Path, addition: Profile, extends: str | None = None, less: Iterable[str] = ()
    ) -> Path:
        """Lays `addition` over a file's settings, less those items. It is made if need be."""
        base = self._portable(extends) if extends else None
        return self.rewrite(
            file, lambda it: Layer(added(without(it.profile, less), addition), base or it.extends)
        )

    def rewrite(self, file: Path, edit: Callable[[Layer], Layer]) -> Path:
        """Changes what a file says, and keeps its comments."""
        text = _text_of(file) if os.path.lexists(file) else ""
        layer = read_layer(text, file)
        wanted = edit(layer)
        return file if wanted == layer else self.write(file, amended(text, file, wanted))

    def _portable(self, reference: str) -> str:
        """Makes a file's path absolute, since in a profile it would start at another folder."""
        file = self.find(reference)
        return str(file) if names_a_file(reference) else reference

    def text_of(self, file: Path) -> str:
        return _text_of(file)

    def write(self, file: Path, text: str) -> Path:
        content = text.encode()
        self.chain(file, read_layer(decode(content, file), file))  # Only what loads is saved.
        try:
            private_folder(file.parent)
            write_atomically(Path(os.path.realpath(file)), content)  # A dotfiles link stays one.
        except OSError as error:
            raise UsageError(f"cannot save {tilde(file)}: {error.strerror}") from None
        return file


def merged(chain: dict[Path, Layer]) -> Profile:
    profile = Profile()
    for layer in reversed(chain.values()):
        profile = replace(profile, description=None).merged(layer.profile)
    return profile


def added(profile: Profile, addition: Profile) -> Profile:
    """Merges without duplicates, so that adding the same again changes nothing."""
    if profile.claude_args[-len(addition.claude_args) :] == addition.claude_args:
        addition = replace(addition, claude_args=())
    both = profile.merged(_savable(addition))
    lists = {each.field for each in SETTINGS if each.shape in (Shape.LIST, Shape.PATHS)}
    lists.remove("claude_args")  # An argument may be meant twice.
    changes: dict[str, Any] = {name: tuple(dict.fromkeys(getattr(both, name))) for name in lists}
    return replace(both, mounts=tuple({m.path: m for m in both.mounts}.values()), **changes)


def allowing(rule: str) -> Profile:
    """Returns the settings that allow one host."""
    try:
        return Profile(allow=(values.HOST_RULE.read(rule),))
    except ValueError as error:
        raise UsageError(str(error)) from None


def _savable(profile: Profile) -> Profile:
    """Refuses a value that is not UTF-8, which an argument can hold and YAML cannot."""
    for key, value in as_document(Layer(profile)).items():
        if not _is_text(value):
            raise UsageError(f"cannot save {key}: a profile holds only UTF-8 text")
    return profile


def _is_text(value: object) -> bool:
    return not re.search("[\ud800-\udfff]", json.dumps(value, ensure_ascii=False))


def check_name(name: str) -> None:
    try:
        values.PROFILE_NAME.read(name)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _text_of(file: Path) -> str:
    try:
        # Opening a FIFO must not wait for a writer, but `--profile <(...)` is read to its end.
        with open(file, "rb", opener=lambda path, mode: os.open(path, mode | os.O_NONBLOCK)) as f:
            os.set_blocking(f.fileno(), True)
            return decode(f.read(MAX_BYTES + 1), file)
    except OSError as error:
        raise UsageError(f"cannot read the profile {tilde(file)}: {error.strerror}") from None


def listed_hosts(group: str) -> tuple[str, ...]:
    """Reads the rules of a group that is a list in `profiles/groups`."""
    file = shipped("profiles") / "groups" / f"{group}.yaml"
    root = parse(_text_of(file), file)
    return tuple(item.read(values.WORD) for item in (root.items() if root else ()))
