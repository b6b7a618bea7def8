"""Reads the bindings, so that the key bar, help, the palette and the manual cannot disagree.

A binding's description is its word in the key bar, and its tooltip is its line in help. A class
that declares bindings names its section of help with `BINDING_GROUP_TITLE`.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from textual.dom import DOMNode
from textual.keys import format_key


@dataclass(frozen=True)
class Section:
    title: str
    keys: tuple[tuple[str, str], ...]
    """Each entry is the keys, spelled for people, and what they do."""


def spelled(key: str) -> str:
    """`question_mark` as `?`, `escape` as `esc`."""
    *modifiers, name = key.strip().split("+") if key != "+" else (key,)
    names = {"enter": "enter", "backspace": "backspace", "delete": "del"}
    return "+".join([*modifiers, names.get(name) or format_key(name)])


def sections(classes: Iterable[type[DOMNode]]) -> list[Section]:
    """The keys that these classes and their bases declare. Equal titles share a section."""
    found: dict[str, dict[tuple[str, str], None]] = {}
    classes = list(classes)
    for each in (*classes, *(base for kind in classes for base in kind.__mro__)):
        title = vars(each).get("BINDING_GROUP_TITLE")
        if not title or not each.__module__.startswith("claude_box."):
            continue
        for binding in vars(each).get("BINDINGS", ()):
            if binding.tooltip and not binding.action.startswith("app."):  # The app lists it.
                keys = binding.key_display or " ".join(map(spelled, binding.key.split(",")))
                found.setdefault(title, {})[keys, binding.tooltip] = None
    return [Section(title, tuple(keys)) for title, keys in found.items()]
