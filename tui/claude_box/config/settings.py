"""The table of settings: for each field of a profile, its key in a file and its flag.

The loader, the saver, the argument grammar, the help and completion all read this table, so a
setting that is added here exists in each of them.
"""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from claude_box.config import values
from claude_box.config.values import Value, member_of
from claude_box.policy.profile import (
    Access,
    Auth,
    EngineName,
    Label,
    NetworkMode,
    PathRule,
    Secrets,
)
from claude_box.policy.verdict import Verdict


class Shape(Enum):
    ONE = auto()
    LIST = auto()
    MAP = auto()
    JSON = auto()
    """A map that is handed to Claude Code as it is."""
    MOUNTS = auto()
    PATHS = auto()


class Setting(NamedTuple):
    field: str
    key: str
    """With a dot after its section, if it is in one."""
    value: Value = values.WORD
    shape: Shape = Shape.ONE
    flag: str | None = None
    """A flag that takes the value."""
    switches: Mapping[str, object] = {}
    """Flags that each stand for one value."""
    name: Value = values.WORD
    """In a map, what the names are."""
    joiner: str = "="
    """In a map's flag, what stands between the name and the value."""
    bare: bool = False
    """In a map, a name may stand alone."""


def _switch(name: str, key: str, flag: str) -> Setting:
    return Setting(name, key, values.SWITCH, switches={f"--{flag}": True, f"--no-{flag}": False})


_VERDICT = member_of(Verdict)

SETTINGS = (
    Setting("description", "description", values.TEXT),
    Setting("workspace", "workspace.path", values.HOST_PATH),
    Setting(
        "workspace_writable",
        "workspace.mode",
        values.MODE,
        switches={"--ro-workspace": False, "--rw-workspace": True},
    ),
    Setting("mounts", "mounts", shape=Shape.MOUNTS),
    _switch("read_only", "read_only", "read-only"),
    Setting("paths", "paths", shape=Shape.PATHS),
    Setting("secrets", "secrets", member_of(Secrets), flag="--secrets"),
    Setting(
        "network_mode",
        "network.mode",
        member_of(NetworkMode),
        flag="--network",
        switches={
            "--ask": NetworkMode.ASK,
            "--no-ask": NetworkMode.ALLOWLIST,
            "--unrestricted-network": NetworkMode.UNRESTRICTED,
        },
    ),
    Setting("allow", "network.allow", values.HOST_RULE, Shape.LIST, "--allow"),
    Setting("deny", "network.deny", values.HOST_RULE, Shape.LIST, "--deny"),
    Setting(
        "hosts",
        "network.hosts",
        values.ADDRESS,
        Shape.MAP,
        "--add-host",
        name=values.HOST_NAME,
        joiner=":",
    ),
    Setting("host_ports", "network.host_ports", values.PORT, Shape.LIST, "--host-port"),
    Setting("publish", "network.publish", values.PORT, Shape.LIST, "--publish"),
    Setting("ca_file", "network.ca_file", values.HOST_PATH, flag="--ca-file"),
    Setting("outside_roots", "policy.outside_roots", _VERDICT, flag="--outside-roots"),
    Setting("after_secret", "policy.after_secret", _VERDICT, flag="--after-secret"),
    Setting("after_untrusted", "policy.after_untrusted", _VERDICT, flag="--after-untrusted"),
    Setting("tools", "policy.tools", _VERDICT, Shape.MAP, "--tool", name=values.TOOL),
    Setting("memory", "limits.memory", values.SIZE, flag="--memory"),
    Setting("pids", "limits.pids", values.PIDS, flag="--pids"),
    Setting("timeout", "limits.timeout", values.DURATION, flag="--timeout"),
    Setting("engine", "engine", member_of(EngineName), flag="--engine"),
    Setting("image", "image", values.IMAGE, flag="--image"),
    _switch("selinux_label", "selinux_label", "selinux-label"),
    Setting("auth", "auth", member_of(Auth), flag="--auth"),
    Setting("env", "env", values.TEXT, Shape.MAP, "--env", name=values.VARIABLE, bare=True),
    _switch("find_toolchains", "toolchains.find", "find-toolchains"),
    Setting("toolchains", "toolchains.add", values.HOST_PATH, Shape.LIST, "--toolchain"),
    _switch("index_credentials", "index_credentials", "index-credentials"),
    _switch("ssh_agent", "ssh_agent", "ssh-agent"),
    Setting("model", "claude.model", flag="--model"),
    Setting("prompt", "claude.prompt", values.TEXT, flag="--prompt"),
    Setting("claude_args", "claude.args", values.TEXT, Shape.LIST),
    _switch("user_config", "claude.user_config", "user-config"),
    Setting("settings", "claude.settings", shape=Shape.JSON),
    Setting("plugins", "claude.plugins", values.HOST_PATH, Shape.LIST),
    Setting("mcp_servers", "claude.mcp_servers", shape=Shape.JSON),
)

PATH_FLAGS = {
    "--hide": PathRule("", access=Access.HIDE),
    "--protect": PathRule("", access=Access.READ),
    "--write": PathRule("", access=Access.WRITE),
    "--show": PathRule("", show=True),
    "--watch": PathRule("", label=Label.SECRET),
    "--untrusted": PathRule("", label=Label.UNTRUSTED),
}
"""The rule that each flag makes of its pattern."""
