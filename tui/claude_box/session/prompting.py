"""Types a prompt to an interactive agent, for `send`."""

import asyncio
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from claude_box.errors import ClaudeBoxError, UsageError
from claude_box.session.activity import ActivityTracker
from claude_box.session.journal import Journal
from claude_box.store.record import Activity

if TYPE_CHECKING:
    from claude_box.session.console.console import Console

_READY_SECONDS, _TAKEN_SECONDS = 60.0, 20.0
_QUIET_SECONDS = 0.5
"""An agent that has drawn nothing for this long has finished starting."""
_ENTER_SECONDS = 0.2
"""An Enter that an agent reads sooner after a paste would count as part of it."""
_SHOWN_SECONDS, _END_LETTERS = 5.0, 12
_POLL = 0.03


class Prompter:
    def __init__(
        self, console: "Console | None", activity: ActivityTracker, journal: Journal
    ) -> None:
        self._console, self._activity, self._journal = console, activity, journal
        self._typing = asyncio.Lock()

    async def send(self, text: str) -> None:
        """Return when the agent has taken the prompt, or queued it. Raises ClaudeBoxError."""
        record, console = self._journal.record, self._console
        if not record.runs_agent:
            raise UsageError(f"session {record.name} runs a command, which takes no prompt")
        if console is None:
            raise UsageError(
                f"session {record.name} is headless, so it takes no second prompt",
                f"When it has ended: claude-box resume {record.id} -p PROMPT",
            )
        text = re.sub(r"\r\n?", "\n", text).removeprefix("\ufeff").strip()
        if not text:
            raise UsageError("the prompt is empty")
        if control := re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", text):
            raise UsageError(f"a prompt is UTF-8 text, and cannot hold {control[0]!a}")
        async with self._typing:
            if not await _until(lambda: self._is_ready(console), _READY_SECONDS):
                raise self._error("is not ready for a prompt")
            self._refuse_if_waiting()
            taken, shown = self._activity.prompts, _times_shown(console, text)
            console.type(b"\x1b[200~%b\x1b[201~" % text.encode())
            # On a busy machine the agent reads the paste late, so wait until it has shown it.
            await _until(lambda: _times_shown(console, text) != shown, _SHOWN_SECONDS)
            await asyncio.sleep(_ENTER_SECONDS)
            self._refuse_if_waiting()
            console.type(b"\r")
            if self._activity.activity is not Activity.IDLE:
                self._activity.expect_prompt()
            elif text[0] in "/!":  # The agent's own commands need not start a turn.
                await _until(lambda: self._activity.prompts > taken, 1)
            elif not await _until(lambda: self._activity.prompts > taken, _SHOWN_SECONDS):
                if _times_shown(console, text) > shown:  # It may have taken Enter for a line break.
                    self._refuse_if_waiting()
                    console.type(b"\r")
                if not await _until(lambda: self._activity.prompts > taken, _TAKEN_SECONDS):
                    raise self._error("has not taken the prompt that was typed to it")
            self._journal.save()  # So that a `wait --idle` that follows sees it working.

    def _is_ready(self, console: "Console") -> bool:
        has_started = self._activity.prompts or console.quiet_seconds >= _QUIET_SECONDS
        return console.takes_pastes and bool(has_started)

    def _refuse_if_waiting(self) -> None:
        """In a dialog, Enter would pick an answer that the user has not seen."""
        if self._journal.record.out_of_budget:
            raise ClaudeBoxError(f"session {self._journal.record.name} has used up its budget")
        if self._activity.asks or self._activity.activity is Activity.WAITING:
            raise self._error(
                f"waits for an answer first ({self._activity.asks or 'a dialog is open'})"
            )

    def _error(self, problem: str) -> ClaudeBoxError:
        record = self._journal.record
        return ClaudeBoxError(
            f"session {record.name} {problem}", f"See its screen: claude-box attach {record.id}"
        )


def _times_shown(console: "Console", text: str) -> int:
    """Count a pasted text's end on the screen, and the marker that stands for a long paste."""
    screen = "".join(console.lines())
    end = re.sub(r"\W", "", text)[-_END_LETTERS:]
    return re.sub(r"\W", "", screen).count(end) + screen.count("[Pasted")


async def _until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = asyncio.get_running_loop().time() + seconds
    while not condition() and asyncio.get_running_loop().time() < deadline:
        await asyncio.sleep(_POLL)
    return condition()
