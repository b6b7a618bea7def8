"""The table of commands: what each one takes, and the function that carries it out.

Each function imports what it needs when it is called, so that a launch pays for no other command.
"""

import os
import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple

from claude_box.cli.grammar import SESSION_OPTIONS, read, to_request
from claude_box.cli.words import Option, Words
from claude_box.config import values
from claude_box.errors import UsageError

_JSON = {"--json": Option()}
_FORMAT = values.one_of({"text": "text", "squid": "squid"})
_CONTAINER_ENGINE = values.one_of({name: name for name in ("auto", "podman", "docker")})
_ACTION = values.one_of({name: name for name in ("read", "write", "connect")})
_SHELL = values.one_of({name: name for name in ("bash", "zsh", "fish")})

CHOICES = {"ACTION": _ACTION.choices, "SHELL": _SHELL.choices, "RULE": values.GROUPS}
"""What to offer for an operand."""


class Command(NamedTuple):
    summary: str
    call: Callable[[Words], int]
    operands: tuple[str, ...] = ()
    """The bare words that it needs. One in brackets may be left out."""
    options: Mapping[str, Option] = {}
    plans: bool = False
    """It also takes the options and directories that describe a session."""
    takes_command: bool = False
    """The words after its operands are a command, and are not looked into."""

    @property
    def all_options(self) -> dict[str, Option]:
        return {**(SESSION_OPTIONS if self.plans else {}), **self.options, "--help": Option()}


def without_operands(words: Words, count: int) -> Words:
    """What is left to describe a session, after a command's first bare words."""
    operands = [index for index, (name, _) in enumerate(words.items) if name is None][:count]
    return words._replace(items=tuple(x for i, x in enumerate(words.items) if i not in operands))


def _run(words: Words) -> int:
    request = to_request(words)
    from claude_box.cli.run import dry_run, run

    return dry_run(request) if words.has("--dry-run") else run(request)


def open_ui(words: Words | None) -> int:
    request = None if words is None else to_request(words)
    if not has_terminal():
        raise UsageError("the TUI needs a terminal", "See claude-box --help for the commands.")
    from claude_box.ui.app import run_ui

    return run_ui(request)


def has_terminal() -> bool:
    return all(map(os.isatty, (0, 1, 2)))  # Textual draws on stderr.


def _verify(words: Words) -> int:
    from claude_box.cli.verify import verify

    return verify(to_request(words), words.has("--json"), tuple(words.values("--reach")))


def _scan(words: Words) -> int:
    from claude_box.cli.scan import scan

    return scan(to_request(words), words.has("--all"), words.has("--json"))


def _why(words: Words) -> int:
    from claude_box.cli.why import why

    action, subject = read("why", _ACTION, words.bare[0]), read("why", values.WORD, words.bare[1])
    return why(to_request(without_operands(words, 2)), action, subject, words.has("--json"))


def _ls(words: Words) -> int:
    from claude_box.cli.sessions import ls

    return ls(words.has("--json"))


def _logs(words: Words) -> int:
    from claude_box.cli.sessions import logs

    if sum(map(words.has, ("--format", "--json", "--output"))) > 1:
        raise UsageError("give only one of --format, --json and --output")
    style = read("--format", _FORMAT, words.last("--format") or "text")
    follow, as_json, output = map(words.has, ("--follow", "--json", "--output"))
    return logs(words.bare[0], follow, style, as_json, output)


def _attach(words: Words) -> int:
    from claude_box.cli.sessions import attach

    return attach(words.bare[0])


def _exec(words: Words) -> int:
    from claude_box.cli.sessions import exec_in

    return exec_in(words.bare[0], list(words.rest))


def _stop(words: Words) -> int:
    from claude_box.cli.sessions import stop

    return stop(words.bare[0])


def _rm(words: Words) -> int:
    from claude_box.cli.sessions import rm

    return rm(words.bare[0])


def _allow(words: Words) -> int:
    from claude_box.cli.sessions import allow

    return allow(words.bare[0], read("allow", values.HOST_RULE, words.bare[1]), words.has("--once"))


def _deny(words: Words) -> int:
    from claude_box.cli.sessions import deny

    return deny(words.bare[0], read("deny", values.HOST_RULE, words.bare[1]))


def _untaint(words: Words) -> int:
    from claude_box.cli.sessions import untaint

    return untaint(words.bare[0])


