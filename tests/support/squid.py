"""A real Squid on loopback: the company's proxy in tests, and the peer in benchmarks."""

import contextlib
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.servers import wait_for

SQUID = shutil.which("squid", path="/usr/sbin:/usr/local/sbin:/usr/bin:/sbin")
LOGIN = "ann:p%40ss-made-up"
"""As it is written in a URL."""

_CHECK_LOGIN = f"""#!/bin/sh
while read -r user password; do
  case "$user:$password" in {LOGIN}|{LOGIN.replace("%40", "@")}) echo OK;; *) echo ERR;; esac
done
"""
_NEEDS_LOGIN = """
auth_param basic program {folder}/check-login
auth_param basic children 1
acl known proxy_auth REQUIRED
http_access deny !known
"""
_CONFIG = """
http_port 127.0.0.1:{port}
visible_hostname proxy.test
hosts_file {folder}/hosts
dns_nameservers 127.0.0.1
access_log stdio:{folder}/access.log
cache_log {folder}/cache.log
pid_filename none
cache deny all
cache_mem 0
pinger_enable off
max_filedescriptors 4096
http_access allow all
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as sock:
        return sock.getsockname()[1]


class Squid:
    """It alone knows the name `intranet.test`."""

    def __init__(self, folder, login):
        self.port = free_port()
        self.url = f"http://{LOGIN + '@' if login else ''}127.0.0.1:{self.port}"
        self._folder = folder
        folder.chmod(0o777)  # Started by root, Squid changes to a user of its own.
        (folder / "hosts").write_text("127.0.0.1 intranet.test api.test shop.test\n")
        (folder / "check-login").write_text(_CHECK_LOGIN)
        (folder / "check-login").chmod(0o755)
        config = (_NEEDS_LOGIN if login else "") + _CONFIG
        (folder / "squid.conf").write_text(config.format(port=self.port, folder=folder))
        self.process = subprocess.Popen(
            [SQUID, "-N", "-n", f"test{self.port}", "-f", folder / "squid.conf"],
            env={},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    @property
    def requests(self):
        """The method and the target of each request that has ended."""
        lines = (self._folder / "access.log").read_text().splitlines()
        return [tuple(line.split()[5:7]) for line in lines]

    def is_up(self):
        assert self.process.poll() is None, "Squid did not start"
        log = self._folder / "cache.log"
        return log.exists() and "Accepting HTTP" in log.read_text()


@contextlib.contextmanager
def running_squid(login):
    with tempfile.TemporaryDirectory(prefix="squid-") as folder:
        squid = Squid(Path(folder), login)
        try:
            wait_for(squid.is_up)
            yield squid
        finally:
            squid.process.kill()
            squid.process.wait()


@pytest.fixture
def squid():
    if SQUID is None:
        pytest.skip("needs Squid")
    with running_squid(login=True) as proxy:
        yield proxy
