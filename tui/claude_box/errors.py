"""Errors that are shown to the user as a message, and the exit statuses that go with them."""

EXIT_USAGE = 2
EXIT_BUDGET = 123
EXIT_TIMEOUT = 124
EXIT_NO_BOX = 125


class ClaudeBoxError(Exception):
    """Says what happened, to which path or host, and what to do next.

    Each argument is one line. Lines are kept apart so that a newline inside a file name can be
    shown as text and cannot pass for a line of the message.
    """

    exit_status = 1

    @property
    def lines(self) -> tuple[str, ...]:
        return tuple(str(line) for line in self.args)

    def __str__(self) -> str:
        return "\n".join(self.lines)


class UsageError(ClaudeBoxError):
    """Bad arguments or a bad profile."""

    exit_status = EXIT_USAGE


class BoxError(ClaudeBoxError):
    """The box could not be made, or not with all that the plan promises."""

    exit_status = EXIT_NO_BOX
