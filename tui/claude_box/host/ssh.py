"""Lets ssh in a box use the gateway, the host keys that the user trusts, and their agent."""

import base64
import hmac
import os
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from claude_box.errors import BoxError
from claude_box.host.links import read_if_clear
from claude_box.policy.hosts import HostRule
from claude_box.policy.layout import TOOLS, Bind, File, Grant
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import PROXY_PORT, Plan
from claude_box.text import counted, tilde

_PROXY = f"{TOOLS}/ssh_proxy.sh"
_KNOWN_HOSTS = f"{TOOLS}/known_hosts"
_AGENT = f"{TOOLS}/ssh-agent.sock"
_MOST_BYTES = 4 << 20

_CONFIG = f"""\
Host * !localhost !127.0.0.1
    ProxyCommand {_PROXY} {PROXY_PORT} %h %p
Host *
    GlobalKnownHostsFile {_KNOWN_HOSTS}
    StrictHostKeyChecking accept-new
    UpdateHostKeys no
"""


def grant(plan: Plan) -> Grant:
    """Give the box only those lines of the user's ssh files that are about allowed hosts."""
    rules = [rule for rule in plan.network.allow if rule.port and not rule.is_narrow]
    keys: list[str] = []
    aliases: list[str] = []
    if rules:
        files = (plan.home / ".ssh/known_hosts", Path("/etc/ssh/ssh_known_hosts"))
        keys = [line for file in files for line in _lines(file, plan) if _is_key_of(line, rules)]
        aliases = list(_aliases(_lines(plan.home / ".ssh/config", plan), rules))
    placements = [
        File(_PROXY, Path(__file__).with_name("ssh_proxy.sh").read_bytes(), executable=True),
        File("/etc/ssh/ssh_config", os.fsencode("".join(aliases) + _CONFIG)),
    ]
    given = [counted(len(keys), "public host key")] if keys else []
    given += [counted(len(aliases), "Host section")] if aliases else []
    if keys:
        placements.append(File(_KNOWN_HOSTS, os.fsencode("\n".join(keys) + "\n")))
    summary = f"{' and '.join(given)} of allowed hosts, from your ssh files" if given else ""
    return Grant("ssh", summary, tuple(placements))


def agent(environ: Mapping[str, str]) -> Grant:
    socket = Path(environ.get("SSH_AUTH_SOCK", ""))
    if not socket.is_socket():
        raise BoxError(
            "--ssh-agent needs a running agent, and SSH_AUTH_SOCK names none",
            'Start one and add a key: eval "$(ssh-agent)"; ssh-add',
        )
    return Grant(
        "ssh-agent",
        f"your ssh agent at {tilde(socket)}: the box can sign with each of its keys",
        (Bind(socket.resolve(), _AGENT),),
        {"SSH_AUTH_SOCK": _AGENT},
        briefing="ssh authenticates through the user's agent; there are no key files.",
    )


def host_name(alias: str, plan: Plan) -> str:
    """Return the host that the user's ssh config gives a name, or else that name."""
    for section in _sections(_lines(plan.home / ".ssh/config", plan)):
        patterns = section.get("host", "").lower().split()
        matches = {p.startswith("!") for p in patterns if fnmatchcase(alias, p.removeprefix("!"))}
        if matches == {False} and "hostname" in section:
            return section["hostname"].strip('"').replace("%h", alias)
    return alias


def _lines(file: Path, plan: Plan) -> list[str]:
    mounts = untrusted_folders(plan.mounts)
    return os.fsdecode(read_if_clear(file, mounts, _MOST_BYTES)).splitlines()


def _is_key_of(line: str, rules: list[HostRule]) -> bool:
    words = line.split()
    if len(words) < 3 or line.startswith("#"):
        return False
    hosts = words[1] if words[0].startswith("@") else words[0]
    names = [r.host if r.port == 22 else f"[{r.host}]:{r.port}" for r in rules if not r.wildcard]
    if hosts.startswith("|1|"):
        return _is_hash_of(hosts, names)
    for pattern in hosts.lower().split(","):
        host, _, port = pattern.removeprefix("[").partition("]:")
        if any(rule.names(host) and str(rule.port) == (port or "22") for rule in rules):
            return True
        if any(fnmatchcase(name, pattern.replace("[", "[[]")) for name in names):
            return True
    return False


def _is_hash_of(hashed: str, names: list[str]) -> bool:
    try:
        salt, digest = map(base64.b64decode, hashed.split("|")[2:])
    except ValueError:
        return False
    return any(hmac.digest(salt, name.encode(), "sha1") == digest for name in names)


def _sections(lines: list[str]) -> list[dict[str, str]]:
    sections: list[dict[str, str]] = [{}]
    for line in lines:
        if setting := re.fullmatch(r"\s*(\w+)[\s=]+([^#]*[^#\s])\s*(?:#.*)?", line):
            key = setting[1].lower()
            if key in ("host", "match"):
                sections.append({})
            if key in ("host", "hostname", "user", "port"):
                sections[-1].setdefault(key, setting[2])
    return sections


def _aliases(lines: list[str], rules: list[HostRule]) -> Iterator[str]:
    """Keep the name, user and port of each `Host` section that leads to an allowed host."""
    for section in _sections(lines):
        hosts = section.get("hostname", section.get("host", "")).lower().split()
        if "host" in section and any(rule.names(host) for rule in rules for host in hosts):
            yield "".join(f"{key} {value}\n" for key, value in section.items())
