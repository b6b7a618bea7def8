"""The dialog that changes each setting. It dismisses with the changed draft."""

import re
import time
from collections.abc import Callable
from typing import Any

from textual.content import Content

from claude_box.agents.installed import installed_agents
from claude_box.agents.table import load_agent
from claude_box.config import values
from claude_box.engines.choice import survey_engines
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.policy.profile import AgentName, EngineName, GitHub, Layout, NetworkMode, Snapshot
from claude_box.text import tilde
from claude_box.ui.dialogs import Dialog
from claude_box.ui.launcher.draft import Draft, MountEntry
from claude_box.ui.launcher.settings import MODES, SNAPSHOTS
from claude_box.ui.prompts import Ask, AskText, Choice, Choose, Menu

Editor = Callable[[Draft, Folders], Dialog[Draft]]

_TITLE_WIDTH = 50
_METHOD = "(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)"
_RULE = re.compile(rf"(?:{_METHOD}(?:,{_METHOD})* +)?[^\s,/]+(?:/\S*)?")
"""One rule among several. Its methods and its path may hold what otherwise parts two rules."""
_MODES = {
    NetworkMode.ASK: "hold the connection until you answer",
    NetworkMode.ALLOWLIST: "the agent is told that policy refused it",
    NetworkMode.UNRESTRICTED: "any public host; every connection is still logged",
}
_MODEL_HINTS = {
    AgentName.CLAUDE: "An alias such as opus, sonnet or haiku, or a model's full name.",
    AgentName.OPENCODE: "PROVIDER/MODEL, where the provider is anthropic, openai or google.",
}
_GITHUB = {
    GitHub.OFF: "the box has no login",
    GitHub.READ: "clone, fetch, LFS, and read issues and pull requests",
    GitHub.PUSH: "also push other branches than the default, and open pull requests",
}
_LAYOUTS = {
    Layout.AUTO: "host for an interactive agent, workspace for anything else",
    Layout.HOST: "as on this machine, so that tracebacks and virtualenvs work here too",
    Layout.WORKSPACE: "/workspace and /mnt/NAME",
}
_SNAPSHOTS = {
    Snapshot.AUTO: "for an agent and for a copy, not for a shell or a command",
    Snapshot.ALWAYS: "a launch is refused if its snapshot cannot be made",
    Snapshot.NEVER: "no change can be shown or undone",
}


def checked(value: values.Value, text: str) -> Any:
    try:
        return value.read(text)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _hosts(field: str, title: str) -> Editor:
    def dialog(draft: Draft, _: Folders) -> Dialog[Draft]:
        def accept(text: str) -> Draft:
            rules = (rule.rstrip(",") for rule in _RULE.findall(text))
            return draft.with_entries(field, [checked(values.HOST_RULE, rule) for rule in rules])

        hints = [
            "Spaces between them: example.org, *.example.org, git.example.org:22,",
            f"or a group: {', '.join(values.GROUPS)}.",
        ]
        if inherited := getattr(draft.layers.profile, field):
            hints.append(f"The profile brings {', '.join(inherited)}; its file stays as it is.")
        return AskText(title, hints, accept, " ".join(dict.fromkeys(getattr(draft.profile, field))))

    return dialog


def _mode(draft: Draft, _: Folders) -> Dialog[Draft]:
    choices = [
        Choice(draft.with_flags(network_mode=mode), MODES[mode], detail, mode is draft.network_mode)
        for mode, detail in _MODES.items()
    ]
    return Choose("A host that is not listed", lambda: Menu(choices))


def _snapshots(draft: Draft, _: Folders) -> Dialog[Draft]:
    """No flag means `auto`, so it is offered only where the profile does not say otherwise."""
    inherited = draft.base.snapshot or Snapshot.AUTO
    choices = [
        Choice(
            draft.with_flags(snapshot=None if each is inherited else each),
            SNAPSHOTS[each],
            detail,
            current=each is draft.snapshot,
        )
        for each, detail in _SNAPSHOTS.items()
        if each is inherited or each is not Snapshot.AUTO
    ]
    return Choose("Snapshots, for diff and undo", lambda: Menu(choices))


def _layout(draft: Draft, _: Folders) -> Dialog[Draft]:
    inherited, now = (each.layout or Layout.AUTO for each in (draft.base, draft.profile))
    choices = [
        Choice(draft.with_flags(layout=None if it is inherited else it), it, detail, it is now)
        for it, detail in _LAYOUTS.items()
    ]
    return Choose("The mounts' paths in the box", lambda: Menu(choices))


