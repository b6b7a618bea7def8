"""A full table is named as what it is, though the kernel gives two of them the same errno."""

import subprocess
import sys

import pytest

START = "from claude_box.host.inotify import Inotify; import resource\n{}\nInotify()"
FULL = {
    "ulimit -n": "resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))",
    "fs.inotify.max_user_instances": "open('/proc/sys/user/max_inotify_instances', 'w').write('0')",
}


@pytest.mark.parametrize("remedy", FULL)
def test_a_full_table_is_named(remedy):
    # In a user namespace of its own, so that the machine's limit stays as it is.
    command = ["unshare", "--user", "--map-root-user", sys.executable, "-c"]
    done = subprocess.run([*command, START.format(FULL[remedy])], capture_output=True, text=True)
    assert "LimitReached" in done.stderr
    assert remedy in done.stderr.splitlines()[-1]
