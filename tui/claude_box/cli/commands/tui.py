"""`claude-box ui`, and `claude-box` with no arguments."""

from claude_box.cli.parsing.table import can_show_tui
from claude_box.errors import UsageError
from claude_box.policy.request import Request
from claude_box.ui.app import run_ui


def open_ui(request: Request | None) -> int:
    if not can_show_tui():
        raise UsageError("the TUI needs a terminal", "See claude-box --help for the commands.")
    return run_ui(request)
