"""The settings pane's rows: how each one reads, and the dialog that changes it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.policy import values
from claude_box.policy.profile import EngineName, NetworkMode
from claude_box.policy.profiles import Profiles
from claude_box.text import tilde
from claude_box.ui.dialogs import Dialog
from claude_box.ui.launcher.draft import Draft
from claude_box.ui.launcher.prompts import Ask, Choice, Choose, Menu

_MODES = {
    NetworkMode.ASK: ("ask", "hold the connection until you answer"),
    NetworkMode.ALLOWLIST: ("refuse", "the agent is told that policy refused it"),
    NetworkMode.UNRESTRICTED: ("allow", "any public host; every connection is still logged"),
}


def checked(value: values.Value, text: str) -> Any:
    try:
        return value.read(text)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _profile(draft: Draft, folders: Folders) -> Dialog[Draft]:
    def menu() -> Menu[Draft]:
        return Menu(
            [
                Choice(
                    Draft.of(draft.with_request(profile=each.name).given, folders, draft.here),
                    each.name,
                    each.description,
                    current=each.name == draft.given.profile,
                )
                for each in Profiles(folders).list()
            ],
            [f"Your own are in {tilde(folders.profiles)}."],
        )

    return Choose("Profile", menu)


def _hosts(field: str, title: str) -> Callable[[Draft, Folders], Dialog[Draft]]:
    def dialog(draft: Draft, _: Folders) -> Dialog[Draft]:
        def accept(text: str) -> Draft:
            rules = (checked(values.HOST_RULE, word) for word in text.replace(",", " ").split())
            return draft.with_flags(**{field: tuple(dict.fromkeys(rules))})

        hints = [
            "Spaces between them: example.org, *.example.org, git.example.org:22,",
            f"or a group: {', '.join(values.GROUPS)}.",
        ]
        if inherited := getattr(draft.base, field):
            hints.append(f"The profile adds: {', '.join(inherited)}.")
        return Ask(title, hints, accept, " ".join(getattr(draft.flags, field)))

    return dialog


def _mode_of(draft: Draft) -> NetworkMode:
    mode = draft.profile.network_mode or NetworkMode.AUTO
    if mode is NetworkMode.AUTO and draft.given.print:
        return NetworkMode.ALLOWLIST
    return NetworkMode.ASK if mode is NetworkMode.AUTO else mode


def _mode(draft: Draft, _: Folders) -> Dialog[Draft]:
    choices = [
        Choice(draft.with_flags(network_mode=mode), *words, current=mode is _mode_of(draft))
        for mode, words in _MODES.items()
    ]
    return Choose("A host that is not listed", lambda: Menu(choices))


def _engine(draft: Draft, _: Folders) -> Dialog[Draft]:
    def choice(name: EngineName, detail: str) -> Choice[Draft]:
        inherited = name is (draft.base.engine or EngineName.AUTO)
        current = name is (draft.profile.engine or EngineName.AUTO)
        return Choice(draft.with_flags(engine=None if inherited else name), name, detail, current)

    def menu() -> Menu[Draft]:
        from claude_box.engines.choice import survey_engines

        found = survey_engines(tuple(entry.mount.path.resolve() for entry in draft.entries))
        return Menu(
            [
                choice(EngineName.AUTO, "the first that works"),
                *(choice(each.name, each.version or "") for each in found if not each.problem),
            ],
            [f"Not {each.name}: {each.problem}" for each in found if each.problem],
        )

    return Choose("Engine", menu)


def _model(draft: Draft, _: Folders) -> Dialog[Draft]:
    return Ask(
        "Model",
        ["An alias such as opus, sonnet or haiku, or a model's full name."],
        lambda text: draft.with_flags(model=checked(values.TEXT, text) or None),
        draft.flags.model or "",
        draft.base.model or "Claude Code's default",
    )


def _prompt(draft: Draft, _: Folders) -> Dialog[Draft]:
    return Ask(
        "Prompt",
        ["The first message that Claude Code gets."],
        lambda text: draft.with_flags(prompt=checked(values.TEXT, text) or None),
        draft.flags.prompt or "",
        draft.base.prompt or "none",
    )


def _resume(draft: Draft, folders: Folders) -> Dialog[Draft]:
    def choice(flag: str | None, name: str, detail: str) -> Choice[Draft]:
        return Choice(draft.resuming(flag), name, detail, current=flag == draft.resumed)

    def menu() -> Menu[Draft]:
        from claude_box.claude.conversations import conversations

        earlier = [
            choice(
                f"--resume={each.id}",
                time.strftime("%Y-%m-%d %H:%M", time.localtime(each.modified)),
                each.title,
            )
            for each in conversations(folders, draft.workspace)
        ]
        remarks = [] if earlier else [f"No box has had a conversation in {tilde(draft.workspace)}."]
        return Menu([choice(None, "no", "start a new conversation"), *earlier], remarks)

    return Choose("Resume a conversation", menu)


def _label(draft: Draft, _: Folders) -> Dialog[Draft]:
    return Ask(
        "Label",
        ["A name for the session, to use in place of its id."],
        lambda text: draft.with_request(label=checked(values.LABEL, text) if text else None),
        draft.given.label or "",
    )


def _resumed(draft: Draft) -> str | None:
    words = {"--continue": "the latest", "--resume": "pick in Claude Code"}
    return draft.resumed and words.get(draft.resumed, draft.resumed.partition("=")[2])


@dataclass(frozen=True)
class Setting:
    key: str
    name: str
    meaning: str
    value: Callable[[Draft], str | None]
    unset: str
    """How it reads with no value."""
    dialog: Callable[[Draft, Folders], Dialog[Draft]]


SETTINGS = (
    Setting("p", "Profile", "Choose a profile", lambda d: tilde(d.given.profile), "", _profile),
    Setting(
        "h",
        "Allow",
        "Edit the allowed hosts",
        lambda draft: ", ".join(dict.fromkeys(draft.profile.allow)),
        "only the model API",
        _hosts("allow", "Allowed hosts"),
    ),
    Setting(
        "x",
        "Deny",
        "Edit the denied hosts",
        lambda draft: ", ".join(dict.fromkeys(draft.profile.deny)),
        "none",
        _hosts("deny", "Denied hosts"),
    ),
    Setting(
        "o",
        "Other hosts",
        "Ask about, refuse or allow other hosts",
        lambda draft: _MODES[_mode_of(draft)][0],
        "",
        _mode,
    ),
    Setting("e", "Engine", "Choose an engine", lambda d: d.profile.engine, "auto", _engine),
    Setting("m", "Model", "Set the model", lambda d: d.profile.model, "default", _model),
    Setting("t", "Prompt", "Set the first message", lambda d: d.profile.prompt, "none", _prompt),
    Setting("r", "Resume", "Resume an earlier conversation", _resumed, "no", _resume),
    Setting("l", "Label", "Name the session", lambda d: d.given.label, "none", _label),
)
