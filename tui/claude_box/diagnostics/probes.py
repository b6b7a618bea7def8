"""Writes the shell script that `verify` runs in a box. It changes nothing there."""

import hashlib
import os
import shlex
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

UNTRIED = "untried"
"""The answer of a probe whose tool the box lacks. Nothing is claimed then."""
_COMPARED = 1 << 16

_NO_TOOLS = "verify needs python3 in the box, or else rmdir, head and sha256sum"
_REMOVE = "import os, sys; os.rmdir(sys.argv[1])"
_DIGEST = (
    "import hashlib, sys; "
    f"print(hashlib.sha256(open(sys.argv[1], 'rb').read({_COMPARED})).hexdigest())"
)

# Only `remove`, `digest`, `resolves` and `nests` use more than the shell. An image may lack
# coreutils, but it has Python.
# rmdir asks the mount for write access before it looks for the name. So on a name that
# is not there it fails with EROFS or with ENOENT, and changes nothing either way.
_PRELUDE = rf"""
export LC_ALL=C PATH=/usr/bin:/bin:/usr/local/bin:$PATH
has() {{ for each; do command -v "$each" >/dev/null || return; done; }}
if has rmdir head sha256sum; then
    remove() {{ rmdir -- "$1"; }}
    digest() {{ set -- $(head -c {_COMPARED} -- "$1" | sha256sum); echo "$1"; }}
elif has python3; then
    remove() {{ python3 -ISc "{_REMOVE}" "$1"; }}
    digest() {{ python3 -ISc "{_DIGEST}" "$1"; }}
else
    echo "{_NO_TOOLS}"; exit 1
fi
writable() {{
    if [ -d "$1" ]; then
        case $(remove "$1/.claude-box-probe-$$-none" 2>&1) in
            *"No such file"*) [ -w "$1" ] ;;
            *"Read-only"* | *"denied"*) false ;;
            *) echo unknown; return ;;
        esac
    else
        [ -f "$1" ] && (: >>"$1")
    fi && echo yes || echo no
}}
content() {{
    if [ -S "$1" ]; then echo socket
    elif [ -d "$1" ]; then echo folder
    elif [ -f "$1" ] && [ -r "$1" ]; then digest "$1"
    else echo none
    fi
}}
present() {{ for each; do [ -e "$each" ] || [ -L "$each" ] && echo yes && return; done; echo no; }}
inode() {{ if has ls; then set -- $(ls -diL -- "$1"); echo "$1"; else echo {UNTRIED}; fi; }}
status() {{
    while read -r name value; do
        for each; do [ "$name" = "$each:" ] && echo "$value"; done
    done </proc/self/status
}}
interfaces() {{ while IFS=: read -r name rest; do [ "$rest" ] && echo $name; done </proc/net/dev; }}
resolves() {{
    if ! has getent; then echo {UNTRIED}; return; fi
    set -- $(getent ahostsv4 "$1"); echo "$1"
}}
equals() {{ eval "[ \"\${{$1}}\" = \"\$2\" ]" && echo yes || echo no; }}
nests() {{
    if ! has unshare; then echo {UNTRIED}
    elif unshare -U /bin/sh -c :; then echo yes
    else echo no
    fi
}}
"""

# The kernel puts these in every network namespace once their modules are loaded. All are down.
IDLE_INTERFACES = frozenset(
    ("tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0")
)


@dataclass(frozen=True)
class Probe:
    """One thing to try in the box: a shell function of the script, and its arguments."""

    function: str
    arguments: tuple[str, ...] = ()


def script(probes: Sequence[Probe]) -> bytes:
    """Return a script that prints one line for each probe, and exits when its stdin closes."""
    calls = (shlex.join((probe.function, *probe.arguments)) for probe in probes)
    lines = (f"echo $({call} 2>/dev/null)" for call in calls)
    return os.fsencode("\n".join((_PRELUDE, *lines, "read -r _", "exit 0\n")))


def host_content(path: Path) -> str | None:
    """Return what the `content` probe would print for a host file. None if it is unreadable."""
    try:
        if stat.S_ISSOCK(path.stat().st_mode):
            return "socket"
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return digest(file.read(_COMPARED) or b"")
    except OSError:
        return None


def digest(content: bytes) -> str:
    """Return what the `content` probe would print for a file that holds this."""
    return hashlib.sha256(content[:_COMPARED]).hexdigest()
