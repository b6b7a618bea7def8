"""Reads and writes the JSON files that Claude Code keeps its settings and logins in."""

import json
import os
import stat
from codecs import BOM_UTF8
from collections.abc import Mapping
from pathlib import Path

MAX_BYTES = 32 << 20

Document = Mapping[str, object]


def read_document(path: Path) -> Document:
    """Read a file's JSON object. It is empty if the file is missing, huge, special or no object."""
    return read_checked(path)[0]


def read_checked(path: Path) -> tuple[Document, str | None]:
    """Read as `read_document` does, and also say what is wrong with a file that is there."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
                return {}, f"it is not a file of at most {MAX_BYTES >> 20} MiB"
            text = file.read(MAX_BYTES)
        value = json.loads(text) if text.removeprefix(BOM_UTF8).strip() else {}
    except (FileNotFoundError, NotADirectoryError):
        return {}, None
    except OSError as error:
        return {}, error.strerror
    except (ValueError, RecursionError) as error:
        where = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        return {}, f"it is not valid JSON{where}"
    return section(value), None if isinstance(value, Mapping) else "it is not a JSON object"


def parse_document(text: bytes) -> Document:
    try:
        return section(json.loads(text))
    except (ValueError, RecursionError):
        return {}


def section(value: object) -> Document:
    """Return the value if it is an object, and otherwise an empty one."""
    return value if isinstance(value, Mapping) else {}


def items(value: object) -> list[object]:
    """Return the value if it is a list, and otherwise an empty one."""
    return value if isinstance(value, list) else []


def encoded(document: Document) -> bytes:
    return json.dumps(document).encode() + b"\n"


def merged(below: Document, above: Document) -> Document:
    """Merge settings as Claude Code does: objects by key, lists by adding, the rest replaced."""
    result = dict(below)
    for key, value in above.items():
        old = result.get(key)
        if isinstance(old, Mapping) and isinstance(value, Mapping):
            value = merged(old, value)
        elif isinstance(old, list | tuple) and isinstance(value, list | tuple):
            value = [*old, *value]
        result[key] = value
    return result
