"""git's config syntax, read as git reads it."""

import os
import subprocess

from claude_box.host.git import repoconfig

AWKWARD = (
    b'\xef\xbb\xbf[Core] HooksPath = "my hooks" ; comment\r\n'
    b"\tbare\n# [core]\n#\tpager = no\n"
    b'\teditor = vi \\\n-e "#1" \\"x\\"\\t# comment\n'
    b'[remote "Up.stream"][alias]\n x=!a;b\n'
    b'[includeIf "gitdir:~/a b/"]\n  path=more\n[old.Style]\nkey=\n'
)


def test_settings_read_as_git_reads_them(tmp_path):
    (tmp_path / "config").write_bytes(AWKWARD)
    listed = subprocess.check_output(["git", "config", "-zlf", tmp_path / "config"], text=True)
    rows = [(row + "\ntrue").split("\n")[:2] for row in listed.split("\0")[:-1]]
    assert list(map(list, repoconfig.parse(AWKWARD))) == rows


def test_includes_are_followed_without_looping_or_blocking(tmp_path):
    (tmp_path / "config").write_text("[include]\npath=~/more\npath=fifo\npath=missing\n")
    (tmp_path / "more").write_text('[includeIf "x"]\npath=./config\n[core]\nhooksPath=h\n')
    os.mkfifo(tmp_path / "fifo")
    config = repoconfig.read_config([f"{tmp_path}/config"], str(tmp_path))
    assert set(config.values("core.hookspath")) == {"h"}
    assert f"{tmp_path}/missing" in config.files