def _profile_list(words: Words) -> int:
    from claude_box.cli.profile import list_profiles

    return list_profiles(words.has("--json"))


def _profile_show(words: Words) -> int:
    from claude_box.cli.profile import show

    return show(words.bare[0] if words.bare else "default")


def _profile_save(words: Words) -> int:
    from claude_box.cli.profile import save

    return save(words.bare[0], without_operands(words, 1))


def _login(words: Words) -> int:
    from claude_box.cli.login import login

    return login()


def _build(words: Words) -> int:
    from claude_box.cli.build import build
    from claude_box.policy.profile import EngineName

    engine = EngineName(read("--engine", _CONTAINER_ENGINE, words.last("--engine") or "auto"))
    base = words.last("--base")
    return build(engine, None if base is None else read("--base", values.IMAGE, base))


def _doctor(words: Words) -> int:
    from claude_box.cli.doctor import doctor

    return doctor(words.has("--json"))


def _demo(words: Words) -> int:
    from claude_box.cli.demo import demo

    return demo()


def _completion(words: Words) -> int:
    from claude_box.cli.completion import SCRIPTS

    sys.stdout.write(SCRIPTS[read("completion", _SHELL, words.bare[0])])
    return 0


_SESSION = ("SESSION",)

COMMANDS = {
    "run": Command(
        "run Claude Code in a box",
        _run,
        (),
        {"--dry-run": Option(help="print the plan, and start nothing")},
        plans=True,
    ),
    "ui": Command("open the launcher, filled in", open_ui, plans=True),
    "verify": Command(
        "probe a real box; exit 1 if it differs from the plan",
        _verify,
        options={**_JSON, "--reach": Option("HOST")},
        plans=True,
    ),
    "scan": Command(
        "list secret-shaped files; exit 1 if there are any, or the scan is incomplete",
        _scan,
        options={**_JSON, "--all": Option()},
        plans=True,
    ),
    "why": Command(
        "explain the verdict on: read PATH, write PATH or connect HOST",
        _why,
        ("ACTION", "SUBJECT"),
        _JSON,
        plans=True,
    ),
    "ls": Command("list sessions", _ls, options=_JSON),
    "logs": Command(
        "print a session's events, or with --output what a detached run printed",
        _logs,
        _SESSION,
        {
            "--follow": Option(),
            "--format": Option("text|squid", _FORMAT.choices),
            "--output": Option(),
            **_JSON,
        },
    ),
    "attach": Command("join a session; ctrl+\\ and then d detaches", _attach, _SESSION),
    "exec": Command("run a command or a shell in a session", _exec, _SESSION, takes_command=True),
    "stop": Command("end a session", _stop, _SESSION),
    "rm": Command("forget a session that has ended", _rm, _SESSION),
    "allow": Command(
        "let a running session reach a host", _allow, ("SESSION", "RULE"), {"--once": Option()}
    ),
    "deny": Command("cut a running session off from a host", _deny, ("SESSION", "RULE")),
    "untaint": Command("clear taint from files that only may have been read", _untaint, _SESSION),
    "profile list": Command("list the profiles", _profile_list, options=_JSON),
    "profile show": Command("print a profile, merged", _profile_show, ("[PROFILE]",)),
    "profile save": Command("keep options as a profile", _profile_save, ("PROFILE",), plans=True),
    "login": Command("log in with a Claude subscription", _login),
    "build": Command(
        "build the image for podman or Docker",
        _build,
        options={
            "--engine": Option("podman|docker", _CONTAINER_ENGINE.choices),
            "--base": Option("IMAGE"),
        },
    ),
    "doctor": Command("check this machine, and say how to fix it", _doctor, options=_JSON),
    "demo": Command("try it, with no account or network", _demo),
    "completion": Command("print the completion for bash, zsh or fish", _completion, ("SHELL",)),
}

ALIASES = {"verify-egress": "verify", "profile": "profile list"}


def find_command(arguments: list[str]) -> tuple[str | None, list[str]]:
    """The command that the first words name, if any, and the words after it."""
    if len(arguments) >= 2 and (name := " ".join(arguments[:2])) in COMMANDS:
        return name, arguments[2:]
    if arguments and " " not in arguments[0]:
        name = ALIASES.get(arguments[0], arguments[0])
        if name in COMMANDS:
            return name, arguments[1:]
    return None, arguments
