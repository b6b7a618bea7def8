"""The table of commands: what each one takes, and the function that carries it out.

A row names its function as `module:name` within this package. The module is imported only when
the command runs, so a launch pays for no other command. The function returns the exit status, and
is called with these arguments, in order:

1. the `Request`, if the command `plans`
2. each operand: its value, None for a missing `[NAME]`, or a tuple for `[NAME ...]`
3. each option of the row: a bool for a switch, or else its value, its default or None
4. the words of a command to run, if it `takes_command`
"""

import importlib
import os
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from claude_box.cli.parsing.grammar import SESSION_OPTIONS, read, to_request
from claude_box.cli.parsing.words import Option, Words
from claude_box.config import values
from claude_box.folders import Folders
from claude_box.policy.profile import AgentName, EngineName
from claude_box.store.leftovers import delete_leftovers


class Command(NamedTuple):
    group: str
    """The line of the help that lists it."""
    summary: str
    function: str
    operands: tuple[str, ...] = ()
    """The bare words that it needs. One in brackets may be left out."""
    options: Mapping[str, Option] = {}
    plans: bool = False
    """It also takes the options and directories that describe a session."""
    takes_command: bool = False
    """The words after its operands are a command, and are not looked into."""
    exclusive: tuple[str, ...] = ()
    """Options of which only one may be given."""
    instead: Mapping[str, str] = {}
    """Switches that each pick another function, and are not passed to it."""

    @property
    def all_options(self) -> dict[str, Option]:
        return {**(SESSION_OPTIONS if self.plans else {}), **self.options, "--help": Option()}

    @property
    def takes_more(self) -> bool:
        """Bare words may follow the operands that it names."""
        return self.plans or self.takes_command or any(map(_is_repeated, self.operands))


def _words(*words: str) -> values.Value:
    return values.one_of({word: word for word in words})


OPERANDS = {
    "ACTION": _words("read", "write", "connect"),
    "RULE": values.HOST_RULE,
    "SHELL": _words("bash", "zsh", "fish"),
    "SUBJECT": values.WORD,
}
"""How each operand is read and completed. Any other is passed on as it is."""

_JSON = {"--json": Option(help="print JSON, for scripts")}
_AGENTS = values.member_of(AgentName)
_AGENT = {"--agent": Option("NAME", _AGENTS.choices, ", ".join(_AGENTS.choices), _AGENTS)}
_FORMAT = _words("text", "squid")
_BUILDER = values.one_of({e.value: e for e in EngineName if e is not EngineName.BUBBLEWRAP})
_SESSION = ("SESSION",)
_SESSION_AND_PATHS = ("SESSION", "[PATH ...]")
_YES = {"--yes": Option(help="do not ask")}
_BEFORE, _SESSIONS, _CHANGES, _SET_UP = "before a run", "sessions", "changes", "set-up"

