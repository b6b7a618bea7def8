"""Changing a profile that the user wrote."""

from pathlib import Path

import pytest
from hypothesis import given

from claude_box.config.amend import amended
from claude_box.config.document import comments
from claude_box.config.schema import Layer, read_layer, write_layer
from claude_box.policy.profile import MountRequest, Profile
from claude_box.policy.verdict import Verdict
from tests.support import strategies

FILE = Path("/srv/profiles/shop.yaml")

WRITTEN = """\
# The café
description: |  # kept short
  Aisle #4
mounts:
  - ../docs  # the reference

network:
  allow: [github]  # code
  publish: 3000
limits:
  memory: 4GiB
  pids: 100  # the tests fork

env:
# The end
"""


def with_added(text, addition):
    wanted = Layer(read_layer(text, FILE).profile.merged(addition))
    result = amended(text, FILE, wanted)
    assert read_layer(result, FILE) == wanted
    return result


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_what_changes_is_written(newline):
    addition = Profile(
        mounts=(MountRequest(Path("/srv/notes"), True),),
        allow=("*.a.test",),
        publish=(3001,),
        tools={"Bash": Verdict.ASK},
        pids=200,
        timeout=60,
        env={"A": None},
    )
    expected = """\
# The café
description: |  # kept short
  Aisle #4
mounts:
  - ../docs  # the reference
  - path: /srv/notes
    mode: rw

network:
  allow: [github, '*.a.test']  # code
  publish: [3000, 3001]
limits:
  memory: 4GiB
  pids: 200  # the tests fork
  timeout: 1m

env: {A: null}
policy:
  tools:
    Bash: ask
# The end
"""
    assert with_added(WRITTEN.replace("\n", newline), addition) == expected.replace("\n", newline)


def test_a_value_that_an_alias_shares_changes_alone_and_its_comment_moves_up():
    result = with_added("env: {A: &a x, B: *a}  # alike\n", Profile(env={"A": "y"}))
    assert result == "# alike\nversion: 1\nenv:\n  A: y\n  B: x\n"


def test_a_line_that_is_commented_out_stays_in_its_section():
    text = "network:\n  mode: ask\n  # allow: [npm]\n"
    assert with_added(text, Profile(ssh_agent=True)) == text + "ssh_agent: true\n"


@given(strategies.profiles)
def test_no_addition_loses_a_comment(addition):
    kept = comments(with_added(WRITTEN, addition))
    assert sorted(kept) == sorted(comments(WRITTEN)) and len(kept) == 6


@given(strategies.profiles, strategies.profiles)
def test_any_saved_profile_can_be_added_to(profile, addition):
    text = write_layer(Layer(profile)) + "# mine\n"
    assert comments(with_added(text, addition)) == ["# mine"]
