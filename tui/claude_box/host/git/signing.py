"""Lets git in a box sign with the user's ssh key, through their agent, or says why it will not."""

import os
import re
from typing import NamedTuple

from claude_box.host.git.gitsettings import GitSettings
from claude_box.host.git.repoconfig import as_path
from claude_box.host.untrusted import read_start, real_path

_SWITCHES = {"commit.gpgsign": "commits", "tag.gpgsign": "tags", "tag.forcesignannotated": "tags"}
_PUBLIC_KEY = r"(?:key::)?((?:ssh|ecdsa|sk)-[\w@.-]+ [A-Za-z0-9+/]+=*)(?:\s|$)"
_MOST_BYTES = 16 << 10


class Signing(NamedTuple):
    settings: dict[str, str]
    """What the box's git gets."""
    signs_commits: bool = False
    note: str | None = None


def for_box(settings: GitSettings, work_tree: str, home: str, *, has_agent: bool) -> Signing:
    wanted = [key for key in _SWITCHES if key in settings and _is_true(settings[key].value)]
    uses_ssh = "gpg.format" in settings and settings["gpg.format"].value == "ssh"
    key = _key_settings(settings, work_tree, home) if uses_ssh else {}
    if key and has_agent:
        # Another program, such as a password manager's, would need more of the host than the agent.
        made = {"gpg.format": "ssh", "gpg.ssh.program": "ssh-keygen", **key}
        return Signing(made | dict.fromkeys(wanted, "true"), "commit.gpgsign" in wanted)
    if not wanted:
        return Signing({})
    if not uses_ssh:
        reason = "only an ssh key can sign there, and yours is not one"
    elif not key:
        reason = "user.signingKey is no public ssh key, nor a file with one beside it"
    else:
        reason = "add --ssh-agent to sign with your ssh key"
    what = " and ".join(dict.fromkeys(_SWITCHES[each] for each in wanted))
    note = f"{what} made in the box will not be signed: {reason}"
    return Signing(dict.fromkeys(wanted, "false"), note=note)


def _key_settings(settings: GitSettings, work_tree: str, home: str) -> dict[str, str]:
    if given := settings.get("user.signingkey"):
        key = _public_key(given.value, work_tree, home)
        return {"user.signingkey": f"key::{key}"} if key else {}
    command = settings.get("gpg.ssh.defaultkeycommand")
    is_agents_first = command is not None and command.value.split() == ["ssh-add", "-L"]
    return {"gpg.ssh.defaultkeycommand": "ssh-add -L"} if is_agents_first else {}


def _public_key(value: str, work_tree: str, home: str) -> str | None:
    """Take a key, or read it from a file. Nothing but a public key is ever returned."""
    path = as_path(value, work_tree, home)
    found = re.match(_PUBLIC_KEY, value)
    for file in (f"{path}.pub", path):
        if not found and (real := real_path(file)):
            found = re.match(_PUBLIC_KEY, os.fsdecode(read_start(real, _MOST_BYTES) or b""))
    return found[1] if found else None


def _is_true(value: str) -> bool:
    return value.lower() in ("true", "yes", "on", "1")
