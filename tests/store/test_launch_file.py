from dataclasses import fields, replace
from pathlib import Path

from hypothesis import given, settings

from claude_box.policy.mounts import Mount
from claude_box.policy.origin import Origin
from claude_box.policy.plan import Plan
from claude_box.policy.request import Request
from claude_box.store import launch_file
from tests.support.strategies import profiles

PLAN = Plan(Path("/home"), (Mount(Path("/srv/shop"), "/workspace", True),))
CHANGED = {"workspace", "workspace_mode", "snapshot", "prompt", "env", *launch_file.READ_AGAIN}


@settings(max_examples=30)
@given(profiles)
def test_every_setting_is_kept_but_for_those_that_may_hold_a_secret(tmp_path, profile):
    secret = {"A": "hunter2"}
    profile = replace(profile, env=secret, settings=secret, mcp_servers=secret)
    profile = replace(profile, prompt="hunter2", notify="hunter2", claude_args=("hunter2",))
    launch_file.save(
        tmp_path, replace(PLAN, origin=Origin(Request(overrides=profile), profile)), ()
    )
    assert "hunter2" not in (tmp_path / launch_file.FILE_NAME).read_text()
    kept = launch_file.load(tmp_path).settings
    for name in {each.name for each in fields(profile)} - CHANGED:
        assert getattr(kept, name) == getattr(profile, name)
