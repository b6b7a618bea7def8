"""Gives a box the user's choice of editor, or a way to another if the box cannot run theirs."""

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from claude_box.host.toolfinder import SYSTEM
from claude_box.policy.layout import TOOLS, File, Grant, is_within

_SCRIPT = f"{TOOLS}/editor"
_VARIABLES = ("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR")
# Each needs a display, or a server on the host.
_GRAPHICAL = frozenset(
    {"code", "code-insiders", "codium", "cursor", "windsurf", "zed", "zeditor", "subl", "atom"}
    | {"gedit", "gnome-text-editor", "kate", "kwrite", "mousepad", "xed", "pluma", "geany"}
    | {"gvim", "neovide", "emacsclient", "idea", "pycharm", "webstorm", "goland", "xdg-open"}
)


class Editors:
    def __init__(self, environ: Mapping[str, str], uses_host_system: bool) -> None:
        self._environ, self._uses_host_system = environ, uses_host_system
        self._needs_script = False

    def for_box(self, command: str) -> str:
        """Return an editor's command line as it is, if that is sure to work in the box."""
        try:
            program = (shlex.split(command) or [":"])[0]
        except ValueError:
            return command
        if os.path.basename(program) in _GRAPHICAL:
            command = f"--graphical {shlex.quote(program)}"
        elif program in (":", "true") or "=" in program or self._is_in_system(program):
            return command
        self._needs_script = True
        return f"{_SCRIPT} {command}"

    def grant(self) -> Grant:
        """Return the variables, and the script if they or an earlier `for_box` need it."""
        given = filter(self._environ.get, _VARIABLES)
        env = {name: self.for_box(self._environ[name]) for name in given}
        if not self._needs_script:
            return Grant("editor", env=env)
        script = Path(__file__).with_name("editor.sh").read_bytes()
        return Grant("editor", placements=(File(_SCRIPT, script, executable=True),), env=env)

    def _is_in_system(self, program: str) -> bool:
        path = self._environ.get("PATH")
        found = shutil.which(program, path=path) if self._uses_host_system else None
        routes = (found, os.path.realpath(found)) if found else ()
        return bool(routes) and all(any(is_within(r, each) for each in SYSTEM) for r in routes)
