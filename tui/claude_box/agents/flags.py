"""Describes the flags of an agent's own that claude-box accepts before `--` and passes on."""

from typing import NamedTuple


class Flag(NamedTuple):
    name: str
    value: str = ""
    """What the help calls its value, in brackets if that is optional."""
    choices: tuple[str, ...] = ()
    """Offered by completion. Only the agent checks the value."""
    lasting: bool = False
    """It makes sense in every run, so a profile can keep it."""
    adds_up: bool = False
    """A value on the command line is added to a profile's, and does not replace it."""


class Flags(NamedTuple):
    known: tuple[Flag, ...]

    def has(self, name: str) -> bool:
        return any(flag.name == name for flag in self.known)

    def is_lasting(self, word: str) -> bool:
        return any(flag.lasting and word.partition("=")[0] == flag.name for flag in self.known)

    def not_overridden(self, args: tuple[str, ...], flags: tuple[str, ...]) -> tuple[str, ...]:
        """Return a profile's arguments, without those that `flags` gives anew."""
        names = {word.partition("=")[0] for word in flags}
        given = {flag.name: flag for flag in self.known if flag.name in names and not flag.adds_up}
        kept, pending = [], list(args)
        while pending and pending[0] != "--":
            name, equals, _ = (word := pending.pop(0)).partition("=")
            if name not in given:
                kept.append(word)
            elif given[name].value and not equals and pending and not pending[0].startswith("-"):
                del pending[0]
        return (*kept, *pending)


COMMON_FLAGS = Flags((Flag("--continue"), Flag("--resume", "[ID]")))
"""These mean the same for every agent."""
