"""A profile: what the user asked for, in a file or in flags, before defaults are applied.

A single value that is None was not given. Layers merge in one way, whether they come from
`extends` or from flags: single values override, lists add, maps merge.
"""

from collections.abc import Mapping
from dataclasses import field, fields, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar, get_args

from claude_box.frozen import Frozen
from claude_box.policy.injection import Injection
from claude_box.policy.verdict import Verdict

UNLIMITED = 0
"""A limit that was given as `none`."""


class Access(StrEnum):
    WRITE = "write"
    READ = "read"
    MASK = "mask"
    """A ruling and a guard say `HIDE` for this, with `masked` set."""
    HIDE = "hide"


class Label(StrEnum):
    SECRET = "secret"
    UNTRUSTED = "untrusted"


class Secrets(StrEnum):
    HIDE = "hide"
    MASK = "mask"
    WATCH = "watch"
    SHOW = "show"


class WorkspaceMode(StrEnum):
    READ_ONLY = "ro"
    IN_PLACE = "rw"
    COPY = "copy"


class Layout(StrEnum):
    AUTO = "auto"
    HOST = "host"
    WORKSPACE = "workspace"


class Snapshot(StrEnum):
    AUTO = "auto"
    ALWAYS = "true"
    NEVER = "false"


class NetworkMode(StrEnum):
    AUTO = "auto"
    ALLOWLIST = "allowlist"
    ASK = "ask"
    UNRESTRICTED = "unrestricted"


class Auth(StrEnum):
    BROKER = "broker"
    INSIDE = "inside"


class GitHub(StrEnum):
    READ = "read"
    PUSH = "push"
    OFF = "off"


class EngineName(StrEnum):
    AUTO = "auto"
    BUBBLEWRAP = "bubblewrap"
    PODMAN = "podman"
    DOCKER = "docker"


class AgentName(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"
    GEMINI = "gemini"
    OPENCODE = "opencode"

    @property
    def product(self) -> str:
        """The name that its makers give it."""
        return {"claude": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI"}.get(
            self, self.value
        )


class MountRequest(NamedTuple):
    path: Path
    """Absolute, with symlinks not yet resolved."""
    writable: bool
    name: str | None = None


class PathRule(NamedTuple):
    pattern: str
    """In gitignore's syntax. A leading `/` starts at the box's root, others at /workspace."""
    access: Access | None = None
    label: Label | None = None
    show: bool = False
    """Leave a finding of the scan readable."""


Unset = TypeVar("Unset")
"""What a value is when it was not given: None in a profile, and impossible in a plan."""


class SharedSettings(Frozen, Generic[Unset], kw_only=True):
    """The settings that are fields of both a profile and a plan, with the plan's defaults.

    To add a setting, add a field here and a row to `config/settings.py`.
    """

    agent: AgentName | Unset = AgentName.CLAUDE
    """A box that runs a command has this agent installed too."""
    workspace_mode: WorkspaceMode | Unset = WorkspaceMode.IN_PLACE
    snapshot: Snapshot | Unset = Snapshot.AUTO
    """With `ALWAYS`, a launch is refused if its snapshot cannot be made."""
    layout: Layout | Unset = Layout.AUTO
    secrets: Secrets | Unset = Secrets.HIDE
    engine: EngineName | Unset = EngineName.AUTO
    image: str | None = None
    selinux_label: bool | Unset = True
    auth: Auth | Unset = Auth.BROKER
    find_toolchains: bool | Unset = True
    kept_caches: tuple[Path, ...] = ()
    host_caches: tuple[str, ...] = ()
    index_credentials: bool | Unset = False
    """Give the box the logins in the user's package tools' configuration."""
    inject_index_credentials: bool | Unset = False
    """The gateway adds those logins to requests, unless the box has them."""
    ssh_agent: bool | Unset = False
    github: GitHub | Unset = GitHub.OFF
    notify: str | None = None
    """A line of shell that runs on the host when a session has news."""


if TYPE_CHECKING:
    _UnsetSettings = SharedSettings[None]
else:  # The same fields, but each one that can be unset defaults to None.
    _unset = {f.name: f.type[None] for f in fields(SharedSettings) if Unset in get_args(f.type)}
    _body = {"__annotations__": _unset, **dict.fromkeys(_unset)}
    _UnsetSettings = type("_UnsetSettings", (SharedSettings,), _body, kw_only=True)


class Profile(_UnsetSettings):
    """The settings that a profile or the command line gives. None means not given."""

    description: str | None = None
    workspace: Path | None = None
    mounts: tuple[MountRequest, ...] = ()
    read_only: bool | None = None
    """Every mount is read-only, whatever it asks for."""
    paths: tuple[PathRule, ...] = ()

    network_mode: NetworkMode | None = None
    allow: tuple[str, ...] = ()
    """Host rules and group names."""
    deny: tuple[str, ...] = ()
    hosts: Mapping[str, str] = field(default_factory=dict)
    host_ports: tuple[int, ...] = ()
    publish: tuple[int, ...] = ()
    ca_file: Path | None = None

    outside_roots: Verdict | None = None
    after_secret: Verdict | None = None
    after_untrusted: Verdict | None = None
    tools: Mapping[str, Verdict] = field(default_factory=dict)

    memory: int | None = None
    """Bytes."""
    pids: int | None = None
    timeout: float | None = None
    """Seconds."""
    tokens: int | None = None

    env: Mapping[str, str | None] = field(default_factory=dict)
    """None takes the host's value."""
    inject: tuple[Injection, ...] = ()
    toolchains: tuple[Path, ...] = ()

    model: str | None = None
    prompt: str | None = None
    claude_args: tuple[str, ...] = ()
    user_config: bool | None = None
    """Bring in the user's CLAUDE.md, skills and preferences."""
    from_host: Mapping[str, bool] = field(default_factory=dict)
    """The answers to `setup`: which of the user's hooks, servers, plugins and tokens come along."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """Claude Code's own settings, as JSON values."""
    plugins: tuple[Path, ...] = ()
    mcp_servers: Mapping[str, object] = field(default_factory=dict)

    def merged(self, over: "Profile") -> "Profile":
        """Returns this profile with `over` laid on top.

        A model and arguments are for one agent, so a layer that names another drops them.
        """
        if over.agent not in (None, self.agent or AgentName.CLAUDE):
            return replace(self, agent=over.agent, model=None, claude_args=()).merged(over)
        changes = {}
        for name in (each.name for each in fields(self)):
            below, above = getattr(self, name), getattr(over, name)
            if isinstance(above, tuple):
                above = below + above
            elif isinstance(above, Mapping):
                above = {**below, **above}
            changes[name] = below if above is None else above
        return replace(self, **changes)
