"""The fuzz targets' properties on their seeds, and on seeded changes to them. Needs no atheris."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_properties_hold_for_the_seeds(name):
    for seed in TARGETS[name].seeds:
        TARGETS[name].check(seed)


@pytest.mark.parametrize("name", TARGETS)
@given(data=st.data())
def test_properties_hold_for_a_damaged_seed(name, data):
    target = TARGETS[name]
    damaged = bytearray(data.draw(st.sampled_from(target.seeds)))
    pieces = st.sampled_from(target.words) | st.binary(max_size=2)
    changes = st.tuples(st.integers(0, len(damaged)), st.integers(0, 2), pieces)
    for at, removed, piece in data.draw(st.lists(changes, min_size=1, max_size=3)):
        damaged[at : at + removed] = piece
    target.check(bytes(damaged))
