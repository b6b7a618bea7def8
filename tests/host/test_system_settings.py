"""Logins in the global configuration of a Node or Python that is installed in /usr."""

from claude_box.host.system_settings import without_logins
from claude_box.policy.layout import File


def test_a_system_file_with_a_login_is_covered_by_a_copy_without_it(tmp_path):
    npmrc = tmp_path / "etc/npmrc"
    npmrc.parent.mkdir()
    npmrc.write_text("fund=false\n//mirror.test/:_authToken=made-up\n")
    (tmp_path / "pip.conf").write_text("[global]\nindex-url = https://mirror.test/\n")
    grant = without_logins(str(tmp_path), str(tmp_path / "etc"))
    assert grant.placements == (File(str(npmrc), b"fund=false\n"),)
