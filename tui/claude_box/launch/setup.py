"""What `claude-box setup` offers, and the saving of the answers. The CLI and the TUI both use it.

To offer something more, write a function that reads the host and yields `Choice`s, and add it to
`SOURCES`.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from claude_box.agents.table import AGENTS
from claude_box.config.lookup import DEFAULT
from claude_box.config.profiles import Profiles
from claude_box.folders import Folders, private_folder
from claude_box.host import tool_downloads
from claude_box.policy.choice import Choice, without_items
from claude_box.policy.profile import Profile, Secrets

Source = Callable[[Folders, Mapping[str, str]], Iterable[Choice]]


def _of_agents(folders: Folders, environ: Mapping[str, str]) -> Iterable[Choice]:
    return (each for row in AGENTS.values() for each in row.load().choices(folders, environ))


def _masking(folders: Folders, environ: Mapping[str, str]) -> Iterable[Choice]:
    needs = (
        "programs in a box find every key, and harmless values such as a port",
        "every other value is a placeholder; with a no, the whole file is hidden",
    )
    masked, hidden = Profile(secrets=Secrets.MASK), Profile(secrets=Secrets.HIDE)
    yield Choice("Secrets", "mask .env files", needs, True, masked, hidden)


SOURCES: tuple[Source, ...] = (_of_agents, tool_downloads.choices, _masking)


class Offer(NamedTuple):
    choice: Choice
    saved: bool | None
    """The answer in the user's default profile, if it has one."""

    @property
    def suggested(self) -> bool:
        return self.choice.default if self.saved is None else self.saved


def offers(folders: Folders, environ: Mapping[str, str]) -> list[Offer]:
    """List every choice, in the order to show them in. Raises UsageError for a bad profile."""
    profile = Profiles(folders).load(DEFAULT)
    choices = (choice for source in SOURCES for choice in source(folders, environ))
    return [Offer(choice, choice.answer_in(profile)) for choice in choices]


def problems(environ: Mapping[str, str]) -> list[str]:
    """Name the user's files that cannot be read, so that nothing in them is on offer."""
    return [each for row in AGENTS.values() for each in row.load().setup_problems(environ)]


def save(folders: Folders, answers: Sequence[tuple[Offer, bool]]) -> Path:
    """Save the answers in the user's default profile, and return its file. Raises UsageError."""
    changes = (
        offer.choice.accepted if answer else offer.choice.declined
        for offer, answer in answers
        if answer or offer.saved is not False
    )
    profiles, addition = Profiles(folders), reduce(Profile.merged, changes, Profile())
    file = profiles.add(DEFAULT, addition)
    if withdrawn := [o.choice.accepted for o, answer in answers if o.saved and not answer]:
        # What another yes still needs, such as a shared host, stays.
        unused = [without_items(each, [addition]) for each in withdrawn]
        profiles.change(DEFAULT, lambda profile: without_items(profile, unused))
    mark_offered(folders)
    return file


def was_offered(folders: Folders) -> bool:
    """Whether the user has seen the choices, so that the TUI need not open them by itself."""
    return os.path.exists(_marker(folders))


def mark_offered(folders: Folders) -> None:
    private_folder(folders.state)
    _marker(folders).touch()


def _marker(folders: Folders) -> Path:
    return folders.state / "setup-offered"
