"""A session's record: what `ls` and the TUI know about it, and its stored form."""

import json
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from claude_box.policy.profile import Label
from claude_box.policy.taint import Taint
from claude_box.policy.verdict import Question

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


_END_WORDS = {
    EndReason.STOPPED: "stopped",
    EndReason.SIGNAL: "terminated",
    EndReason.TIMEOUT: "timed out",
    EndReason.OUT_OF_MEMORY: "out of memory",
    EndReason.GUARD_LOST: "guard lost",
    EndReason.FAULT: "failed",
}


@dataclass(frozen=True)
class MountRecord:
    host: str
    target: str
    writable: bool


@dataclass(frozen=True)
class FindingRecord:
    path: str
    kind: str
    treatment: str


@dataclass(frozen=True)
class Record:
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
    """`claude`, `shell` or `exec`. A command's text may hold a secret, so it is not kept."""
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
    problem: str | None = None
    """Why the stored record could not be read. Only `id` and `state` are known then."""

    @property
    def name(self) -> str:
        return self.label or self.id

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
    def output(self) -> Path:
        return self.folder / "output.log"

    @property
    def faults(self) -> Path:
        """Where a supervisor's tracebacks go."""
        return self.folder / "supervisor.log"

    @property
    def control(self) -> Path:
        return self.runtime / "control"


def encode(record: Record) -> bytes:
    values = {"version": FORMAT_VERSION, **asdict(record), "runtime": str(record.runtime)}
    for derived in ("id", "folder", "problem"):
        del values[derived]
    return json.dumps(values).encode()


def decode(content: bytes, folder: Path) -> Record:
    """Raises ValueError for what is not a record of a known version."""
    try:
        values = json.loads(content)
        if values["version"] != FORMAT_VERSION:
            raise ValueError(f"it has format version {values['version']}: upgrade claude-box")
        return _record(values, folder)
    except (KeyError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"a value is missing or of the wrong type: {error}") from error


def _record(values: dict[str, Any], folder: Path) -> Record:
    def optional(name: str, convert: Any) -> Any:
        return None if values[name] is None else convert(values[name])

    return Record(
        id=folder.name,
        folder=folder,
        runtime=Path(values["runtime"]),
        label=optional("label", str),
        state=State(values["state"]),
        activity=optional("activity", Activity),
        exit_code=optional("exit_code", _integer),
        workspace=str(values["workspace"]),
        taint=tuple(map(_taint, values["taint"])),
        started=_time(values["started"]),
        ended=optional("ended", _time),
        pid=optional("pid", _integer),
        profile=str(values["profile"]),
        engine=str(values["engine"]),
        terminal=bool(values["terminal"]),
        command=str(values["command"]),
        mounts=tuple(MountRecord(**each) for each in values["mounts"]),
        findings=tuple(FindingRecord(**each) for each in values["findings"]),
        grants=tuple(map(str, values["grants"])),
        allowed=_integer(values["allowed"]),
        denied=_integer(values["denied"]),
        alerts=_integer(values["alerts"]),
        questions=tuple(map(_question, values["questions"])),
        # These may be absent, and a later release may know more reasons.
        end_reason=next((each for each in EndReason if each == values.get("end_reason")), None),
        paused=bool(values.get("paused")),
    )


def _integer(value: Any) -> int:
    if abs(number := int(value)) >= 1 << 63:
        raise ValueError("a number is out of range")
    return number


def _time(value: Any) -> float:
    if not 0 <= (seconds := float(value)) <= _LAST_TIME:
        raise ValueError("a time is out of range")
    return seconds


def _taint(values: dict[str, Any]) -> Taint:
    return Taint(Label(values["kind"]), str(values["source"]), values.get("certain") is not False)


def _question(values: dict[str, Any]) -> Question:
    return Question(
        _integer(values["connection"]),
        str(values["host"]),
        _integer(values["port"]),
        str(values["reason"]),
        _time(values["deadline"]),
    )
