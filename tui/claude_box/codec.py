"""Turns dataclasses and named tuples into JSON values and back, by their type annotations.

A field may be added to a stored type at any time, if it has a default: a key that is absent takes
the default, and a key from a later release is passed over.
"""

import dataclasses
import functools
import types
import typing
from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar

_Value = TypeVar("_Value")


def encode(value: object) -> Any:
    """Returns what `json.dumps` takes. Bytes become hexadecimal text."""
    if isinstance(value, Enum):
        return value.value
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, Mapping):
        return {name: encode(item) for name, item in value.items()}
    if type(value) is tuple:
        return [encode(item) for item in value]
    kind: type = type(value)
    return {name: encode(getattr(value, name)) for name in _fields(kind)}


def decode(kind: type[_Value], data: object) -> _Value:
    """Builds a `kind` from what `json.loads` gave. Raises ValueError, which names the field."""
    return typing.cast(_Value, _decode(kind, data))


def _decode(kind: Any, data: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):  # Only `X | None` is supported.
        return None if data is None else _decode(arguments[0], data)
    if origin is tuple:
        return tuple(_decode(arguments[0], item) for item in _expect(list, data))
    if origin is Mapping:
        return {name: _decode(arguments[1], item) for name, item in _expect(dict, data).items()}
    if kind is float and type(data) is int and abs(data) < 1 << 63:
        return float(data)
    if kind in (str, int, float, bool):
        return _expect(kind, data)
    if kind is bytes:
        return bytes.fromhex(_expect(str, data))
    if kind is Path:
        return Path(_expect(str, data))
    if issubclass(kind, Enum):
        return kind(data)
    return _decode_fields(kind, _expect(dict, data))


def _decode_fields(kind: Any, data: dict[str, Any]) -> Any:
    values = {}
    for name, annotation in _fields(kind).items():
        if name in data:
            try:
                values[name] = _decode(annotation, data[name])
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
    try:
        return kind(**values)
    except TypeError:
        missing = next(name for name in _fields(kind) if name not in values)
        raise ValueError(f"{missing} is missing") from None


def _expect(kind: type, data: object) -> Any:
    if type(data) is not kind:
        raise ValueError(f"expected {kind.__name__}, found {type(data).__name__}")
    return data


@functools.cache
def _fields(kind: Any) -> dict[str, Any]:
    annotations = typing.get_type_hints(kind)
    if dataclasses.is_dataclass(kind):
        return {field.name: annotations[field.name] for field in dataclasses.fields(kind)}
    return {name: annotations[name] for name in kind._fields}
