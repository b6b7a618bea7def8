"""The menu that ctrl+\\ opens, and the rules that let only the user answer through it.

- An answer is ctrl+\\ and then a letter, both typed. Pastes and terminal reports do not count.
- It applies to the question shown when the menu opened. The box cannot draw while it is open.
- The letter must follow a pause, because without bracketed paste a paste looks like fast typing.
"""

from dataclasses import dataclass

from claude_box.policy.verdict import Answer, Question
from claude_box.session.console.keys import Input, InputKind
from claude_box.text import plain

PAUSE = 0.25
_ANSWERS = {"y": Answer.ONCE, "a": Answer.SESSION, "x": Answer.DENY, "n": Answer.DENY}
_WITH_READ = {**_ANSWERS, "r": Answer.READ}


@dataclass(frozen=True)
class MenuResult:
    to_box: bytes = b""
    answer: tuple[int, Answer] | None = None
    detach: bool = False


class Menu:
    def __init__(self) -> None:
        self.questions: tuple[Question, ...] = ()
        self.notice = ""
        self.is_open = False
        self._shown: Question | None = None
        self._last_key = 0.0

    @property
    def is_asking(self) -> bool:
        return self.is_open and self._shown is not None

    def press(self, key: Input, now: float) -> MenuResult:
        if key.kind is InputKind.REPORT:
            return MenuResult(key.data)
        paused, self._last_key = now - self._last_key >= PAUSE, now
        if not self.is_open:
            if key.kind is not InputKind.PREFIX:
                return MenuResult(key.data)
            self.is_open, self._shown = True, next(iter(self.questions), None)
            return MenuResult()
        answers = _WITH_READ if self._shown and self._shown.can_read else _ANSWERS
        if self._shown and key.letter in answers:
            if not paused:
                return MenuResult()
            self.is_open = False
            if self._shown not in self.questions:
                return MenuResult()
            return MenuResult(answer=(self._shown.connection, answers[key.letter]))
        self.is_open = False
        return (
            MenuResult(detach=key.letter == "d")
            if key.kind is InputKind.KEY
            else MenuResult(key.data)
        )

    def restart_pause(self, now: float) -> None:
        self._last_key = now

    def text(self) -> list[str]:
        """Return the lines to draw over the box's screen now."""
        if self.is_open and self._shown:
            if self._shown not in self.questions:
                return [f"{_destination(self._shown)} is no longer waiting.", "d detach   esc back"]
            read = "r for reading   " if self._shown.can_read else ""
            return [
                f"Allow {_destination(self._shown)}? ({plain(self._shown.reason)})",
                f"y once   a for this session   {read}x deny   d detach   esc back",
            ]
        if self.is_open:
            return ["d detach   ctrl+\\ send that key   esc back"]
        lines = [self.notice] if self.notice else []
        if self.questions:
            more = f" (and {len(self.questions) - 1} more)" if self.questions[1:] else ""
            lines.append(f"{_destination(self.questions[0])} is waiting{more}. ctrl+\\ to answer")
        return lines


def _destination(question: Question) -> str:
    return plain(question.subject)
