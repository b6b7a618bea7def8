"""Reads the bindings, so that the key bar, help, the palette and the manual cannot disagree.

A binding's description is its word in the key bar, and its tooltip is its line in help. A class
that declares bindings names its section of help with `BINDING_GROUP_TITLE`.
"""

import re
from collections.abc import Iterable

from textual.content import Content
from textual.dom import DOMNode
from textual.events import Click
from textual.keys import _character_to_key, format_key
from textual.style import Style

from claude_box.frozen import Frozen
from claude_box.ui.theme import KEY

_NAMED_KEY = re.compile(r"\b[Pp]ress (esc|enter|space|tab|\S)(?=[ .,;]|$)")


class Section(Frozen):
    title: str
    keys: tuple[tuple[str, str], ...]
    """Each entry is the keys, spelled for people, and what they do."""


def spelled(key: str) -> str:
    """`question_mark` as `?`, `escape` as `esc`."""
    *modifiers, name = key.strip().split("+") if key != "+" else (key,)
    names = {"enter": "enter", "backspace": "backspace", "delete": "del", "backslash": "\\"}
    return "+".join([*modifiers, names.get(name) or format_key(name)])


def pressing(key: str, text: Content) -> Content:
    """Makes a click on the text press the key."""
    return text.stylize(Style.from_meta({"key": key}))


def hint(key: str, meaning: str = "") -> Content:
    """A key and its word, as `esc sessions`. It takes a click."""
    return pressing(key, Content.assemble((spelled(key), KEY), f" {meaning}".rstrip()))


def pressable(sentence: str, style: str = "") -> Content:
    """Shows each key after the word "press" as one, which takes a click.

    The sentence must be claude-box's own, or a box could choose the key.
    """
    text = Content.styled(sentence, style) if style else Content(sentence)
    for named in _NAMED_KEY.finditer(sentence):
        press = Style.from_meta({"key": unspelled(named[1])})
        text = text.stylize(KEY, *named.span(1)).stylize(press, *named.span())
    return text


def unspelled(key: str) -> str:
    """The reverse of `spelled`: `?` as `question_mark`."""
    *modifiers, name = key.split("+") if key != "+" else (key,)
    names = {"esc": "escape", "del": "delete", "↑": "up", "↓": "down", "←": "left", "→": "right"}
    return "+".join(
        [*modifiers, names.get(name) or (name if name[1:] else _character_to_key(name))]
    )


def clicked_key(event: Click) -> str | None:
    """The key that the text under a click stands for."""
    key: str | None = event.style.meta.get("key")
    return key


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
