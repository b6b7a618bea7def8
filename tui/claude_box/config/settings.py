"""The table of settings: for each one, its key in a profile, its flags and its line of help.

The loader, the saver, the argument grammar, the help and completion all read this table. Planning
copies each value to the field of the same name in the plan, whose default holds otherwise.
"""

from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from claude_box.config import values
from claude_box.config.values import Value, member_of
from claude_box.policy.profile import (
    Access,
    AgentName,
    Auth,
    EngineName,
    GitHub,
    Label,
    Layout,
    NetworkMode,
    PathRule,
    Profile,
    Secrets,
    Snapshot,
    WorkspaceMode,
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
    """Its key in a profile. A dot follows its section, if it is in one."""
    value: Value = values.WORD
    shape: Shape = Shape.ONE
    flag: str | None = None
    """A flag that takes the value."""
    metavar: str = ""
    """What the help calls the flag's value. By default it lists the choices."""
    switches: Mapping[str, object] = {}
    """Flags that each stand for one value."""
    help: str = ""
    name: Value = values.WORD
    """In a map, what the names are."""
    joiner: str = "="
    """In a map's flag, what stands between the name and the value."""
    bare: bool = False
    """In a map, a name may stand alone."""
    runs_on_host: Callable[[Any], bool] = lambda _: False
    """Whether the given value names a program that the host runs. No project's file may."""
    takes: Callable[[Any], Iterable[str]] = lambda _: ()
    """The host's variables, files and logins that one value or entry uses, in words."""


def _flag(
    field: str, key: str, value: Value, usage: str, help: str, shape: Shape = Shape.ONE, **more: Any
) -> Setting:
    """Makes a row whose flag takes a value. `usage` is spelled as in the help: `--pids N`."""
    flag, _, metavar = usage.partition(" ")
    return Setting(field, key, value, shape, flag, metavar, help=help, **more)


def _switch(field: str, key: str, flag: str, help: str) -> Setting:
    """Makes a row that `--FLAG` turns on and `--no-FLAG` turns off."""
    switches = {flag: True, flag.replace("--", "--no-"): False}
    return Setting(field, key, values.SWITCH, switches=switches, help=help)


_VERDICT = member_of(Verdict)

# fmt: off
SETTINGS = (
    Setting("description", "description", values.TEXT),
    Setting("workspace", "workspace.path", values.HOST_PATH),
    Setting("workspace_mode", "workspace.mode", member_of(WorkspaceMode),
            switches={"--copy": WorkspaceMode.COPY,
                      "--ro-workspace": WorkspaceMode.READ_ONLY,
                      "--rw-workspace": WorkspaceMode.IN_PLACE},
            help="the box works in a copy, only reads, or works in place (the default)"),
    Setting("snapshot", "snapshot", values.SNAPSHOT,
            switches={"--snapshot": Snapshot.ALWAYS, "--no-snapshot": Snapshot.NEVER},
            help="record changes for diff and undo (by default, only for an agent)"),
    _flag("layout", "layout", member_of(Layout), "--layout",
          "mounts are at their host paths, or at /workspace and /mnt (auto: host if interactive)"),
    Setting("mounts", "mounts", shape=Shape.MOUNTS),
    _switch("read_only", "read_only", "--read-only", "make every mount read-only"),
    Setting("paths", "paths", shape=Shape.PATHS),
    _flag("secrets", "secrets", member_of(Secrets), "--secrets",
          "what secret-shaped files get (hide)"),

    _flag("network_mode", "network.mode", member_of(NetworkMode), "--network",
          "for a host with no rule: ask, deny, or allow and log it (by default, ask on a terminal)",
          switches={"--ask": NetworkMode.ASK,
                    "--no-ask": NetworkMode.ALLOWLIST,
                    "--unrestricted-network": NetworkMode.UNRESTRICTED}),
    _flag("allow", "network.allow", values.HOST_RULE, "--allow RULE",
          "[METHOD] HOST[:PORT][/PATH], *.DOMAIN, github, pypi, npm, go...", Shape.LIST),
    _flag("deny", "network.deny", values.HOST_RULE, "--deny RULE",
          "never reach this, whatever allows it", Shape.LIST),
    _flag("hosts", "network.hosts", values.ADDRESS, "--add-host NAME:IP",
          "resolve NAME to IP; NAME still needs a rule", Shape.MAP,
          name=values.HOST_NAME, joiner=":"),
    _flag("host_ports", "network.host_ports", values.PORT, "--host-port PORT",
          "a port of the host appears in the box", Shape.LIST),
    _flag("publish", "network.publish", values.PORT, "--publish PORT",
          "a port of the box appears on the host", Shape.LIST),
    _flag("ca_file", "network.ca_file", values.HOST_PATH, "--ca-file FILE",
          "also trust these certificate authorities"),

    _flag("outside_roots", "policy.outside_roots", _VERDICT, "--outside-roots",
          "file tools on paths under no mount (deny)"),
    _flag("after_secret", "policy.after_secret", _VERDICT, "--after-secret",
          "the network, once a secret was read (deny)"),
    _flag("after_untrusted", "policy.after_untrusted", _VERDICT, "--after-untrusted",
          "the network, after untrusted input (allow)"),
    _flag("tools", "policy.tools", _VERDICT, "--tool NAME=VERDICT",
          "allow, ask or deny a tool, or a pattern such as mcp__*", Shape.MAP, name=values.TOOL),

    _flag("memory", "limits.memory", values.SIZE, "--memory SIZE", "as 512m or none (4g)"),
    _flag("pids", "limits.pids", values.PIDS, "--pids N", "the most processes, or none (2048)"),
    _flag("timeout", "limits.timeout", values.DURATION, "--timeout DURATION",
          "end the session after 90s, 30m, 1h30m... (none)"),
    _flag("tokens", "limits.tokens", values.TOKENS, "--budget TOKENS",
          "refuse model requests after 500k, 2m... tokens (none)"),
    Setting("notify", "notify", values.WORD, runs_on_host=bool),

    _flag("engine", "engine", member_of(EngineName), "--engine", "auto takes the first that works"),
    _flag("image", "image", values.IMAGE, "--image IMAGE", "containers: your own image"),
    _switch("selinux_label", "selinux_label", "--selinux-label",
            "containers: relabel mounts for SELinux (on)"),
    _flag("auth", "auth", member_of(Auth), "--auth",
          "the gateway adds the credential (the default), or the box holds it"),
    _flag("env", "env", values.TEXT, "--env NAME[=VALUE]",
          "set a variable, or pass on the host's", Shape.MAP, name=values.VARIABLE, bare=True),
    _flag("inject", "inject", values.INJECTION, "--inject NAME@HOST",
          "$NAME is a placeholder; the gateway sends the real value to HOST[:PORT]", Shape.LIST,
          runs_on_host=lambda entries: any(each.command for each in entries),
          takes=lambda each: [f"your {each.name} from {each.source}, for {', '.join(each.hosts)}"]),
    _switch("find_toolchains", "toolchains.find", "--find-toolchains",
            "bring in tools from your home and /opt (on)"),
    _flag("toolchains", "toolchains.add", values.HOST_PATH, "--toolchain DIR",
          "a folder of tools, read-only and on PATH", Shape.LIST),
    _flag("kept_caches", "caches.keep", values.HOST_PATH, "--keep-cache DIR",
          "another folder of the box's home lasts for this workspace", Shape.LIST),
    _flag("host_caches", "caches.from_host", values.PACKAGE_CACHE, "--host-cache TOOL",
          "copy in your own package cache of npm, go, cargo...", Shape.LIST),
    _switch("index_credentials", "index_credentials", "--index-credentials",
            "give the box your package index logins (off)"),
    _switch("inject_index_credentials", "inject_index_credentials", "--inject-index-credentials",
            "use those logins, and keep them out of the box (off)"),
    _switch("ssh_agent", "ssh_agent", "--ssh-agent", "give the box your ssh agent (off)"),
    _flag("github", "github", values.GITHUB, "--github [=read|push]",
          "git and gh use your GitHub login, unseen, for this repository alone (off)",
          switches={"--github": GitHub.READ, "--no-github": GitHub.OFF},
          takes=lambda level: [f"your GitHub login, to {level} in this repository alone"]
          * (level is not GitHub.OFF)),

    _flag("agent", "agent", member_of(AgentName), "--agent", "the agent in the box (claude)"),
    _flag("model", "claude.model", values.WORD, "--model MODEL", "the agent's model"),
    _flag("prompt", "claude.prompt", values.TEXT, "--prompt TEXT",
          "the first message of an interactive run"),
    Setting("claude_args", "claude.args", values.TEXT, Shape.LIST),
    _switch("user_config", "claude.user_config", "--user-config",
            "bring in your CLAUDE.md, skills and preferences (on)"),
    Setting("from_host", "claude.from_host", values.SWITCH, Shape.MAP, name=values.TEXT),
    Setting("settings", "claude.settings", shape=Shape.JSON),
    Setting("plugins", "claude.plugins", values.HOST_PATH, Shape.LIST),
    Setting("mcp_servers", "claude.mcp_servers", shape=Shape.JSON),
)
# fmt: on


def host_commands(profile: Profile) -> list[str]:
    """Returns the key of each setting by which this profile runs a program on the host."""
    given = ((setting, getattr(profile, setting.field)) for setting in SETTINGS)
    return [setting.key for setting, value in given if value and setting.runs_on_host(value)]


PATH_FLAGS = {
    "--hide": PathRule("", access=Access.HIDE),
    "--mask": PathRule("", access=Access.MASK),
    "--protect": PathRule("", access=Access.READ),
    "--write": PathRule("", access=Access.WRITE),
    "--show": PathRule("", show=True),
    "--watch": PathRule("", label=Label.SECRET),
    "--untrusted": PathRule("", label=Label.UNTRUSTED),
}
"""The rule that each flag makes of its pattern."""
