"""A session's record: what `ls` and the TUI know about it, and its stored form."""

import json
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

from claude_box import codec
from claude_box.frozen import Frozen
from claude_box.policy.profile import AgentName
from claude_box.policy.taint import Taint
from claude_box.policy.usage import Usage
from claude_box.policy.verdict import Question, Verdict

FORMAT_VERSION = 1
FILE_NAME = "session.json"

_LAST_TIME = 253402128000
"""Two days before the year 10000, which date libraries refuse in any time zone."""


class State(StrEnum):
    RUNNING = "running"
    EXITED = "exited"
    LOST = "lost"


class Activity(StrEnum):
    WORKING = "working"
    IDLE = "idle"
    WAITING = "waiting"


class EndReason(StrEnum):
    """Why a session ended, if its command did not end by itself."""

    STOPPED = "stopped"
    """The user asked for it, with `stop` or in the TUI."""
    SIGNAL = "signal"
    """The supervisor got a signal from outside, as at a logout."""
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out-of-memory"
    GUARD_LOST = "guard-lost"
    FAULT = "fault"
    BUDGET = "budget"
    """The command ended after the broker had refused it a request, for want of tokens."""


_END_WORDS = {
    EndReason.STOPPED: "stopped",
    EndReason.SIGNAL: "terminated",
    EndReason.TIMEOUT: "timed out",
    EndReason.OUT_OF_MEMORY: "out of memory",
    EndReason.GUARD_LOST: "guard lost",
    EndReason.FAULT: "failed",
    EndReason.BUDGET: "out of budget",
}


class MountRecord(Frozen):
    """A mount, as a session's record keeps it."""

    host: str
    target: str
    writable: bool


class FindingRecord(Frozen):
    """A secret-shaped file, as a session's record keeps it."""

    path: str
    kind: str
    treatment: str


class RuleRecord(Frozen):
    """A host rule that is in force in a session."""

    verdict: Verdict
    rule: str
    origin: str = ""
    """The group that it came from, as `group github`."""
    at_launch: bool = True
    """It came from the profile or a flag, and not from an answer, `allow` or `deny`."""
    once: bool = False
    """It is good for one connection, which has not come yet."""

    @property
    def is_revocable(self) -> bool:
        """The deny rules that a session starts with always hold."""
        return self.verdict is Verdict.ALLOW or not self.at_launch


class ChangeCount(Frozen):
    """How much a session has changed, and in how many turns."""

    files: int = 0
    added: int = 0
    removed: int = 0
    turns: int = 0


class Record(Frozen):
    """All that is stored about a session, apart from its log."""

    id: str
    folder: Path
    runtime: Path
    """The folder of the control socket."""
    label: str | None = None
    state: State = State.RUNNING
    activity: Activity | None = None
    exit_code: int | None = None
    workspace: str = ""
    taint: tuple[Taint, ...] = ()
    started: float = 0.0
    """Seconds since the epoch, as is `ended`."""
    ended: float | None = None
    pid: int | None = None
    """The supervisor's process id."""
    profile: str = ""
    engine: str = ""
    terminal: bool = False
    command: str = ""
    """An agent, `shell` or `exec`. A command's text may hold a secret, so it is not kept."""
    mounts: tuple[MountRecord, ...] = ()
    findings: tuple[FindingRecord, ...] = ()
    grants: tuple[str, ...] = ()
    allowed: int = 0
    denied: int = 0
    alerts: int = 0
    questions: tuple[Question, ...] = ()
    end_reason: EndReason | None = None
    paused: bool = False
    """The box and its supervisor are suspended, as by Ctrl-Z."""
    changes: ChangeCount | None = None
    conversation: str | None = None
    """The id of the agent's latest conversation."""
    topic: str | None = None
    """The conversation's title, or else its first prompt. The box chose it, as it did the next."""
    action: str | None = None
    """The tool call that is under way, as `Bash pytest -q`."""
    action_since: float | None = None
    asks: str | None = None
    """The question that the agent has put to the user."""
    turns: int = 0
    """How many turns the agent has finished."""
    usage: Usage | None = None
    """None if model requests do not pass the broker, and so are not counted."""
    cost: float | None = None
    """US dollars, if the agent has reported them."""
    budget: int | None = None
    out_of_budget: bool = False
    """The broker has refused a request, because the budget is used up."""
    network: str | None = None
    """The mode, which decides on a host that has no rule. None if no rules were recorded."""
    rules: tuple[RuleRecord, ...] = ()
    revoked: tuple[str, ...] = ()
    """The allow rules that it started with and that the user has taken back."""
    copy_moved_to: str | None = None
    """The session that resumed this one, and so has its copy."""
    problem: str | None = None
    """Why the stored record could not be read. Only `id` and `state` are known then."""

    @property
    def name(self) -> str:
        return self.label or self.id

    @property
    def title(self) -> str | None:
        return self.label or self.topic

    @property
    def project(self) -> str:
        """The name of the workspace's folder."""
        return Path(self.workspace).name

    @property
    def runs_agent(self) -> bool:
        return bool(self.workspace) and self.command not in ("exec", "shell")

    @property
    def agent(self) -> AgentName | None:
        return next((name for name in AgentName if name == self.command), None)

    @property
    def outcome(self) -> str:
        """How an exited session ended, in a word or two: `stopped`, `exit 3`."""
        return _END_WORDS[self.end_reason] if self.end_reason else f"exit {self.exit_code}"

    @property
    def file(self) -> Path:
        return self.folder / FILE_NAME

    @property
    def log(self) -> Path:
        return self.folder / "events.jsonl"

    @property
    def reserve(self) -> Path:
        return self.folder / "reserve"

    @property
    def output(self) -> Path:
        return self.folder / "output.log"

    @property
    def faults(self) -> Path:
        """The file that gets the supervisor's tracebacks."""
        return self.folder / "supervisor.log"

    @property
    def control(self) -> Path:
        return self.runtime / "control"


def at_rest(record: Record) -> Record:
    """Return the record without what is true only while a session runs."""
    return replace(
        record, activity=None, questions=(), paused=False, action=None, action_since=None, asks=None
    )


def encode(record: Record) -> bytes:
    values = {"version": FORMAT_VERSION, **codec.encode(record)}
    for derived in ("id", "folder", "problem"):
        del values[derived]
    return json.dumps(values).encode()


def decode(content: bytes, folder: Path) -> Record:
    """Parse the record that is stored in `folder`. Raises ValueError if it is damaged or newer."""
    try:
        values = json.loads(content)
        if values["version"] != FORMAT_VERSION:
            raise ValueError(f"it has format version {values['version']}: upgrade claude-box")
    except (KeyError, TypeError, RecursionError) as error:
        raise ValueError(f"a value is missing or of the wrong type: {error}") from error
    values |= {"id": folder.name, "folder": str(folder), "problem": None}
    if values.get("end_reason") not in tuple(EndReason):  # A later release may know more.
        values["end_reason"] = None
    record = codec.decode(Record, values, numbers=codec.INT64)
    deadlines = (each.deadline for each in record.questions)
    times = (record.started, record.ended or 0, record.action_since or 0, *deadlines)
    if not all(0 <= seconds <= _LAST_TIME for seconds in times):
        raise ValueError("a time is out of range")
    return record