# fmt: off
COMMANDS = {
    "run": Command("", "run an agent in a box", "run:run", plans=True,
                   options={"--dry-run": Option(help="print the plan, and start nothing")},
                   instead={"--dry-run": "run:dry_run"}),

    "ui": Command(_BEFORE, "open the launcher, filled in", "tui:open_ui", plans=True),
    "verify": Command(
        _BEFORE, "probe a real box; exit 1 if it differs from the plan", "verify:verify",
        options={**_JSON,
                 "--reach": Option("HOST", repeats=True,
                                   help="also connect to HOST[:PORT], which must be allowed")},
        plans=True),
    "scan": Command(
        _BEFORE, "list secret-shaped files; exit 1 if there are any, or the scan is incomplete",
        "scan:scan",
        options={"--all": Option(help="look in dependencies too; with --deep, in samples too"),
                 "--deep": Option(help="read source and tracked files too, and name the lines"),
                 **_JSON},
        plans=True),
    "why": Command(_BEFORE, "explain the verdict on: read PATH, write PATH or connect HOST",
                   "why:why", ("ACTION", "SUBJECT"), _JSON, plans=True),
    "profile list": Command(_BEFORE, "list the profiles", "profile:list_profiles", options=_JSON),
    "profile show": Command(_BEFORE, "print a profile, merged", "profile:show", ("[PROFILE]",)),
    "profile save": Command(_BEFORE, "keep options as a profile", "profile:save", ("PROFILE",),
                            {"--profile": Option("NAME|FILE", help="what it extends")}, plans=True),
    "profile edit": Command(_BEFORE, "open a profile in your editor", "profile:edit",
                            ("[PROFILE]",)),
    "profile copy": Command(_BEFORE, "copy a profile", "profile:copy", ("PROFILE", "NAME")),
    "profile rename": Command(_BEFORE, "rename a profile", "profile:rename", ("PROFILE", "NAME")),
    "profile rm": Command(_BEFORE, "delete a profile", "profile:remove", ("PROFILE",)),
    "project show": Command(_BEFORE, "print a folder's settings, merged", "project:show",
                            ("[DIR]",)),
    "project save": Command(
        _BEFORE, "keep options in the workspace's .claude-box.yaml", "project:save",
        options={"--profile": Option("NAME|FILE", help="what it extends"),
                 "--private": Option(help="keep them for you alone, outside the folder")},
        plans=True),
    "project edit": Command(_BEFORE, "open your own settings for a folder in your editor",
                            "project:edit", ("[DIR]",)),
    "project github": Command(
        _BEFORE, "lend your GitHub login for what the remote names now", "github:github",
        ("[DIR]",), {"--repository": Option("NAME", help="[HOST/]OWNER/NAME instead"), **_YES}),
    "trust": Command(_BEFORE, "show what .claude-box.yaml grants, and use it until it changes",
                     "project:trust", ("[DIR]",),
                     {**_YES, "--revoke": Option(help="stop using it")}),

    "ls": Command(_SESSIONS, "list sessions", "sessions:ls", options=_JSON),
    "logs": Command(
        _SESSIONS, "print a session's events, or with --output what a detached run printed",
        "sessions:logs", _SESSION,
        {"--follow": Option(help="keep printing until the session ends"),
         "--format": Option("text|squid", _FORMAT.choices, "squid is Squid's access log",
                            _FORMAT, default="text"),
         **_JSON,
         "--output": Option(help="what a detached headless run printed")},
        exclusive=("--format", "--json", "--output")),
    "attach": Command(_SESSIONS, "join a session; ctrl+\\ and then d detaches",
                      "sessions:attach", _SESSION),
    "exec": Command(_SESSIONS, "run a command or a shell in a session",
                    "sessions:exec_in", _SESSION, takes_command=True),
    "allow": Command(_SESSIONS, "let a running session reach a host", "sessions:allow",
                     ("SESSION", "RULE"), {"--once": Option(help="one connection only")}),
    "deny": Command(_SESSIONS, "cut a running session off from a host",
                    "sessions:deny", ("SESSION", "RULE")),
    "untaint": Command(_SESSIONS, "clear taint from files that only may have been read",
                       "sessions:untaint", _SESSION),
    "rules": Command(_SESSIONS, "list a session's host rules", "rules:rules", _SESSION, _JSON),
    "revoke": Command(_SESSIONS, "take back one of a running session's host rules",
                      "rules:revoke", ("SESSION", "RULE")),
    "wait": Command(_SESSIONS, "wait for a session to end, and exit with its status",
                    "steering:wait", _SESSION,
                    {"--idle": Option(help="return when the agent has finished its turn")}),
    "send": Command(_SESSIONS, "give an interactive agent a prompt; a TEXT of - reads stdin",
                    "steering:send", ("SESSION", "TEXT")),
    "resume": Command(
        _SESSIONS, "go on with a session's conversation, with its own mounts, rules and copy",
        "resume:resume", _SESSION, plans=True),
    "rename": Command(_SESSIONS, "give a session a label", "steering:rename", ("SESSION", "LABEL")),
    "stop": Command(_SESSIONS, "end sessions", "sessions:stop", ("[SESSION ...]",),
                    {"--all": Option(help="every running session")}),
    "rm": Command(_SESSIONS, "forget sessions that have ended", "sessions:rm", ("[SESSION ...]",),
                  {"--ended": Option(help="all of them, but for those with unapplied work")}),
    "usage": Command(_SESSIONS, "list the tokens used on each day", "usage:usage", options=_JSON),

    "diff": Command(
        _CHANGES, "show what a session changed, as a patch", "changes:diff", _SESSION_AND_PATHS,
        {"--turn": Option("N", help="only this turn; the first is 1", kind=values.COUNT),
         "--stat": Option(help="list the files, with lines added and removed"),
         **_JSON}),
    "undo": Command(
        _CHANGES, "take back a session's changes", "changes:undo", _SESSION_AND_PATHS,
        {"--turn": Option("N", help="go back to before this turn, not before the session",
                          kind=values.COUNT),
         "--redo": Option(help="take back the last undo"),
         **_YES}),
    "apply": Command(
        _CHANGES, "merge the changes in a session's copy into your folder", "apply:apply",
        _SESSION_AND_PATHS,
        {"--branch": Option("NAME", help="bring its commits over, and leave your files alone"),
         **_YES}),
    "discard": Command(_CHANGES, "delete a session's copy, with what was not applied",
                       "apply:discard", _SESSION, _YES),

    "login": Command(_SET_UP, "log in with a Claude subscription", "login:login_to",
                     options=_AGENT),
    "setup": Command(_SET_UP, "choose what boxes get of your own set-up", "setup:setup",
                     options={"--yes": Option(help="save the suggested answers, with no token")}),
    "import": Command(_SET_UP, "list this folder's conversations on the host, or copy one in",
                      "importing:import_conversation", ("[ID]",)),
    "doctor": Command(_SET_UP, "check this machine, and say how to fix it",
                      "doctor:doctor", options={**_JSON, **_AGENT}),
    "build": Command(
        _SET_UP, "build the image for podman or Docker", "build:build",
        options={"--engine": Option("podman|docker", _BUILDER.choices,
                                    "the default is the first that works",
                                    _BUILDER, default="auto"),
                 "--base": Option("IMAGE", help="build on this image in place of Debian",
                                  kind=values.IMAGE)}),
    "demo": Command(_SET_UP, "try it, with no account or network", "demo:demo"),
    "completion": Command(_SET_UP, "print the completion for bash, zsh or fish",
                          "completion:print_script", ("SHELL",)),
}
# fmt: on

