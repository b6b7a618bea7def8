"""Settings that lie in the host's system folders, which a bubblewrap box shares."""

import glob
import os
import re
from collections.abc import Mapping

from claude_box.host.untrusted import read_start
from claude_box.policy.layout import File, Grant, is_within

# A Node or a Python installed in /usr keeps its global configuration there.
_CONFIGS = ("etc/npmrc", "local/etc/npmrc", "pip.conf", "local/pip.conf")
_LOGIN = re.compile(rb"_auth|_password|://[^/\s]*@|://\S*\?")
_MAVEN_SETTINGS = "maven/settings.xml"
_MAVEN_PRIVATE = re.compile(
    rb"<!--.*?-->|<(servers|proxies|properties)\b(?:[^>]*/>|(?:<!--.*?-->|.)*?(?:</\1\s*>|\Z))",
    re.DOTALL,
)
_IN_URL = re.compile(rb"(?<=://)[^/\s<]*@|(?<=[\w/])\?[^\s<>]+(?=\s*</url)")
_JMX_PASSWORDS = "java-*/management/jmxremote.password"
_CA_VARIABLES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "NIX_SSL_CERT_FILE",
)
_CA_FOLDERS = (
    "/etc/ssl/cert",
    "/etc/pki/tls/cert",
    "/etc/pki/ca-trust/",
    "/usr/",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ca-certificates/",
    "/var/lib/ca-certificates/",
    "/nix/store/",
)


def without_logins(usr: str = "/usr", etc: str = "/etc") -> Grant:
    """Give the box a copy without logins of each system file that may have one."""
    copies = []
    for path in map(os.path.realpath, (f"{usr}/{name}" for name in _CONFIGS)):
        lines = (read_start(path, 1 << 20) or b"").splitlines(keepends=True)
        kept = [line for line in lines if not _LOGIN.search(line)]
        if kept != lines and is_within(path, usr):
            copies.append(File(path, b"".join(kept)))
    passwords = glob.glob(f"{etc}/{_JMX_PASSWORDS}")
    copies += [File(path, b"") for path in passwords if not os.path.islink(path)]
    maven = f"{etc}/{_MAVEN_SETTINGS}"
    if settings := read_start(os.path.realpath(maven), 1 << 20):
        copies.append(File(maven, maven_without_logins(settings)))
    return Grant("system-logins", placements=tuple(copies))


def maven_without_logins(settings: bytes) -> bytes:
    """Maven's settings without comments, the sections that hold logins, and logins in URLs."""
    if b"<settings" not in settings:  # As in UTF-16, where nothing below would match.
        return b"<settings/>\n"
    return _IN_URL.sub(b"", _MAVEN_PRIVATE.sub(b"", settings))


def certificates(environ: Mapping[str, str]) -> Grant:
    """Pass on the CA variables that point into the system folders that the box has."""
    env = {n: environ[n] for n in _CA_VARIABLES if environ.get(n, "").startswith(_CA_FOLDERS)}
    summary = f"your {', '.join(env)}" if env else ""
    return Grant("system-certificates", summary, env=env)
