"""Settings that lie in the host's system folders, which a bubblewrap box shares."""

import os
import re
from collections.abc import Mapping

from claude_box.host.untrusted import read_start
from claude_box.policy.layout import File, Grant, is_within

# A Node or a Python installed in /usr keeps its global configuration there.
_CONFIGS = ("etc/npmrc", "local/etc/npmrc", "pip.conf", "local/pip.conf")
_LOGIN = re.compile(rb"_auth|_password|://[^/\s]*@|://\S*\?")
_CA_VARIABLES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
)
_CA_FOLDERS = ("/etc/ssl/cert", "/etc/pki/tls/cert", "/etc/pki/ca-trust/", "/usr/")


def without_logins(usr: str = "/usr") -> Grant:
    """Lays a copy with no login over each such file that has one."""
    copies = []
    for path in map(os.path.realpath, (f"{usr}/{name}" for name in _CONFIGS)):
        lines = (read_start(path, 1 << 20) or b"").splitlines(keepends=True)
        kept = [line for line in lines if not _LOGIN.search(line)]
        if kept != lines and is_within(path, usr):
            copies.append(File(path, b"".join(kept)))
    return Grant("system-logins", placements=tuple(copies))


def certificates(environ: Mapping[str, str]) -> Grant:
    """Tools that bring their own authorities use the system's where the user told them to."""
    env = {n: environ[n] for n in _CA_VARIABLES if environ.get(n, "").startswith(_CA_FOLDERS)}
    summary = f"your {', '.join(env)}" if env else ""
    return Grant("system-certificates", summary, env=env)
