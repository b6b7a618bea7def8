"""The request that a session's command line makes."""

from claude_box.cli.parsing.grammar import SESSION_OPTIONS, to_request
from claude_box.cli.parsing.words import split


def parse_request(arguments):
    """`[run] [OPTIONS] [WORKSPACE [DIR ...]] [-- CLAUDE_ARGS]`. Raises UsageError."""
    skipped = 1 if arguments and arguments[0] == "run" else 0
    return to_request(split(arguments[skipped:], SESSION_OPTIONS))