def _github(draft: Draft, _: Folders) -> Dialog[Draft]:
    inherited, now = (each.github or GitHub.OFF for each in (draft.base, draft.profile))
    choices = [
        Choice(draft.with_flags(github=None if it is inherited else it), it, detail, it is now)
        for it, detail in _GITHUB.items()
    ]
    return Choose("Your GitHub login, for this repository alone", lambda: Menu(choices))


def _engine(draft: Draft, _: Folders) -> Dialog[Draft]:
    def choice(name: EngineName, detail: str) -> Choice[Draft]:
        inherited = name is (draft.base.engine or EngineName.AUTO)
        current = name is (draft.profile.engine or EngineName.AUTO)
        return Choice(draft.with_flags(engine=None if inherited else name), name, detail, current)

    def menu() -> Menu[Draft]:
        found = survey_engines(tuple(entry.mount.path.resolve() for entry in draft.entries))
        return Menu(
            [
                choice(EngineName.AUTO, "the first that works"),
                *(choice(each.name, each.version or "") for each in found if not each.problem),
            ],
            [f"Not offered: {each.problem}" for each in found if each.problem],
        )

    return Choose("Engine", menu)


def _agent(draft: Draft, _: Folders) -> Dialog[Draft]:
    def menu() -> Menu[Draft]:
        found = installed_agents([entry.mount.path.resolve() for entry in draft.entries])
        missing = ", ".join(name.product for name in AgentName if name not in found)
        return Menu(
            [Choice(draft.with_agent(it), it, it.product, it is draft.agent) for it in found],
            [f"Not installed: {missing}"] * bool(missing),
        )

    return Choose("Agent", menu)


def _model(draft: Draft, _: Folders) -> Dialog[Draft]:
    return Ask(
        "Model",
        [_MODEL_HINTS.get(draft.agent, "A model's full name.")],
        lambda text: draft.with_value("model", checked(values.WORD, text) if text else None),
        draft.profile.model or "",
        f"{draft.agent.product}'s default",
        suggested=True,
    )


def _prompt(draft: Draft, _: Folders) -> Dialog[Draft]:
    def accept(text: str) -> Draft:
        prompt = checked(values.TEXT, text) or None
        # A headless run takes its prompt from the flags alone.
        return (
            draft.with_flags(prompt=prompt) if is_headless else draft.with_value("prompt", prompt)
        )

    is_headless = draft.given.print
    now = (draft.flags if is_headless else draft.profile).prompt
    hint = f"The first message that {draft.agent.product} gets."
    return AskText("Prompt", [hint], accept, now or "")


def _resume(draft: Draft, folders: Folders) -> Dialog[Draft]:
    def choice(flag: str | None, name: str, detail: str) -> Choice[Draft]:
        return Choice(draft.resuming(flag), name, detail, current=flag == draft.resumed)

    def menu() -> Menu[Draft]:
        earlier = [
            choice(
                f"--resume={each.id}",
                Content(each.title).truncate(_TITLE_WIDTH, ellipsis=True).plain,
                time.strftime("%Y-%m-%d %H:%M", time.localtime(each.modified)),
            )
            for each in load_agent(draft.agent).conversations(folders, draft.workspace).newest()
        ]
        whose = "" if draft.agent is AgentName.CLAUDE else f" with {draft.agent.product}"
        none = f"No box has had a conversation{whose} in {tilde(draft.workspace)}."
        remarks = [] if earlier else [none]
        return Menu([choice(None, "Start a new conversation", ""), *earlier], remarks)

    return Choose("Resume a conversation", menu)


def rename(draft: Draft, entry: MountEntry) -> Dialog[Draft]:
    return Ask(
        "Rename the mount",
        [f"The name that {tilde(entry.mount.path)} has under /mnt in the box."],
        lambda name: draft.renaming(entry, checked(values.MOUNT_NAME, name)),
        entry.target.removeprefix("/mnt/"),
        suggested=True,
    )


def _label(draft: Draft, _: Folders) -> Dialog[Draft]:
    return Ask(
        "Label",
        ["A name for the session, to use in place of its id."],
        lambda text: draft.with_request(label=checked(values.LABEL, text) if text else None),
        draft.given.label or "",
        suggested=True,
    )


EDITORS: dict[str, Editor] = {
    "Allow": _hosts("allow", "Allowed hosts"),
    "Deny": _hosts("deny", "Denied hosts"),
    "Other hosts": _mode,
    "GitHub": _github,
    "Engine": _engine,
    "Agent": _agent,
    "Model": _model,
    "Prompt": _prompt,
    "Resume": _resume,
    "Snapshots": _snapshots,
    "Layout": _layout,
    "Label": _label,
}
"""By the setting's name. The screen has an action of its own for each other setting."""
