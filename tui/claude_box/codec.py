"""Turns dataclasses and named tuples into JSON values and back, by their type annotations.

A field may be added to a stored type at any time, if it has a default: a key that is absent takes
the default, and a key from a later release is passed over.
"""

import dataclasses
import functools
import types
import typing
from collections.abc import Callable, Mapping
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar

INT64 = range(-(1 << 63) + 1, 1 << 63)

_Value = TypeVar("_Value")
_Decoder = Callable[[Any], Any]
_PLAIN = frozenset({str, int, float, bool, types.NoneType})


class _WrongType(ValueError):
    pass


def encode(value: object, *, omit_defaults: bool = False) -> Any:
    """Returns what `json.dumps` takes. Bytes become hexadecimal text.

    With `omit_defaults`, a field of `value` itself is left out while it has its default.
    """
    kind: type = type(value)
    if kind in _PLAIN:
        return value
    if isinstance(value, Enum):
        return value._value_
    if type(value) is tuple:
        return [encode(item) for item in value]
    if defaults := _defaults(kind):
        return {
            name: item if type(item) in _PLAIN else encode(item)
            for name, default in defaults.items()
            if (item := getattr(value, name)) != default or not omit_defaults
        }
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, Mapping):
        return {name: encode(item) for name, item in value.items()}
    if dataclasses.is_dataclass(value):  # It has no fields.
        return {}
    raise TypeError(f"{kind.__name__} cannot be encoded")


def decode(
    kind: type[_Value], data: object, *, numbers: range | None = None, lenient: bool = False
) -> _Value:
    """Builds a `kind` from what `json.loads` gave. Raises ValueError, which names the field.

    Every number must lie within `numbers`, if that is given. With `lenient`, a value of the
    wrong JSON type counts as absent.
    """
    value: _Value = _decoder(kind, numbers, lenient)(data)  # type: ignore[arg-type]
    return value


@functools.cache
def _decoder(kind: Any, numbers: range | None, lenient: bool) -> _Decoder:
    """Reads the annotation once, since an event log has one value on each of many lines."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Mapping:
        entry = _decoder(arguments[1], numbers, lenient)
        return lambda data: {name: entry(each) for name, each in _expect(dict, data).items()}
    if origin is tuple:
        item = _decoder(arguments[0], numbers, lenient)
        return lambda data: tuple(map(item, _expect(list, data)))
    if origin in (types.UnionType, typing.Union):  # Only `X | None` is supported.
        present = _decoder(arguments[0], numbers, lenient)
        return lambda data: None if data is None else present(data)
    if kind in (int, float):
        return functools.partial(_number, kind, numbers)
    if kind in (str, bool):
        return functools.partial(_expect, kind)
    if kind is bytes:
        return lambda data: bytes.fromhex(_expect(str, data))
    if kind is Path:
        return lambda data: Path(_expect(str, data))
    if issubclass(kind, Enum):
        return (lambda data: kind(_expect(str, data))) if issubclass(kind, str) else kind
    return _fields_decoder(kind, numbers, lenient)


def _fields_decoder(kind: Any, numbers: range | None, lenient: bool) -> _Decoder:
    annotations = typing.get_type_hints(kind)
    # Looked up at first use, because a type may contain itself.
    decoders: dict[str, _Decoder] = {}
    names = _defaults(kind)
    # Most values are text or whole numbers, which are checked here to save three calls on each.
    texts = {name for name in names if annotations[name] in (str, str | None)}
    integers = {name for name in names if annotations[name] in (int, int | None)}

    def decode_fields(data: Any) -> Any:
        values = {}
        for name, item in _expect(dict, data).items():
            if (type(item) is str and name in texts) or (
                type(item) is int and name in integers and (numbers is None or item in numbers)
            ):
                values[name] = item
                continue
            if name not in decoders:
                if name not in names:
                    continue
                decoders[name] = _decoder(annotations[name], numbers, lenient)
            try:
                values[name] = decoders[name](item)
            except ValueError as error:
                if not (lenient and isinstance(error, _WrongType)):
                    raise ValueError(f"{name}: {error}") from None
        try:
            return kind(**values)
        except TypeError:
            missing = next(name for name in names if name not in values)
            raise ValueError(f"{missing} is missing") from None

    return decode_fields


def _number(kind: type, numbers: range | None, data: Any) -> Any:
    if type(data) is not kind:  # JSON does not tell 2.0 from 2.
        _expect(int if kind is float and type(data) is int else kind, data)
        numbers = INT64 if numbers is None else numbers
    if numbers is not None and not numbers.start <= data < numbers.stop:
        raise ValueError("the number is out of range")
    return kind(data)


def _expect(kind: type, data: object) -> Any:
    if type(data) is not kind:
        raise _WrongType(f"expected {kind.__name__}, found {type(data).__name__}")
    return data


@functools.cache
def _defaults(kind: Any) -> dict[str, object]:
    """Maps the name of each field, in order, to its default. Other types have no fields."""
    if dataclasses.is_dataclass(kind):
        return {field.name: field.default for field in dataclasses.fields(kind)}
    names = getattr(kind, "_fields", ())
    return {name: kind._field_defaults.get(name, dataclasses.MISSING) for name in names}
