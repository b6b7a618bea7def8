"""The entry point: finds the command, checks its arguments, and turns errors into messages."""

import atexit
import os
import signal
import sys
from collections.abc import Callable, Sequence
from functools import partial

from claude_box import __version__
from claude_box.cli.parsing.help import help_for, usage
from claude_box.cli.parsing.table import COMMANDS, can_show_tui, carry_out, find_command, load
from claude_box.cli.parsing.words import Option, Words, split
from claude_box.config.values import nearest
from claude_box.errors import EXIT_NO_BOX, ClaudeBoxError, UsageError
from claude_box.text import say


def run_program() -> int:
    """Run `main`, and exit without the interpreter's teardown, which would cost 10 ms."""
    status: int | None = None

    @atexit.register  # The first to be registered runs last, after all threads have ended.
    def leave() -> None:
        if status is not None:
            _finish_output()
            os._exit(status)

    status = main()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    if sys.stdout is None:  # It was closed.
        sys.stdout = open(os.devnull, "r+")  # noqa: SIM115
    try:
        status = parse(sys.argv[1:] if arguments is None else arguments)()
        sys.stdout.flush()
        return status
    except ClaudeBoxError as error:
        say(*error.lines)
        return error.exit_status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # The reader left, as `head` does.
        _finish_output()
        return 128 + signal.SIGPIPE
    except OSError as error:
        _finish_output()
        say(": ".join(str(part) for part in (error.filename, error.strerror or error) if part))
        return EXIT_NO_BOX


def _finish_output() -> None:
    """Drop what cannot be written, or Python would fail again when it flushes at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def parse(arguments: Sequence[str]) -> Callable[[], int]:
    """Return a function that does what the arguments ask for. Raises UsageError."""
    if not arguments:
        return (
            partial(load(COMMANDS["ui"].function), None) if can_show_tui() else partial(_help, None)
        )
    if arguments[0] == "--complete":
        return partial(load("completion:complete"), list(arguments[1:]))
    if arguments[0] == "help" and not os.path.isdir("help"):
        return partial(_help, find_command(list(arguments[1:]))[0])
    name, rest = find_command(list(arguments))
    command = COMMANDS[name or "run"]
    options = command.all_options | ({} if name else {"--version": Option()})
    words = split(rest, options, len(command.operands) if command.takes_command else None)
    if words.has("--help"):
        return partial(_help, name)
    if words.has("--version"):
        return _version
    if name is None:
        _refuse_mistyped_command(words)
    _check_operands(name or "run", words)
    if sum(map(words.has, command.exclusive)) > 1:
        *others, last = command.exclusive
        raise UsageError(f"give only one of {', '.join(others)} and {last}")
    return partial(carry_out, name or "run", words)


def _refuse_mistyped_command(words: Words) -> None:
    first = words.bare[0] if words.bare else "."
    if "/" in first or os.path.lexists(first):
        return
    names = {name.partition(" ")[0] for name in COMMANDS}
    if first in names:
        raise UsageError(f"the command comes before its options: claude-box {first} ...")
    if match := nearest(first, names, 0.7):
        raise UsageError(f"no such directory or command: {first}; did you mean {match}?")
    if " " in first:
        raise UsageError(f"no such directory: {first}", "A prompt follows -p or --prompt.")


def _check_operands(name: str, words: Words) -> None:
    command = COMMANDS[name]
    needed = [operand for operand in command.operands if not operand.startswith("[")]
    extra = words.bare[len(command.operands) :] + list(words.rest)
    if len(words.bare) < len(needed):
        problem = f"{name} needs {' and '.join(needed[len(words.bare) :])}"
    elif extra and not command.takes_more:
        problem = f"{name} does not take {extra[0]}"
    else:
        return
    related = [each for each in COMMANDS if each.partition(" ")[0] == name.partition(" ")[0]]
    raise UsageError(problem, *(f"usage: {usage(each)}" for each in related))


def _help(name: str | None) -> int:
    print(help_for(name))
    return 0


def _version() -> int:
    print(f"claude-box {__version__}")
    return 0
