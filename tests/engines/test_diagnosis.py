"""The fix that is named when bubblewrap cannot make a box."""

import pytest

from claude_box.engines.diagnosis import explain

NO_MAP = "bwrap: setting up uid map: Permission denied"


@pytest.mark.parametrize(
    ("setting", "value", "fix"),
    [
        ("kernel/apparmor_restrict_unprivileged_userns", "1", "apparmor_parser"),
        ("kernel/apparmor_restrict_unprivileged_userns", "0", "--engine podman"),
        ("kernel/unprivileged_userns_clone", "0", "unprivileged_userns_clone=1"),
        ("user/max_user_namespaces", "0", "max_user_namespaces=10000"),
    ],
)
def test_setting_that_is_in_the_way_gets_its_fix(tmp_path, setting, value, fix):
    (tmp_path / setting).parent.mkdir()
    (tmp_path / setting).write_text(f"{value}\n")
    message = str(explain(NO_MAP, tmp_path))
    assert NO_MAP in message
    assert fix in message
    assert fix not in str(explain("bwrap: Can't find source path /srv/gone", tmp_path))
