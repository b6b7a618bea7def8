"""The settings pane's rows: the key of each, and how it reads."""

from collections.abc import Callable
from typing import NamedTuple

from claude_box.policy.profile import NetworkMode, Snapshot
from claude_box.text import tilde
from claude_box.ui.launcher.draft import Draft

MODES = {
    NetworkMode.ASK: "ask",
    NetworkMode.ALLOWLIST: "refuse",
    NetworkMode.UNRESTRICTED: "allow",
}
SNAPSHOTS = {Snapshot.AUTO: "auto", Snapshot.ALWAYS: "always", Snapshot.NEVER: "never"}


class SettingRow(NamedTuple):
    key: str
    name: str
    meaning: str
    value: Callable[[Draft], str | None]
    unset: str = "none"
    """How it reads with no value."""


def _listed(rules: tuple[str, ...]) -> str:
    return ", ".join(dict.fromkeys(rules))


def _resumed(draft: Draft) -> str | None:
    words = {"--continue": "the latest", "--resume": "pick in Claude Code"}
    return draft.resumed and words.get(draft.resumed, draft.resumed.partition("=")[2])


def _snapshots(draft: Draft) -> str | None:
    return SNAPSHOTS[draft.snapshot] if draft.snapshot is not Snapshot.AUTO else None


SETTINGS = (
    SettingRow("p", "Profile", "Choose a profile", lambda d: tilde(d.given.profile)),
    SettingRow("h", "Allow", "Edit the allowed hosts", lambda d: _listed(d.profile.allow)),
    SettingRow("x", "Deny", "Edit the denied hosts", lambda d: _listed(d.profile.deny)),
    SettingRow("o", "Other hosts", "Choose what other hosts get", lambda d: MODES[d.network_mode]),
    SettingRow("e", "Engine", "Choose an engine", lambda d: d.profile.engine, "auto"),
    SettingRow("m", "Model", "Set the model", lambda d: d.profile.model, "default"),
    SettingRow("t", "Prompt", "Set the first message", lambda d: d.profile.prompt),
    SettingRow("r", "Resume", "Resume an earlier conversation", _resumed, "no"),
    SettingRow(
        "u", "Snapshots", "Choose when undo is possible", _snapshots, SNAPSHOTS[Snapshot.AUTO]
    ),
    SettingRow("l", "Label", "Name the session", lambda d: d.given.label),
)
