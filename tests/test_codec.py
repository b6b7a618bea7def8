import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box import codec
from claude_box.policy.verdict import Verdict


class Inner(NamedTuple):
    verdict: Verdict
    digest: bytes | None = None


@dataclass(frozen=True)
class Outer:
    count: int
    inner: tuple[Inner, ...]
    names: Mapping[str, bool]
    path: Path = Path("/a")
    seconds: float = 1.5


@given(st.builds(Outer))
def test_a_value_comes_back_from_its_json(value):
    assert codec.decode(Outer, json.loads(json.dumps(codec.encode(value)))) == value


def test_an_absent_key_takes_its_default_and_an_unknown_one_is_passed_over():
    data = {"count": 1, "inner": [{"verdict": "ask"}], "names": {}, "later": 2}
    assert codec.decode(Outer, data) == Outer(1, (Inner(Verdict.ASK),), {})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"inner": [], "names": {}}, "count is missing"),
        ({"count": True}, "count: expected int, found bool"),
        ({"inner": [{"verdict": []}]}, "inner: verdict: "),
        ([], "expected dict, found list"),
    ],
)
def test_a_bad_value_is_named(data, message):
    with pytest.raises(ValueError, match=message):
        codec.decode(Outer, data)
