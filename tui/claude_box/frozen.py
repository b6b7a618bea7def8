"""A base class for frozen dataclasses that are quick to define.

`@dataclass(frozen=True)` compiles six methods for each class, which would be a tenth of a launch.
Here all classes share one set. They are dataclasses still, for `field`, `fields`, `replace`,
`match`, `inspect.signature` and the type checker. Only `vars` differs: it lacks plain defaults.
"""

from collections.abc import Callable
from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, field, fields
from inspect import Parameter, Signature
from typing import Any, ClassVar, NamedTuple, dataclass_transform


class _Shape(NamedTuple):
    names: frozenset[str]
    positional: tuple[str, ...]
    required: frozenset[str]
    factories: dict[str, Callable[[], object]]
    compared: tuple[str, ...]


class _Signature:
    """A class's `__signature__`, made when it is asked for."""

    def __get__(self, _: object, kind: type["Frozen"]) -> Signature:
        shape, parameters = kind._shape, []
        for each in sorted(fields(kind), key=lambda each: bool(each.kw_only)):
            how = Parameter.KEYWORD_ONLY if each.kw_only else Parameter.POSITIONAL_OR_KEYWORD
            default = Parameter.empty if each.name in shape.required else each.default
            parameters.append(Parameter(each.name, how, default=default, annotation=each.type))
        return Signature(parameters)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Frozen:
    """A subclass takes `eq`, `repr` and `kw_only` as class keywords, with `dataclass`'s meaning."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    __signature__ = _Signature()
    _shape: ClassVar[_Shape]

    def __init_subclass__(cls, eq: bool = True, repr: bool = True, kw_only: bool = False) -> None:
        super().__init_subclass__()
        cls.__doc__ = cls.__doc__ or cls.__name__  # Or `dataclass` takes its time to write one.
        dataclass(cls, init=False, repr=False, eq=False, kw_only=kw_only)
        for name in (*(() if eq else ("__eq__", "__hash__")), *(() if repr else ("__repr__",))):
            setattr(cls, name, vars(cls).get(name, getattr(object, name)))
        cls._shape = _shape_of(fields(cls))

    def __init__(self, /, *arguments: object, **values: object) -> None:
        """A field that is left at a plain default is read from the class."""
        shape, count = self._shape, len(arguments) + len(values)
        if arguments:
            values.update(zip(shape.positional, arguments, strict=False))
        if len(values) < count:
            raise TypeError(f"{type(self).__name__} got too many values, or two for one field")
        if not shape.required <= values.keys() <= shape.names:
            wrong = (shape.required - values.keys()) | (values.keys() - shape.names)
            raise TypeError(f"{type(self).__name__} has missing or unknown fields: {sorted(wrong)}")
        for name, factory in shape.factories.items():
            if name not in values:
                values[name] = factory()
        object.__setattr__(self, "__dict__", values)

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return _compared(self) == _compared(other)

    def __hash__(self) -> int:
        return hash(_compared(self))

    def __repr__(self) -> str:
        shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
        return f"{type(self).__qualname__}({', '.join(shown)})"

    def _refuse(self, name: str, *_: object) -> None:
        raise FrozenInstanceError(f"cannot change {name} of a {type(self).__name__}")

    __setattr__ = __delattr__ = _refuse


def _compared(value: Frozen) -> tuple[object, ...]:
    return tuple([getattr(value, name) for name in value._shape.compared])


def _shape_of(declared: tuple[Field[Any], ...]) -> _Shape:
    for each in declared:
        if hasattr(each.default, "__get__"):  # Read from the class, it would become a method.
            raise TypeError(f"{each.name} has a function as its default: use default_factory")
    factories = {f.name: f.default_factory for f in declared if f.default_factory is not MISSING}
    return _Shape(
        names=frozenset(each.name for each in declared),
        positional=tuple(each.name for each in declared if not each.kw_only),
        required=frozenset(each.name for each in declared if each.default is MISSING)
        - factories.keys(),
        factories=factories,
        compared=tuple(each.name for each in declared if each.compare),
    )
