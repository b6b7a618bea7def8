"""What the rest of claude-box may ask about whatever runs in a box.

A `Workload` is what one box runs: an agent, a plain command or the login box. An `Agent` is a
product such as Claude Code, apart from any box. Every workload has one, because a box that runs a
command has the agent installed too, with the broker and the hooks.
"""

import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from claude_box.agents.health import HealthCheck
from claude_box.agents.hooks import Hook
from claude_box.folders import Folders
from claude_box.policy.choice import Choice
from claude_box.policy.events import Emit
from claude_box.policy.hosts import HostRule
from claude_box.policy.layout import File, Grant
from claude_box.policy.plan import Plan
from claude_box.policy.verdict import Decision
from claude_box.store.record import Activity

if TYPE_CHECKING:
    from claude_box.gateway.broker import Upstream

REFRESH_TIMEOUT = 60.0
"""Seconds that the login box has to refresh a token."""

# Plain, and under kitty's keyboard protocol.
_ESCAPE_KEYS = (b"\x1b", b"\x1b[27u")
_CTRL_C_KEYS = (b"\x03", b"\x1b[99;5u")

StartRefresh = Callable[[], subprocess.Popen[bytes]]
"""Starts the login box that refreshes the token, and returns the process that supervises it."""


class Conversation(NamedTuple):
    id: str
    title: str
    """One line of plain text."""
    modified: float
    """Seconds since the epoch."""


class Summary(NamedTuple):
    """What the agent has noted about a conversation."""

    title: str = ""
    """Its name, or else its first prompt, as the box wrote it."""
    cost: float | None = None
    """US dollars, over all its sessions."""


class Resumption(NamedTuple):
    """The earlier conversation that an agent's command line asks it to go on from."""

    conversation: str | None
    """None if the agent picks one: the newest, or for a fork any."""
    forks: bool = False

    def pick(self, conversations: "Conversations") -> str | None:
        """Return the id of the conversation that goes on, unless this is a fork."""
        return self.conversation or next((each.id for each in conversations.newest()), None)


class Wrapped(NamedTuple):
    """What to launch in place of an agent's own command line."""

    arguments: tuple[str, ...]
    """The options of `claude-box run`."""
    notes: tuple[str, ...]


class Conversations(Protocol):
    """The conversations that are kept for one workspace. A box wrote them: none is trusted."""

    def newest(self) -> list[Conversation]:
        """List the most recent ones, the newest first."""

    def summary(self, conversation: str) -> Summary:
        """Read the ends of one conversation, whose id has been checked."""

    def checked_id(self, text: str) -> str | None:
        """Return the id in its one spelling, which is safe as a file's name. None if it is none."""

    def first_message(self, conversation: str) -> bytes | None:
        """Identify the first message, which a fork shares with its parent. None if unwritten."""

    def on_host(self, environ: Mapping[str, str]) -> list[Conversation]:
        """List those that the agent had in this folder outside any box, the newest first."""

    def import_from_host(self, conversation: str, environ: Mapping[str, str]) -> None:
        """Copy one of those in. Raises UsageError if it cannot be, or is here already."""


class Token(Protocol):
    """A login's token. Two are equal if nothing was renewed between reading them."""

    @property
    def is_due(self) -> bool:
        """It has expired, or is about to."""


class LoginRecipe(NamedTuple):
    """How the login box runs an agent."""

    command: tuple[str, ...]
    hosts: tuple[str, ...]
    env: Mapping[str, str] = {}


class Login(Protocol):
    """The subscription login that claude-box keeps for an agent."""

    def recipe(self, *, refresh: bool) -> LoginRecipe:
        """Say how to log in, or how to refresh the token."""

    def grants(self, plan: Plan) -> tuple[Grant, ...]:
        """Return what the login box gets. Raises BoxError if the agent is not installed."""

    def read(self) -> Token | None:
        """Return the stored token, or None if the user has not logged in."""

    def locked(self, *, wait: bool = True) -> AbstractContextManager[None]:
        """Keep other login boxes out. Without `wait`, raises BlockingIOError if one runs."""

    def publish(self) -> None:
        """Make what a login box has stored ready for other boxes. Call it with the lock held."""

    def overridden_by(self, environ: Mapping[str, str]) -> str | None:
        """Name the variable that holds a credential which is used before the login, if any."""


