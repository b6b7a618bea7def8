"""The plan: one frozen account of a session, from which everything else is derived.

Mounts, gateway rules, verdicts, probes and the launcher's summary all read it, so they cannot
disagree. It holds no credential of Claude Code's.
"""

from collections.abc import Mapping
from dataclasses import field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Never

from claude_box.policy.hosts import HostRule
from claude_box.policy.injection import Injection
from claude_box.policy.mounts import Mount
from claude_box.policy.origin import Origin, Resumed
from claude_box.policy.profile import (
    NetworkMode,
    PathRule,
    SharedSettings,
    Snapshot,
    WorkspaceMode,
)
from claude_box.policy.verdict import Verdict

if TYPE_CHECKING:
    from claude_box.policy.github import Repository

WORKSPACE = "/workspace"

# On the box's own loopback, below the ephemeral range and away from what dev servers choose.
PROXY_PORT = 24680
BROKER_PORT = 24681
HOOK_PORT = 24682


class Runs(StrEnum):
    """What runs in a box."""

    AGENT = "agent"
    EXEC = "exec"
    SHELL = "shell"
    LOGIN = "login"
    REFRESH = "refresh"
    """The login box, renewing a login's token."""


class Network(NamedTuple):
    mode: NetworkMode = NetworkMode.ALLOWLIST
    """Never `AUTO`."""
    allow: tuple[HostRule, ...] = ()
    deny: tuple[HostRule, ...] = ()
    hosts: Mapping[str, str] = {}
    """Canonical name to IP address."""
    host_ports: tuple[int, ...] = ()
    publish: tuple[int, ...] = ()
    ca_file: Path | None = None


class Policy(NamedTuple):
    outside_roots: Verdict = Verdict.DENY
    after_secret: Verdict = Verdict.DENY
    after_untrusted: Verdict = Verdict.ALLOW
    tools: Mapping[str, Verdict] = {}


class Limits(NamedTuple):
    """None is no limit."""

    memory: int | None = 4 << 30
    pids: int | None = 2048
    timeout: float | None = None
    tokens: int | None = None


class Claude(NamedTuple):
    print: bool = False
    prompt: str | None = None
    model: str | None = None
    flags: tuple[str, ...] = ()
    """The flags that claude-box knows, each one word."""
    args: tuple[str, ...] = ()
    """Passed on verbatim."""
    user_config: bool = True
    from_host: Mapping[str, bool] = {}
    settings: Mapping[str, object] = {}
    plugins: tuple[Path, ...] = ()
    mcp_servers: Mapping[str, object] = {}


class Plan(SharedSettings[Never]):
    """All that a session may do. Its mounts, rules and verdicts derive from this value."""

    home: Path
    """The host's home. The box has an empty folder at the same path."""
    mounts: tuple[Mount, ...]
    """The workspace first. Only the login box has none."""
    profile: str = "default"
    paths: tuple[PathRule, ...] = ()
    network: Network = field(default_factory=Network)
    policy: Policy = field(default_factory=Policy)
    limits: Limits = field(default_factory=Limits)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    inject: tuple[Injection, ...] = ()
    repository: "Repository | None" = None
    """The one to which `github` is held."""
    toolchains: tuple[Path, ...] = ()
    claude: Claude = field(default_factory=Claude)
    runs: Runs = Runs.AGENT
    command: tuple[str, ...] | None = None
    """What runs, unless `runs` is the agent."""
    terminal: bool = False
    """The box gets a pty of its own: the session is interactive."""
    label: str | None = None
    notes: tuple[str, ...] = ()
    """Warnings from making the plan, said at launch."""
    origin: Origin | None = field(default=None, repr=False, compare=False)
    resumes: Resumed | None = None

    @property
    def workspace(self) -> Mount:
        return self.mounts[0]

    @property
    def copies(self) -> bool:
        """The box gets a copy of the workspace in place of the user's folder."""
        return self.workspace_mode is WorkspaceMode.COPY

    @property
    def takes_snapshots(self) -> bool:
        """The writable mounts are recorded. By default they are for an agent, and for a copy."""
        if self.snapshot is Snapshot.AUTO:
            return self.copies or self.runs is Runs.AGENT
        return self.snapshot is Snapshot.ALWAYS

    @property
    def identity(self) -> Path:
        """The path that names the workspace's conversations, taint and caches."""
        return self.workspace.source if self.mounts else self.home
