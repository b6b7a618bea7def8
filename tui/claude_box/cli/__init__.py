"""The command line: argument grammar, commands and plain output.

Every entry point is in this package, so the system is checked here, before any of them imports
a module that only Linux has. This file uses nothing that differs between systems.
"""

import gc
import os
import sys

from claude_box import __version__
from claude_box.errors import EXIT_NO_BOX

_ON_WINDOWS = "Install it in a WSL2 distribution, and run it there."
_IN_A_VM = "Install it in a Linux virtual machine, and run it there."


def _unsupported_system() -> tuple[str, str] | None:
    """Return this system's name and what its user can do, or None if a box can run here."""
    system = sys.platform
    if system == "linux":
        # WSL1 only imitates Linux. WSL2's real kernel has "microsoft" in lower case.
        if os.uname().release.endswith("-Microsoft"):
            return "WSL1", "Convert the distribution to WSL2: wsl --set-version NAME 2"
        return None
    if system in ("win32", "cygwin", "msys"):
        return "Windows", _ON_WINDOWS
    return "macOS" if system == "darwin" else system, _IN_A_VM


def _explain(system: str, advice: str) -> int:
    """Answer any command line on a system that has no boxes, and return the exit status."""
    message = (
        f"claude-box: a box needs a Linux kernel, and this is {system}\n"
        f"  {advice}\n"
        "  That has never been tried. See docs/guides/first-session.md#macos-and-windows"
    )
    if sys.argv[1:] == ["--version"]:
        print(f"claude-box {__version__}")
        return 0
    if sys.argv[1:] in (["--help"], ["-h"], ["help"]):
        print(f"Run Claude Code with permission prompts off, inside a box.\n\n{message}")
        return 0
    print(message, file=sys.stderr)
    return EXIT_NO_BOX


if _unsupported := _unsupported_system():
    sys.exit(_explain(*_unsupported))

# It is set here, before the imports that take most of a command's time.
gc.set_threshold(100_000)  # At the usual 700, collecting takes a sixth of the start-up.
