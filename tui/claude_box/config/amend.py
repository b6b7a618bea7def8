"""Changes what a profile says, and leaves the rest of its text as the user wrote it."""

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from claude_box.config.document import comments, parse
from claude_box.config.schema import Layer, as_document, read_layer, to_yaml, write_layer
from claude_box.errors import UsageError

Spelling = Callable[[Layer], Layer]


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


def amended(text: str, file: Path, wanted: Layer, spelled: Spelling = lambda layer: layer) -> str:
    """Edits a profile's text so that it reads as `wanted`, and keeps every comment.

    If a value cannot be changed in place, as when an alias shares it, the whole file is written
    anew. A comment that loses its place moves to the top. `spelled` gives paths the form in which
    they are written.
    """
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.lstrip("\ufeff").replace("\r\n", "\n")
    result = _edited(text, file, spelled(read_layer(text, file)), spelled(wanted))
    try:
        is_right = read_layer(result, file) == wanted
    except UsageError:
        is_right = False
    if not is_right:
        result = write_layer(spelled(wanted))
        read_layer(result, file)  # Raises if no text can say it.
    displaced = Counter(comments(text)) - Counter(comments(result))
    return "\n".join((*displaced.elements(), result)).replace("\n", newline)


def _edited(text: str, file: Path, present: Layer, wanted: Layer) -> str:
    old, new = as_document(present), as_document(wanted)
    root = parse(text, file)
    if root is None or root.is_null:
        return "\n".join(filter(None, (text.rstrip("\n"), write_layer(wanted))))
    # From the end, so that no edit moves the next. At one place, the inner edit stays first.
    edits = sorted(_edits(text, root.raw, old, new), key=lambda edit: edit.start)
    for start, end, replacement in reversed(edits):
        text = text[:start] + replacement + text[end:]
    return text


def _edits(text: str, node: yaml.Node, old: Any, new: Any) -> Iterator[_Edit]:
    """Yields the edits that change the value of `node` from `old` to `new`."""
    if old == new:
        return
    if isinstance(node, yaml.MappingNode) and node.value and _has_keys_of(new, old or {}):
        children = {key.value: child for key, child in node.value}
        old = old or {}
        for key in filter(children.__contains__, new):
            yield from _edits(text, children[key], old.get(key), new[key])
        if more := {k: v for k, v in new.items() if k not in children and v != old.get(k, ...)}:
            yield _appended(text, node, more)
    elif isinstance(node, yaml.SequenceNode) and node.value and _has_places_of(new, old):
        for child, before, after in zip(node.value, old, new, strict=False):
            yield from _edits(text, child, before, after)
        if items := new[len(old) :]:
            yield _appended(text, node, items)
    else:
        start, end = node.start_mark.index, _end(text, node)
        yield _Edit(start, end, " " * (start == end) + to_yaml(new, on_one_line=True))


def _has_keys_of(new: object, old: object) -> bool:
    return isinstance(new, dict) and isinstance(old, dict) and old.keys() <= new.keys()


def _has_places_of(new: object, old: object) -> bool:
    return isinstance(new, list) and isinstance(old, list) and len(old) <= len(new)


def _appended(text: str, node: yaml.CollectionNode, more: object) -> _Edit:
    at = _end(text, _last(node))
    if node.flow_style:
        return _Edit(at, at, ", " + to_yaml(more, on_one_line=True)[1:-1])
    indent = " " * node.start_mark.column
    # Comments that are indented further belong to the last entry.
    at += len(re.split(rf"\n(?!{indent} +#)", text[at:], maxsplit=1)[0])
    lines = textwrap.indent(to_yaml(more), indent)
    return _Edit(at, at, "\n" + lines.removesuffix("\n"))


def _end(text: str, node: yaml.Node) -> int:
    """Finds where a node's text ends. A block's own end mark lies past the comments after it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = _last(node)
    return max(len(text[: node.end_mark.index].rstrip("\n")), int(node.start_mark.index))


def _last(node: yaml.CollectionNode) -> yaml.Node:
    last: yaml.Node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return last
