"""The commands that start a git push."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.gateway.github.receive_pack import (
    FLUSH,
    MAX_COMMANDS_SIZE,
    objections,
    packet,
    parse_push,
)
from claude_box.gateway.github.refusal import Forbidden
from tests.fuzz.github import NEW, NONE, OLD, check_push, commands

TRUNK = b"refs/heads/trunk"
FIX = b"%b %b refs/heads/fix" % (OLD, NEW)


def objection(ref, new=NEW, default=TRUNK, **more):
    return objections(parse_push(commands((OLD, new, ref), **more)), default).get(ref, "")


def test_only_a_branch_other_than_the_default_one_passes():
    for name in ("fix", "trunk2", "a/trunk", "main", "größe"):
        assert objection(b"refs/heads/" + name.encode()) == ""
    for ref in (TRUNK, b"refs/heads/Trunk", b"refs/heads/HEAD"):
        assert "default branch" in objection(ref)
    for ref in b"HEAD trunk refs/pull/1/merge refs/notes/a refs/heads/../tags/v1".split():
        assert "only branches" in objection(ref)
    assert "no tag" in objection(b"refs/tags/v1")
    assert "deletes no ref" in objection(b"refs/heads/fix", NONE)
    assert "would become it" in objection(b"refs/heads/fix", default=None)
    assert "push options" in objection(b"refs/heads/fix", capabilities=b"push-options")


def test_a_name_passes_only_if_git_takes_it():
    names = r"a.b a@b @ a. a/ .a a/.b a//b a.lock a.lock/b a@{b a\b a^ a~ a: a[ a*"
    for name in names.split():
        ref = f"refs/heads/{name}"
        is_valid = subprocess.run(["git", "check-ref-format", ref]).returncode == 0
        assert is_valid == (objection(ref.encode()) == ""), name


@pytest.mark.parametrize(
    "data",
    [
        b"",
        packet(FIX),
        b"0001" + packet(FIX) + FLUSH,
        packet(b"push-cert\0report-status") + packet(FIX) + FLUSH,
        packet(FIX) + packet(FIX + b"\0push-options") + FLUSH,
        packet(FIX + b"\n" + FIX) + FLUSH,
        packet(FIX) * (MAX_COMMANDS_SIZE // len(FIX)) + FLUSH,
    ],
    ids=["empty", "no-flush", "delimiter", "signed", "late-capability", "two-in-one", "long"],
)
def test_what_is_not_a_plain_list_of_commands_is_refused(data):
    with pytest.raises(Forbidden):
        parse_push(data)


_ids = st.sampled_from([OLD, NEW, NONE])
_parts = st.sampled_from(b"refs/heads/ refs/tags/ trunk TRUNK fix / . \xc3\xa9".split())
_lines = st.tuples(_ids, _ids, st.lists(_parts, min_size=1, max_size=4).map(b"".join))


@given(st.lists(_lines, min_size=1, max_size=30), st.binary(max_size=9))
def test_every_command_is_read_judged_and_reported(lines, pack):
    assert parse_push(commands(*lines) + pack).commands == tuple(lines)
    check_push(commands(*lines) + pack)