class Workload(Protocol):
    """What runs in one box. Until `start`, it only reads the host.

    The defaults describe a program that is no agent, has no model and needs nothing kept alive.
    """

    agent: "Agent"
    kind: str
    """What the session's record calls it: the agent's name, `exec` or `shell`."""
    is_agent: bool = False
    has_project: bool = True
    """It works in a workspace, and so gets toolchains, caches and git's settings."""
    suspends_client: bool = False
    """Ctrl-Z suspends the attached client, and is kept from the box."""
    has_prompt: bool = False
    """Its input is on its command line, so it does not read a keyboard when it is headless."""
    first_activity: Activity | None = None
    resumption: Resumption | None = None
    memory: Path | None = None
    """A host folder that the box writes, and whose files reach later sessions' prompts."""

    def require(self) -> None:
        """Raise BoxError if it could not work, for want of a program or a credential."""

    def grants(self) -> tuple[Grant, ...]:
        """Return what the box needs for it."""

    def command(self, briefing: str) -> tuple[str, ...]:
        """Return the command line. `briefing` describes the box, for an agent to read."""

    def briefing_files(self, briefing: str) -> tuple[File, ...]:
        """Return the files that hold the briefing, for an agent that takes it in no argument."""
        return ()

    def notes(self) -> tuple[str, ...]:
        """Return warnings for the launch, beside those of the grants."""
        return ()

    @property
    def upstream(self) -> "Upstream | None":
        """Where the broker sends model requests. None if the box has no broker."""
        return None

    @property
    def direct(self) -> tuple[HostRule, ...]:
        """The hosts of a model's maker to which the box may open a tunnel."""
        return ()

    async def start(self, emit: Emit, start_refresh: StartRefresh) -> None:
        """Begin to keep a login valid, before the box is released. It may wait for a new token."""
        return

    async def close(self) -> None:
        return


class Agent(Protocol):
    credential_variables: tuple[str, ...]
    """claude-box sets these in a box, so the user may not."""
    can_ask: bool = True
    """A hook's reply can make it ask the user. Otherwise an `ask` verdict denies."""
    startup_hosts: tuple[str, ...] = ()
    """Its screen contacts each of these once as it starts, for nothing that a box needs."""
    fails_silently: bool = False
    """No hook reports a tool call that fails, or a turn that an error ends."""

    def workload(self, plan: Plan, folders: Folders, environ: Mapping[str, str]) -> Workload:
        """Prepare the agent to run in the planned box."""

    def is_started_by(self, script: str) -> bool:
        """Guess whether a line of shell starts the agent."""

    def wrapped(self, arguments: Sequence[str], environ: Mapping[str, str]) -> Wrapped:
        """Translate the arguments that an SDK or an editor gives the agent. Raises UsageError."""
        return Wrapped(("--", *arguments), ())

    def login(self, folders: Folders) -> Login: ...

    def conversations(self, folders: Folders, workspace: Path) -> Conversations: ...

    def choices(self, folders: Folders, environ: Mapping[str, str]) -> Iterable[Choice]:
        """List what `setup` offers of the user's own set-up of the agent."""
        return ()

    def setup_problems(self, environ: Mapping[str, str]) -> Iterable[str]:
        """Name the files of that set-up which cannot be read, and why."""
        return ()

    def resumption(self, plan: Plan) -> Resumption | None:
        """Read from the agent's arguments which conversation it will go on from."""

    def scratch_folders(self, plan: Plan) -> tuple[str, ...]:
        """List the agent's own folders in a box, in which its file tools may write."""

    def parse_hook(self, body: bytes, home: str) -> Hook:
        """Read a payload. Raises ValueError for anything else. `home` is what `~` stands for."""

    def hook_reply(self, decision: Decision | None) -> bytes:
        """Word the reply to a hook. Only a hook before a tool has a decision."""

    def hook_context(self, hook: Hook, text: str) -> bytes:
        """Word a reply to a hook after a tool, which gives the model this text with the result."""

    def file_hook(self, path: str, home: str, *, writes: bool) -> Hook:
        """Return the hook that the agent would send before it reads or writes a path."""

    def answers_permission_prompt(self, keys: bytes) -> bool:
        """Whether typing these keys closes the agent's own permission prompt."""
        return keys == b"\r" or keys.isdigit()

    def closes_dialog(self, keys: bytes) -> bool:
        """Whether these keys leave the agent's question unanswered, which ends its turn."""
        return keys in _ESCAPE_KEYS

    def may_interrupt(self, keys: bytes) -> bool:
        """Whether these keys can break a turn off, with no hook to say so."""
        return keys in _ESCAPE_KEYS or keys in _CTRL_C_KEYS

    def health_checks(
        self, plan: Plan, folders: Folders, environ: Mapping[str, str]
    ) -> Iterable[HealthCheck]:
        """Check, for `doctor`, that the agent is installed and can reach its model."""
