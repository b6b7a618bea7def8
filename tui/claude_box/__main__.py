"""`python -m claude_box`."""

import sys

from claude_box.cli.main import run_program

sys.exit(run_program())
