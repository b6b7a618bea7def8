"""The description of the user's terminal, where the box's system would not have it.

kitty, Ghostty and others keep theirs in the home or beside the program.
"""

import re
from collections.abc import Mapping

from claude_box.host.links import read_if_clear
from claude_box.policy.layout import File, Grant
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import Plan

_SYSTEM = ("/etc/terminfo", "/lib/terminfo", "/usr/share/terminfo")
_MAGIC = (b"\x1a\x01", b"\x1e\x02")
_MOST_BYTES = 1 << 15


def grants(plan: Plan, environ: Mapping[str, str], uses_host_system: bool) -> list[Grant]:
    name = environ.get("TERM", "")
    folders = [environ.get("TERMINFO", ""), f"{plan.home}/.terminfo"]
    folders += environ.get("TERMINFO_DIRS", "").split(":")
    folders += () if uses_host_system else _SYSTEM
    for folder in filter(None, folders) if re.fullmatch(r"\w[\w.+-]*", name) else ():
        file = f"{folder}/{name[0]}/{name}"
        content = read_if_clear(file, untrusted_folders(plan.mounts), _MOST_BYTES)
        if content.startswith(_MAGIC):
            copy = File(f"{plan.home}/.terminfo/{name[0]}/{name}", content, writable=True)
            return [Grant("terminfo", f"the description of your terminal, {name}", (copy,))]
    return []
