"""Someone who follows a page: types its commands into one shell, and answers what they ask."""

import re
import subprocess

from claude_box.agents.table import AGENTS
from tests.manual.pages import examples, first_missing
from tests.support.agents import driver_of
from tests.support.terminal import PREFIX

_AGENT_IS_READY = "|".join(re.escape(driver_of(name).ready) for name in AGENTS)
_INTERRUPT = "\x03"

_WAYS_OUT = {
    r"\? help": "\x11",  # The TUI, which ctrl+q quits. It may show an agent, so it comes first.
    _AGENT_IS_READY: PREFIX + "d",
    r"@claude-box:.*[$#]\Z": "exit\r",
}
"""How to leave a program that has taken the terminal, by what is on the screen."""

_QUESTION = re.compile(rb"\[y/n\] $", re.I)
_FOLLOWS_A_LOG = re.compile(r"\blogs\b[^#|]* (-f|--follow)\b")
_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\].*?(\x07|\x1b\\)|[ -/]*[0-~])")


class Reader:
    def __init__(self, machine, terminal, folder):
        self._home, self._terminal = str(machine.home), terminal
        self._script, self._status = machine.root / "command", machine.root / "status"
        prompt = {"PS1": "", "PROMPT_COMMAND": f"echo $? >{self._status}", "PAGER": "cat"}
        shell = ["bash", "--norc", "--noediting", "-o", "pipefail", "-i"]
        terminal.start(subprocess.Popen, shell, **machine.options(env=prompt, cwd=folder))
        terminal.wait_for(self._has_ended)

    def follow(self, page):
        """Run a page's examples, and fail at the first that does not do as it says."""
        for example in examples(page):
            printed = ""
            for command in example.commands:
                if not command.is_skipped:
                    status, output = self._run(command.text)
                    where = f"line {command.line}: {command.text}"
                    assert status == command.status, f"{where}\nexited {status}:\n{output}"
                    printed += output
            missing = first_missing(example.shown, printed)
            assert not missing, f"line {command.line}: no {missing!r} in this output:\n{printed}"

    def _run(self, command):
        terminal = self._terminal
        self._script.write_text(command + "\n")
        self._status.unlink()
        terminal.board.feed_host_data(b"\x1b[H\x1b[2J")
        terminal.type(f". {self._script}\r")
        terminal.output, seen, left_by = b"", 0, None

        def attend():
            nonlocal seen, left_by
            if len(terminal.output) > seen:
                seen = len(terminal.output)
                if _QUESTION.search(terminal.output):
                    terminal.type("y\r")
                elif not left_by and (left_by := _way_out(command, terminal.text)):
                    terminal.type(left_by)
            return self._has_ended()

        attend.__qualname__ = f"end of {command}"  # For the message of a timeout.
        terminal.wait_for(attend)
        while terminal.read(0):
            pass
        status = int(self._status.read_text())
        output = _ESCAPES.sub("", terminal.output.decode(errors="replace")).partition("\n")[2]
        is_interrupted = (left_by, status) == (_INTERRUPT, 130)
        return 0 if is_interrupted else status, output.replace(self._home, "~")

    def _has_ended(self):
        return self._status.exists() and self._status.read_text().endswith("\n")


def _way_out(command, screen):
    if _FOLLOWS_A_LOG.search(command) and "start" in screen:
        return _INTERRUPT
    return next((keys for sign, keys in _WAYS_OUT.items() if re.search(sign, screen)), None)
