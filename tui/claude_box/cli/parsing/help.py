"""The text of `--help`."""

import textwrap
from collections.abc import Mapping

from claude_box.cli.parsing.grammar import CLAUDE_OPTIONS, RUN_OPTIONS, options_of
from claude_box.cli.parsing.table import COMMANDS
from claude_box.cli.parsing.words import SHORT, Option
from claude_box.config.settings import SETTINGS

OVERVIEW = """\
Run Claude Code with permission prompts off, inside a box that makes this safe.

  claude-box                          open the TUI
  claude-box .                        Claude Code, in this directory
  claude-box --profile dev .          ...reaching GitHub and package registries
  claude-box --ro ~/reference ~/notes -p 'Summarise /mnt/reference in out.md'
  claude-box verify .                 measure what that box could do

usage: claude-box [run] [OPTIONS] [WORKSPACE [DIR ...]] [-- AGENT_ARGS]
The first directory is /workspace. Each other one is /mnt/NAME, writable.

Files
  --ro, --rw [NAME=]DIR         another mount
  --copy                        work in a copy, to apply or discard afterwards
  --ro-workspace, --read-only   make the workspace, or every mount, read-only
  --hide, --protect, --write PATTERN     unreadable, read-only, writable
  --mask, --show, --watch PATTERN        a secret is masked, readable, labelled
  --secrets hide|mask|watch|show         what secret-shaped files get (hide)
Network (by default, the model API and nothing else)
  --allow, --deny RULE          HOST[:PORT], *.DOMAIN, github, pypi, npm, go...
  --ask, --no-ask               hold a connection to another host for an answer
  -n, --unrestricted-network    any public host, still logged
  --host-port, --publish PORT   a host port in the box; a box port on the host
  --add-host NAME:IP   --ca-file FILE   --ssh-agent   --github[=read|push]
Box
  --profile NAME|FILE           default, review, dev, governed, or your own
  --exec COMMAND, --shell       run this in place of the agent
  --detach, --label NAME        print the session's id and return; name it
  --dry-run                     print the plan, and start nothing
  --engine auto|bubblewrap|podman|docker   --image IMAGE   --auth broker|inside
  --memory SIZE   --pids N   --timeout DURATION   --budget TOKENS   --env NAME
Agent (put its other flags after --)
  --agent claude|codex|gemini|opencode   --model MODEL   --prompt TEXT
  -p, --print [PROMPT]   -c, --continue   -r, --resume [ID]
  Claude Code only: --fork-session --effort --append-system-prompt --debug
  --output-format   --json-schema   --cloud   --teleport   --rc

Commands
{commands}

COMMAND --help explains one, and run --help every option. Also: --version"""

_WIDTH = 80
_COLUMN = 32


def usage(name: str) -> str:
    command = COMMANDS[name]
    words = ["claude-box", name, *command.operands]
    if command.options or command.plans:
        words.append("[OPTIONS]")
    if command.plans and name != "resume":
        words.append("[WORKSPACE [DIR ...]]")
    if command.takes_command:
        words.append("[COMMAND ...]")
    return " ".join(words)


def _entry(options: Mapping[str, Option], meaning: str = "") -> str:
    """Lays out flags on the left and their meaning on the right, or below if they are long."""
    short = {long: f"{letter}, " for letter, long in SHORT.items()}
    spelled = (
        f"{short.get(flag, '')}{flag} {each.value}".strip().replace(" [=", "[=")
        for flag, each in options.items()
    )
    # No-break spaces keep a flag and its value on one line.
    left = _wrapped(", ".join(each.replace(" ", "\xa0") for each in spelled), 2)
    left, right = left.replace("\xa0", " "), _wrapped(meaning, _COLUMN)
    return left + (right[len(left) :] if len(left) < _COLUMN - 1 else f"\n{right}".rstrip())


def _wrapped(text: str, indent: int) -> str:
    lines = textwrap.fill(text, _WIDTH - indent, break_on_hyphens=False)
    return textwrap.indent(lines, " " * indent)


def _command_list() -> str:
    groups: dict[str, list[str]] = {}
    for name, command in COMMANDS.items():
        names = groups.setdefault(command.group, [])
        first, _, second = name.partition(" ")
        if second and names and names[-1].startswith(f"{first} "):
            names[-1] += f"|{second}"
        else:
            names.append(name)
    return "\n".join(
        f"  {group:15}{_wrapped(', '.join(names), 17).lstrip()}"
        for group, names in groups.items()
        if group
    )


def _run_help() -> str:
    own = {**RUN_OPTIONS, **COMMANDS["run"].options}
    return "\n".join(
        (
            OVERVIEW.partition("\n\nFiles\n")[0],
            "\nOptions",
            *(_entry({flag: option}, option.help) for flag, option in own.items()),
            "\nSettings (a profile can hold these, and a flag overrides it)",
            *(_entry(flags, each.help) for each in SETTINGS if (flags := options_of(each))),
            "\nClaude Code's own (every agent takes -c and -r; put other flags after --)",
            _entry(CLAUDE_OPTIONS),
        )
    )


def help_for(name: str | None) -> str:
    if name is None:
        return OVERVIEW.format(commands=_command_list())
    if name == "run":
        return _run_help()
    command = COMMANDS[name]
    short = {long: f"{letter}, " for letter, long in SHORT.items()}
    lines = [f"usage: {usage(name)}", "", command.summary[0].upper() + command.summary[1:] + "."]
    lines += [""] * bool(command.options)
    for flag, option in command.options.items():
        spelled = f"{short.get(flag, '')}{flag} {option.value}"
        lines.append(f"  {spelled:24}{option.help}")
    if name == "resume":
        lines += ["", "It takes a run's options, such as -p PROMPT, --detach, --budget and --env,"]
        lines += ["but none that changes which files the box gets."]
    elif command.plans:
        lines += ["", "It takes the same options and directories as a run: claude-box run --help"]
    if name == "profile list":
        lines += ["", f"Also: {usage('profile show')}", f"      {usage('profile save')}"]
    return "\n".join(lines)
