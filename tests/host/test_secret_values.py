"""Where an injected value comes from, and what is refused."""

import os
from pathlib import Path

import pytest

from claude_box.errors import UsageError
from claude_box.host import dotenv
from claude_box.host.secret_values import read_value
from claude_box.policy.injection import Injection
from claude_box.policy.mounts import Mount
from claude_box.policy.plan import Plan


def test_dotenv_values_and_their_places():
    text = dotenv.decode(
        b'\xef\xbb\xbf# a\r\nexport A = b#c # d\r\nB=\'x\ny\'\nC="q\\"\\n" #\nD=\n'
    )
    found = dotenv.assignments(text)
    assert {key: (each.value, text[each.start : each.end]) for key, each in found.items()} == {
        "A": ("b#c", "b#c"),
        "B": ("x\ny", "'x\ny'"),
        "C": ('q"\n', '"q\\"\\n"'),
        "D": ("", ""),
    }


def test_source_that_a_box_could_steer_or_that_fails_is_refused(tmp_path):
    (shop := tmp_path / "shop").mkdir()
    (outside := tmp_path / "outside.env").write_text("KEY=made-up\n")
    (shop / "link").symlink_to(outside)
    (shop / "refers").write_text("KEY=${OTHER}")
    plan = Plan(Path("/nowhere"), (Mount(shop, "/workspace", True),))

    def read(**source):
        return read_value(Injection("KEY", ("a.test",), **source), plan, os.environ)

    assert read(file=str(outside)) == read(command=("echo", "made-up")) == "made-up"
    for source, reason in (
        ({}, "not set"),
        ({"file": "link"}, "leaves the mounts"),
        ({"file": "refers"}, "another variable"),
        ({"file": "absent"}, "No such file"),
        ({"command": ("sh", f"{shop}/refers")}, "is in a mount"),
        ({"command": ("sh", "-c", "echo made-up; echo made-up >&2; exit 3")}, "status 3"),
    ):
        with pytest.raises(UsageError, match=reason) as refusal:
            read(**source)
        assert "made-up" not in str(refusal.value)
    with pytest.raises(UsageError, match="not its value") as refusal:
        read_value(Injection("made_up", ("a.test",)), plan, {"KEY": "made_up"})
    assert "made_up" not in str(refusal.value)
