"""Reads a profile's YAML as a bounded tree of text, in which every value knows its line.

Scalars stay text and each setting reads its own, so `no`, `1.10` and `host:22` mean what they
look like and not what YAML 1.1 would make of them.
"""

import codecs
import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from claude_box.config import pasted
from claude_box.config.values import HOST_PATH, TEXT, Value, absolute, suggestion
from claude_box.errors import UsageError
from claude_box.text import tilde

MAX_BYTES = 256 << 10
MAX_VALUES = 20_000
MAX_DEPTH = 20
"""Sizes are counted with every alias expanded."""

_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {"str", "int", "float", "bool", "null", "timestamp", "value", "merge", "seq", "map"}
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class LineError(UsageError):
    """An error at one line of a profile."""

    line = 1


@dataclass(frozen=True)
class Node:
    """A value in a profile. A method that cannot read it raises UsageError with file and line."""

    file: Path
    key: str
    raw: yaml.Node

    def error(self, problem: str) -> UsageError:
        about = f"{self.key}: " if self.key else ""
        return _error(self.file, self.raw.start_mark.line + 1, about + problem)

    @property
    def is_null(self) -> bool:
        return self.raw.tag == _TAG + "null"

    @property
    def is_map(self) -> bool:
        return isinstance(self.raw, yaml.MappingNode)

    def read(self, value: Value) -> Any:
        if not isinstance(self.raw, yaml.ScalarNode):
            raise self.error(f"expected one value, not a {'map' if self.is_map else 'list'}")
        if value is not TEXT and not self.raw.style and (cause := pasted.in_value(self.raw.value)):
            raise self.error(cause)
        try:
            if value is HOST_PATH:
                return absolute(self.raw.value, self.file.parent)
            return value.read(self.raw.value)
        except ValueError as error:
            raise self.error(str(error)) from None

    def items(self) -> list["Node"]:
        """Returns a list's items. A single value counts as a list of one."""
        if isinstance(self.raw, yaml.SequenceNode):
            return [Node(self.file, self.key, raw) for raw in self.raw.value]
        return [] if self.is_null else [self]

    def pairs(self, names: Value) -> dict[str, "Node"]:
        if self.is_null:
            return {}
        if not self.is_map:
            raise self.error("expected a map, with lines such as `name: value`")
        found: dict[str, Node] = {}
        for raw_key, raw in self.raw.value:
            key = Node(self.file, self.key, raw_key)
            if raw_key.tag == _TAG + "merge":
                raise key.error("the merge key << is not supported; use extends")
            if (name := key.read(names)) in found:
                raise key.error(f"duplicate key {name}")
            found[name] = Node(self.file, f"{self.key}.{name}" if self.key else name, raw)
        return found

    def fields(self, known: Iterable[str], elsewhere: Iterable[str] = ()) -> dict[str, "Node"]:
        """Returns a map's non-empty entries, and refuses a key that is not `known`.

        `elsewhere` holds the keys of other sections, so that the error can say where one belongs.
        """
        known = list(known)

        def read(name: str) -> str:
            if name in known:
                return name
            for key in elsewhere:
                if name in (key, key.rpartition(".")[2]):
                    section, _, last = key.rpartition(".")
                    place = f"under {section}:" if section else "at the top level"
                    raise ValueError(f"unknown key {name}; write {last} {place}")
            raise ValueError(f"unknown key {name}; {suggestion(name, known)}")

        return {name: node for name, node in self.pairs(Value(read)).items() if not node.is_null}

    def json(self) -> object:
        """Converts to a JSON value. A scalar is a string unless it is a bool, null or number."""
        if self.is_map:
            return {name: node.json() for name, node in self.pairs(Value(str)).items()}
        if isinstance(self.raw, yaml.SequenceNode):
            return [node.json() for node in self.items()]
        if self.is_null:
            return None
        text: str = self.raw.value
        if self.raw.tag.removeprefix(_TAG) not in ("bool", "int", "float"):
            return text
        try:
            value: object = json.loads(text.lower())
            json.dumps(value, allow_nan=False)
        except ValueError:
            return text
        return value


