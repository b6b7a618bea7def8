"""Lists what a profile brings, one item at a time, and takes items out again.

An item is spelled as `--without` takes it: a setting's key, and for one entry of a list or a map,
`=` and that entry's name.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from claude_box.config import values
from claude_box.config.settings import SETTINGS, Setting, Shape
from claude_box.errors import UsageError
from claude_box.policy.profile import Profile

_BY_KEY = {setting.key: setting for setting in SETTINGS}


class Item(NamedTuple):
    setting: Setting
    name: str | None
    """None for a setting that is taken as a whole."""
    value: Any

    @property
    def word(self) -> str:
        return self.setting.key if self.name is None else f"{self.setting.key}={self.name}"


def items_of(profile: Profile) -> Iterator[Item]:
    for setting in SETTINGS:
        given = getattr(profile, setting.field)
        if given in (None, (), {}) or setting.field == "description":
            continue
        if setting.shape is Shape.ONE or setting.field == "claude_args":  # Their order has meaning.
            yield Item(setting, None, given)
        elif isinstance(given, Mapping):
            yield from (Item(setting, name, value) for name, value in given.items())
        else:
            yield from (Item(setting, _name(setting, each), each) for each in given)


def read_word(text: str) -> str:
    """Checks the value of `--without`, and spells it as `Item.word` does. Raises ValueError."""
    key, equals, name = text.partition("=")
    if (setting := _BY_KEY.get(key)) is None:
        raise ValueError(f"'{key}' is not a profile's key; {values.suggestion(key, _BY_KEY)}")
    if equals and (setting.shape is Shape.MOUNTS or setting.value is values.HOST_PATH):
        name = os.path.realpath(values.absolute(name))
    return key + equals + name


def without(profile: Profile, words: Iterable[str]) -> Profile:
    """Raises UsageError for a word that takes nothing out, since a slip would leave a grant in."""
    items = list(items_of(profile))
    for word in words:
        if not (matches := [item for item in items if word in (item.word, item.setting.key)]):
            known = [item.word for item in items]
            hint = values.suggestion(word, known) if known else "it sets nothing"
            raise UsageError(f"--without: the profile does not bring {word}; {hint}")
        for item in matches:
            profile = replace(profile, **{item.setting.field: _less(profile, item)})
    return profile


def brought(profile: Profile, words: Iterable[str]) -> tuple[str, ...]:
    """Returns those of the words that would take something out of this profile."""
    known = {word for item in items_of(profile) for word in (item.word, item.setting.key)}
    return tuple(word for word in words if word in known)


def _less(profile: Profile, item: Item) -> Any:
    given = getattr(profile, item.setting.field)
    if item.name is None:
        return getattr(Profile(), item.setting.field)
    if isinstance(given, Mapping):
        return {name: value for name, value in given.items() if name != item.name}
    return tuple(each for each in given if each != item.value)


def _name(setting: Setting, entry: Any) -> str:
    if setting.shape is Shape.PATHS:
        return str(entry.pattern)
    if setting.shape is Shape.MOUNTS or isinstance(entry, Path):
        return str(os.path.realpath(getattr(entry, "path", entry)))
    has_name = isinstance(entry, tuple) and hasattr(entry, "name")
    return str(entry.name if has_name else setting.value.spell(entry))
