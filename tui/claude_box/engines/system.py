"""The parts of the host's system that a bubblewrap box gets, read-only."""

import fnmatch
import os
import pwd
from pathlib import Path

from claude_box.errors import BoxError
from claude_box.policy.box_network import RESOLVER
from claude_box.policy.layout import Bind, File, Link, Placement, Scratch, is_within

HOSTNAME = "claude-box"
PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")
PROFILE_PATH = "/run/current-system/sw/bin"
"""Where NixOS has its programs."""
_SHOWN_WHOLE = ("/usr", "/nix/store", "/gnu/store")

# Named one by one: the rest of /etc has passwords and keys, which a box started by root can read.
# Links from /usr lead to some of those, such as /etc/environment and /etc/ssl/private.
_PARTS = {
    "/": "usr bin sbin lib lib32 lib64 libx32",
    "/nix": "store",
    "/gnu": "store",
    "/run": "current-system",
    "/etc": """
        alternatives ld.so.cache ld.so.conf ld.so.conf.d ld-musl-* os-release debian_version
        localtime timezone locale.alias locale.conf terminfo inputrc shells bash.bashrc
        ca-certificates crypto-policies gai.conf protocols services mime.types magic
        fonts python3* perl java java-* vim manpath.config static zoneinfo
        groff texmf xml sgml ghostscript papersize ImageMagick-* matplotlibrc
        m2.conf ant.conf ant.d jvm jvm-common clang ocamlfind.conf ocamlfind.conf.d
    """,
    "/etc/maven": "m2.conf logging toolchains.xml",
    "/etc/R": "Makeconf Renviron ldpaths javaconf",
    "/etc/X11": "rgb.txt",
    "/etc/dotnet": "install_location install_location_x64 install_location_arm64",
    "/etc/ssl": "certs cert.pem ca-bundle.pem openssl.cnf trust-source",
    "/etc/pki": "ca-trust java",
    "/etc/pki/tls": "certs cert.pem openssl.cnf openssl.d",
    "/var/lib": "ca-certificates",
}


def identity() -> tuple[str, int, int]:
    """The name, user id and group id in the box. Claude Code will not skip prompts as uid 0."""
    try:
        name = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        name = "user"
    return name, os.getuid() or 1000, os.getgid() or 1000


def shell() -> str:
    return "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"


def own_parts(home: str, uid: int, gid: int, login_shell: str) -> tuple[Placement, ...]:
    """What every box has, whichever system it runs on: its one account, and its empty folders."""
    if not os.path.isabs(home) or any(is_within(f"/{part}", home) for part in ("usr", "etc")):
        raise BoxError(
            f"HOME is empty, relative or a system folder, so the box can have no home at {home}",
            "Set HOME to your home folder.",
        )
    name = identity()[0]
    made = {
        "passwd": f"{name}:x:{uid}:{gid}::{home}:{login_shell}\nnobody:x:65534:65534::/:/bin/false",
        "group": f"{name}:x:{gid}:\nnogroup:x:65534:",
        "hosts": f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost",
        "resolv.conf": f"nameserver {RESOLVER}",
    }
    return (
        *(File(f"/etc/{file}", os.fsencode(text + "\n")) for file, text in made.items()),
        *map(Scratch, ("/tmp", "/var/tmp", home)),
    )


def system_placements(home: str) -> tuple[Placement, ...]:
    _, uid, gid = identity()
    switch = File("/etc/nsswitch.conf", b"passwd: files\ngroup: files\nhosts: files dns\n")
    return (*_host_parts(), switch, *own_parts(home, uid, gid, shell()))


def _host_parts() -> list[Placement]:
    parts: list[Placement] = []
    for folder, patterns in _PARTS.items():
        if not os.path.isdir(folder):
            continue
        real_folder = os.path.realpath(folder)
        for pattern in patterns.split():
            names = fnmatch.filter(os.listdir(folder), pattern) if "*" in pattern else [pattern]
            for path in filter(os.path.exists, (os.path.join(folder, name) for name in names)):
                # A link stays one where it can: programs read the time zone's name from it.
                is_link = os.path.islink(path)
                real = os.path.realpath(path) if is_link else real_folder + path[len(folder) :]
                if is_link and any(is_within(real, each) for each in _SHOWN_WHOLE):
                    parts.append(Link(path, real))
                else:
                    parts.append(Bind(Path(real), path))
    return parts
