"""The settings pane's rows: the key of each, and how it reads."""

from collections.abc import Callable
from typing import NamedTuple

from claude_box.policy.profile import AgentName, NetworkMode, Snapshot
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
    action: str | None = None
    """The screen's action, for a row that has no editor."""


def _listed(rules: tuple[str, ...]) -> str:
    return ", ".join(dict.fromkeys(rules))


def _resumed(draft: Draft) -> str | None:
    words = {"--continue": "the latest", "--resume": f"pick in {draft.agent.product}"}
    return draft.resumed and words.get(draft.resumed, draft.resumed.partition("=")[2])


def _snapshots(draft: Draft) -> str | None:
    return SNAPSHOTS[draft.snapshot] if draft.snapshot is not Snapshot.AUTO else None


def _profile(draft: Draft) -> str:
    return tilde(draft.given.profile) + " + project" * bool(draft.layers.sources)


def _left_out(draft: Draft) -> str:
    return ", ".join(tilde(word.partition("=")[2] or word) for word in draft.given.without)


SETTINGS = (
    SettingRow("p", "Profile", "Choose, edit or delete a profile", _profile, action="profile"),
    SettingRow(
        "b", "Left out", "Leave out what the profile brings", _left_out, "nothing", "leave_out"
    ),
    SettingRow("h", "Allow", "Edit the allowed hosts", lambda d: _listed(d.profile.allow)),
    SettingRow("x", "Deny", "Edit the denied hosts", lambda d: _listed(d.profile.deny)),
    SettingRow("o", "Other hosts", "Choose what other hosts get", lambda d: MODES[d.network_mode]),
    SettingRow("e", "Engine", "Choose an engine", lambda d: d.profile.engine, "auto"),
    SettingRow("A", "Agent", "Choose the agent", lambda d: d.profile.agent, AgentName.CLAUDE),
    SettingRow("m", "Model", "Set the model", lambda d: d.profile.model, "default"),
    SettingRow("t", "Prompt", "Set the first message", lambda d: d.profile.prompt),
    SettingRow("r", "Resume", "Resume an earlier conversation", _resumed, "no"),
    SettingRow(
        "u", "Snapshots", "Choose when undo is possible", _snapshots, SNAPSHOTS[Snapshot.AUTO]
    ),
    SettingRow("L", "Layout", "Choose the mounts' paths", lambda d: d.profile.layout, "auto"),
    SettingRow("l", "Label", "Name the session", lambda d: d.given.label),
    SettingRow("H", "GitHub", "Lend your GitHub login", lambda d: d.profile.github, "off"),
)
