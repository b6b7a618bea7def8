"""`python -m claude_box`."""

import sys

from claude_box.cli.main import main

sys.exit(main())