def decode(content: bytes, file: Path) -> str:
    if len(content) > MAX_BYTES:
        raise UsageError(f"{tilde(file)}: a profile is at most {MAX_BYTES >> 10} KiB")
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise _error(file, line, "this is not UTF-8 text") from None


def parse(text: str, file: Path) -> Node | None:
    """Parses YAML into its root node, or None if the file holds no value."""
    try:
        _check_bounds(text, file)
        root = yaml.compose(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = ", ".join(filter(None, (error.context, error.problem)))
        hint = '; put a value that starts with * in "quotes"' if "alias" in problem else ""
        if "\t" in "".join(text.split("\n")[line - 1 : line]):
            hint = "; indent with spaces, not tabs"
        raise _error(file, line, f"not valid YAML: {problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise _error(file, line, "a control character is not allowed") from None
    return None if root is None else Node(file, "", root)


@contextlib.contextmanager
def naming_causes(text: str, file: Path) -> Iterator[None]:
    """Starts an error with its likely cause, such as a curly quote, if that is hard to see."""
    try:
        yield
    except LineError as error:
        found = pasted.in_text(text, error.line)
        if found is None or found[1] in str(error):
            raise
        raise UsageError(*_error(file, *found).lines, *error.lines) from None


def comments(text: str) -> list[str]:
    """Returns the comments of valid YAML, which are found in the gaps between its tokens."""
    gaps, end = [], 0
    for token in yaml.scan(text, _Loader):
        gaps.append(text[end : token.start_mark.index])
        if getattr(token, "style", None) in ("|", ">"):  # A block's first line may have one.
            gaps += text[token.start_mark.index : token.end_mark.index].splitlines()[:1]
        end = max(end, token.end_mark.index)
    found = re.findall(r"#[^\r\n\x85\u2028\u2029]*", "\n".join((*gaps, text[end:])))
    return [comment.rstrip() for comment in found]


def _check_bounds(text: str, file: Path) -> None:
    """Measure the stream of events, so that no tree is built that is too large or too deep."""
    sizes: dict[str | None, tuple[int, int, int]] = {}  # Of each anchor: values, text, depth.
    unclosed: list[tuple[str | None, int, int]] = []
    deepest = [0]
    count = length = 0
    for event in yaml.parse(text, _Loader):
        line = event.start_mark.line + 1 if event.start_mark else 1
        tag = getattr(event, "tag", None)
        if tag and tag.removeprefix(_TAG) not in _PLAIN_TAGS:
            raise _error(file, line, f"the tag {tag} is not supported; put the value in quotes")
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _, _ in unclosed):
                raise _error(file, line, "an alias refers to a value that holds it")
            values, characters, depth = sizes.get(event.anchor, (0, 0, 0))
            count, length = count + values, length + characters
            deepest[-1] = max(deepest[-1], depth)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = (1, len(event.value), 0)
            count, length = count + 1, length + len(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, count, length))
            deepest.append(0)
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, count_before, length_before = unclosed.pop()
            depth = deepest.pop() + 1
            sizes[anchor] = (count - count_before, length - length_before, depth)
            deepest[-1] = max(deepest[-1], depth)
        if count > MAX_VALUES or length > MAX_BYTES:
            limit = f"{MAX_VALUES:,} values and {MAX_BYTES >> 10} KiB"
            raise _error(file, line, f"too large: at most {limit}, with aliases expanded")
        if len(unclosed) + deepest[-1] > MAX_DEPTH:
            raise _error(file, line, f"nested more than {MAX_DEPTH} deep")


def _error(file: Path, line: int, problem: str) -> UsageError:
    shown = problem if len(problem) <= 300 else f"{problem[:150]}...{problem[-150:]}"
    error = LineError(f"{tilde(file)}:{line}: {shown}")
    error.line = line
    return error
