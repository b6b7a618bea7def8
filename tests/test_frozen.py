"""A `Frozen` class behaves as the frozen dataclass with the same fields does."""

import inspect
import pickle
from dataclasses import FrozenInstanceError, astuple, dataclass, field, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.frozen import Frozen


class Quick(Frozen):
    name: int
    port: int = 443
    token: int = field(default=0, repr=False)
    origin: int = field(default=0, compare=False)
    more: int = field(default_factory=int)


@dataclass(frozen=True)
class Usual:
    name: int
    port: int = 443
    token: int = field(default=0, repr=False)
    origin: int = field(default=0, compare=False)
    more: int = field(default_factory=int)


NUMBERS = st.integers(0, 1)
NAMES = st.sampled_from(["name", "port", "token", "origin", "more", "unknown"])
CALLS = st.tuples(st.lists(NUMBERS, max_size=6), st.dictionaries(NAMES, NUMBERS, max_size=2))


@given(CALLS, NAMES, NUMBERS)
def test_it_is_made_compared_and_shown_as_a_dataclass_is(call, changed, number):
    def observe(kind):
        try:
            value = kind(*call[0], **call[1])
            other = replace(value, **{changed: number})
        except TypeError:
            return "refused"
        shown = repr(value).removeprefix(kind.__name__)
        copy = pickle.loads(pickle.dumps(value))
        return astuple(copy), shown, value == other, hash(value), kind.__match_args__

    assert observe(Quick) == observe(Usual)


def test_its_signature_names_its_fields():
    def described(kind):
        parameters = inspect.signature(kind).parameters.values()
        return [(p.name, p.kind, p.annotation, p.default is p.empty) for p in parameters]

    assert described(Quick) == described(Usual)


def test_it_cannot_be_changed():
    value = Quick(1)
    with pytest.raises(FrozenInstanceError):
        value.port = 80
    with pytest.raises(FrozenInstanceError):
        del value.name
    assert (value.name, value.port) == (1, 443)


def test_class_keywords_hide_the_fields_and_compare_by_identity():
    class Secret(Frozen, eq=False, repr=False, kw_only=True):
        token: str

    assert "hunter2" not in repr(Secret(token="hunter2"))
    assert len({Secret(token="a"), Secret(token="a")}) == 2
    with pytest.raises(TypeError):
        Secret("a")
