"""`claude-boxed`: takes Claude Code's own arguments, and runs it in a box on the current folder.

It stands where an SDK or an editor would start `claude`, and only rewrites the command line.
"""

import os
import sys

from claude_box.agents.table import load_agent
from claude_box.cli import main
from claude_box.errors import ClaudeBoxError
from claude_box.text import say


def run_program() -> int:
    try:
        wrapped = load_agent().wrapped(sys.argv[1:], os.environ)
    except ClaudeBoxError as error:
        say(*error.lines)
        return error.exit_status
    for note in wrapped.notes:
        say(note)
    sys.argv[1:] = ["run", ".", "--agent=claude", "--layout=host", *wrapped.arguments]
    return main.run_program()
