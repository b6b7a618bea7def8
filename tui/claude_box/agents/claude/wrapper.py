"""Turns a command line that was meant for Claude Code on the host into claude-box's arguments."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from claude_box.agents.claude import model_variables
from claude_box.agents.claude.setup import tokens
from claude_box.agents.interface import Wrapped
from claude_box.errors import UsageError
from claude_box.host.links import is_clear_of
from claude_box.host.untrusted import read_for_box

MAX_INLINED = 100 << 10
"""Bytes. The kernel takes no argument above 128 KiB, and the briefing needs some of that."""

_SUBCOMMANDS = ("agents", "auth", "auto-mode", "doctor", "mcp", "plugin", "plugins")
_QUESTIONS = ("-v", "-V", "--version", "-h", "--help")
_CHANGES = r"add.*|remove|rm|(un)?install|i|enable|disable|update|login|logout|reset.*"
_MOUNTS = {"--add-dir": "--rw", "--plugin-dir": "--ro"}
_FILES = {
    "--system-prompt-file": "--system-prompt",
    "--append-system-prompt-file": "--append-system-prompt",
    "--settings": "--settings",
    "--mcp-config": "--mcp-config",
    "--agents": "--agents",
}
"""Each option that can name a file, and the one that takes the file's text."""
_TAKE_SEVERAL = ("--add-dir", "--mcp-config")

_OF_THE_CALLER = r"CLAUDE_(CODE_ENTRYPOINT|AGENT_SDK_\w+|CODE_SDK_READS_\w+|CODE_ENABLE_SDK_\w+)"
_OF_THE_HOST = (
    r"(?i)_|HOME|PATH|(OLD)?PWD|SHLVL|SHELL|USER|LOGNAME|TMPDIR|DISPLAY|NODE_OPTIONS|.*_PROXY"
    r"|(XDG|DBUS|SSH|DOCKER|LD|ELECTRON|VSCODE|CLAUDE_BOX)_.*|CLAUDECODE"
    r"|CLAUDE_(CONFIG_DIR|CODE_PROJECT_DIR_NAME)|NODE_EXTRA_CA_CERTS|SSL_CERT_.*"
)


def wrapped(arguments: Sequence[str], environ: Mapping[str, str]) -> Wrapped:
    words = _without_program(list(arguments))
    passed, withheld = _variables(environ)
    own, notes = [f"--env={name}" for name in passed], []
    if withheld:
        notes.append(
            f"the box does not get {', '.join(withheld)}, which may hold a token; "
            "to pass one on, name it under env: in your default profile"
        )
    if words and words[0] in (*_SUBCOMMANDS, *_QUESTIONS):  # These need no model or snapshot.
        if any(re.fullmatch(_CHANGES, word) for word in words[1:3]):
            raise UsageError(
                f"`claude {shlex.join(words[:2])}` would change only a box that then ends",
                "Run it with the host's own claude, and then run `claude-box setup`.",
            )
        return Wrapped((*own, f"--exec={shlex.join(['exec', 'claude', *words])}"), tuple(notes))
    end = words.index("--") if "--" in words else len(words)
    rest = []
    for option, value in _options(words[:end]):
        if value is None and option in ("-p", "--print"):
            own.append("--print")
        elif value is not None and option in _MOUNTS:
            if os.path.isdir(value) and not Path(value).resolve().is_relative_to(Path.cwd()):
                own.append(f"{_MOUNTS[option]}={os.path.abspath(value)}")
            rest.append(f"{option}={value}")
        else:
            rest.append(option if value is None else _inlined(option, value))
    return Wrapped((*own, "--", *rest, *words[end:]), tuple(notes))


def _without_program(words: list[str]) -> list[str]:
    """Drop the Claude Code that an editor names first, as `CLAUDE` or as `NODE cli.js`."""
    if len(words) > 1 and words[1].endswith("/cli.js") and not words[0].startswith("-"):
        return words[2:]
    is_program = bool(words) and os.path.isabs(words[0]) and os.path.isfile(words[0])
    is_runnable = is_program and (os.access(words[0], os.X_OK) or words[0].endswith("/cli.js"))
    return words[1:] if is_runnable else words


def _options(words: list[str]) -> Iterator[tuple[str, str | None]]:
    """Pair each option that names a path with its value. Any other word is paired with None."""
    while words:
        option, equals, value = (word := words.pop(0)).partition("=")
        if option not in (*_MOUNTS, *_FILES) or not (equals or words):
            yield word, None
            continue
        yield option, value if equals else words.pop(0)
        while option in _TAKE_SEVERAL and not equals and words and not words[0].startswith("-"):
            yield option, words.pop(0)


def _inlined(option: str, value: str) -> str:
    """Pass a file's text in its place, if the box does not have the file."""
    is_outside = is_clear_of(os.path.abspath(value), [Path.cwd()])
    # Claude Code refuses this one beside the option that carries the briefing.
    if not os.path.isfile(value) or not (is_outside or option == "--append-system-prompt-file"):
        return f"{option}={value}"
    try:  # In the workspace no link is followed, since a box could have made it.
        path = os.path.realpath(value) if is_outside else os.path.abspath(value)
        content = read_for_box(path, MAX_INLINED + 1)
    except OSError as error:
        raise UsageError(f"{option}: cannot read {value}: {error.strerror or error}") from None
    if len(content) > MAX_INLINED or b"\0" in content:
        raise UsageError(f"{option}: {value} is not text of at most {MAX_INLINED >> 10} KiB")
    return f"{_FILES[option]}={content.decode('utf-8-sig', 'replace')}"


def _variables(environ: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """Name the variables that the caller set for Claude Code: those passed on, and the others.

    An SDK adds `options.env` to its own environment, so the difference from the parent's is that.
    It also holds what the caller has loaded from a `.env` file, so a token is not passed on.
    """
    if "CLAUDE_CODE_ENTRYPOINT" not in environ:
        return [], []
    try:
        inherited = set(Path(f"/proc/{os.getppid()}/environ").read_bytes().split(b"\0"))
    except OSError:
        inherited = {os.fsencode(f"{name}={value}") for name, value in environ.items()}
    passed: list[str] = []
    withheld: list[str] = []
    for name, value in environ.items():
        is_added = os.fsencode(f"{name}={value}") not in inherited
        is_taken = re.fullmatch(_OF_THE_HOST, name) or model_variables.is_followed(name)
        if re.fullmatch(_OF_THE_CALLER, name):
            passed.append(name)
        elif is_added and not is_taken and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            (withheld if tokens.in_variable(name, value) else passed).append(name)
    return passed, withheld
