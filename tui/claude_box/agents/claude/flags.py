"""The flags of Claude Code's that claude-box recognises before `--`."""

from typing import NamedTuple


class ClaudeFlag(NamedTuple):
    name: str
    value: str = ""
    """What the help calls its value, in brackets if that is optional."""
    choices: tuple[str, ...] = ()
    """Offered, but Claude Code is the judge."""
    lasting: bool = False
    """It makes sense in every run, so a profile can keep it."""


# `--print` and `--model` are fields of the request, and so are not passed on as words.
PASSED_ON = (
    ClaudeFlag("--continue"),
    ClaudeFlag("--resume", "[ID]"),
    ClaudeFlag("--fork-session"),
    ClaudeFlag("--effort", "LEVEL", ("low", "medium", "high", "xhigh", "max"), lasting=True),
    ClaudeFlag("--append-system-prompt", "TEXT", lasting=True),
    ClaudeFlag("--output-format", "FORMAT", ("text", "json", "stream-json")),
    ClaudeFlag("--json-schema", "SCHEMA"),
    ClaudeFlag("--debug", "[FILTER]", lasting=True),
    ClaudeFlag("--cloud", "[TASK]"),
    ClaudeFlag("--teleport", "[SESSION]"),
    ClaudeFlag("--rc", "[NAME]", lasting=True),
)


def is_lasting(word: str) -> bool:
    return any(flag.lasting and word.partition("=")[0] == flag.name for flag in PASSED_ON)


def not_overridden(args: tuple[str, ...], flags: tuple[str, ...]) -> tuple[str, ...]:
    """A profile's arguments, without those that a flag gives anew. System prompts add up."""
    names = {word.partition("=")[0] for word in flags} - {"--append-system-prompt"}
    given = {flag.name: flag for flag in PASSED_ON if flag.name in names}
    kept, pending = [], list(args)
    while pending and pending[0] != "--":
        name, equals, _ = (word := pending.pop(0)).partition("=")
        if name not in given:
            kept.append(word)
        elif given[name].value and not equals and pending and not pending[0].startswith("-"):
            del pending[0]
    return (*kept, *pending)