ALIASES = {"verify-egress": "verify", "profile": "profile list"}


def find_command(arguments: list[str]) -> tuple[str | None, list[str]]:
    """Returns the command that the first words name, if any, and the words after it."""
    if len(arguments) >= 2 and (name := " ".join(arguments[:2])) in COMMANDS:
        return name, arguments[2:]
    if arguments and " " not in arguments[0]:
        name = ALIASES.get(arguments[0], arguments[0])
        if name in COMMANDS:
            return name, arguments[1:]
    return None, arguments


def carry_out(name: str, words: Words) -> int:
    """Reads a command's arguments, then imports its function and calls it."""
    command = COMMANDS[name]
    function = next((f for flag, f in command.instead.items() if words.has(flag)), command.function)
    given = list(arguments_of(name, words))
    delete_leftovers(Folders.of_user())
    return load(function)(*given)


def load(function: str) -> Callable[..., int]:
    module, _, name = function.partition(":")
    loaded: Callable[..., int] = getattr(
        importlib.import_module(f"claude_box.cli.commands.{module}"), name
    )
    return loaded


def arguments_of(name: str, words: Words) -> Iterator[object]:
    command = COMMANDS[name]
    if command.plans:
        yield to_request(words.without_bare(len(command.operands)))
    for index, operand in enumerate(command.operands):
        kind = OPERANDS.get(operand.strip("[]. "), values.VERBATIM)
        if _is_repeated(operand):
            yield tuple(read(name, kind, word) for word in (*words.bare[index:], *words.rest))
        else:
            yield read(name, kind, words.bare[index]) if index < len(words.bare) else None
    for flag, option in command.options.items():
        if flag not in command.instead:
            yield _value_of(flag, option, words)
    if command.takes_command:
        yield list(words.rest)


def _value_of(flag: str, option: Option, words: Words) -> object:
    if not option.value:
        return words.has(flag)
    if option.repeats:
        return tuple(read(flag, option.kind, text) for text in words.values(flag))
    text = words.last(flag)
    if option.default:
        text = text or option.default
    return None if text is None else read(flag, option.kind, text)


def _is_repeated(operand: str) -> bool:
    return operand.endswith("...]")


def can_show_tui() -> bool:
    return all(map(os.isatty, (0, 1, 2)))  # Textual draws on stderr.
