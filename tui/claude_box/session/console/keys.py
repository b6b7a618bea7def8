"""Splits what a terminal sends into keys, pastes and its own reports.

ctrl+\\ has three spellings, and the box chooses among them: a control byte, kitty's keyboard
protocol and xterm's modifyOtherKeys.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto

PASTE_START, PASTE_END = b"\x1b[200~", b"\x1b[201~"
_LONGEST = 1024


class InputKind(Enum):
    PREFIX = auto()
    CTRL_Z = auto()
    KEY = auto()
    REPORT = auto()
    """Input that is not a keystroke: an answer to a query, mouse, focus, a lone modifier."""
    PASTE = auto()
    BRACKET = auto()


@dataclass(frozen=True, slots=True)
class Input:
    kind: InputKind
    data: bytes
    letter: str = ""
    """Set for a key that is one ASCII character with no modifier."""


_STRING = rb"[\]P][^\x00-\x1f]*"
_TOKEN = re.compile(
    rb"\x1b(?:\[M...|\[[0-?]*[ -/]*[@-~]|%b(?:\x07|\x1b\\)|O[@-~]|[ -~])?|[^\x1a-\x1c]+|."
    % _STRING,
    re.DOTALL,
)
_UNFINISHED = re.compile(rb"\x1b(?:\[M.{0,2}|\[[0-?]*[ -/]*|%b\x1b?|O)?\Z" % _STRING, re.DOTALL)
_REPORT = re.compile(rb"\x1b(?:\[M...|\[[0-?]*\$?[cnRytIOMm]|\[\?\d*u|[\]P].+)", re.DOTALL)
_KITTY = re.compile(rb"\x1b\[(\d{1,7})(?::\d*(?::(\d{1,7}))?)?(?:;(\d{0,3})(?::(\d))?(?:;.*)?)?u")
_OTHER_KEYS = re.compile(rb"\x1b\[27;(\d{1,3});(\d{1,7})~")
_CTRL, _LOCKS, _RELEASE = 4, 64 | 128, b"3"
_WITH_CTRL = {ord("\\"): InputKind.PREFIX, ord("z"): InputKind.CTRL_Z}
_MODIFIER_KEYS = (*range(57358, 57361), *range(57441, 57455))


class Keys:
    def __init__(self) -> None:
        self._held = b""
        self._pasting = False

    @property
    def timeout(self) -> float | None:
        """Seconds of silence after which to call `give_up`, if something is unfinished."""
        return 2.0 if self._pasting else 0.025 if self._held else None

    def feed(self, data: bytes) -> list[Input]:
        data, self._held = self._held + data, b""
        inputs: list[Input] = []
        at = 0
        while at < len(data):
            if self._pasting:
                end = data.find(PASTE_END, at)
                if end < 0:
                    end = len(data) - _overlap(data[at:], PASTE_END)
                    self._held = data[end:]
                    return [*inputs, Input(InputKind.PASTE, data[at:end])]
                inputs += [
                    Input(InputKind.PASTE, data[at:end]),
                    Input(InputKind.BRACKET, PASTE_END),
                ]
                self._pasting, at = False, end + len(PASTE_END)
            elif len(data) - at <= _LONGEST and _UNFINISHED.match(data, at):
                self._held = data[at:]
                break
            else:
                token = _TOKEN.match(data, at)
                assert token
                inputs.append(_classify(token[0]))
                self._pasting, at = token[0] == PASTE_START, token.end()
        return inputs

    def give_up(self) -> list[Input]:
        """Treat an unfinished escape sequence as keys, such as a lone Esc."""
        held, self._held, self._pasting = self._held, b"", False
        return [Input(InputKind.KEY, held)] if held else []


def _overlap(data: bytes, marker: bytes) -> int:
    return max(n for n in range(len(marker)) if data.endswith(marker[:n]))


def _classify(token: bytes) -> Input:
    if token in (b"\x1c", b"\x1a"):
        return Input(InputKind.PREFIX if token == b"\x1c" else InputKind.CTRL_Z, token)
    if token in (PASTE_START, PASTE_END):
        return Input(InputKind.BRACKET, token)
    if _REPORT.fullmatch(token):
        return Input(InputKind.REPORT, token)
    if key := _KITTY.fullmatch(token):
        if key[4] == _RELEASE or int(key[1]) in _MODIFIER_KEYS:
            return Input(InputKind.REPORT, token)
        # On a layout that is not Latin, the third number is the key's place on a US keyboard.
        code = int(key[1]) if int(key[1]) < 128 else int(key[2] or key[1])
        return _key(token, code, int(key[3] or 1))
    if key := _OTHER_KEYS.fullmatch(token):
        return _key(token, int(key[2]), int(key[1]))
    return _key(token, token[0], 1) if len(token) == 1 else Input(InputKind.KEY, token)


def _key(token: bytes, code: int, modifiers: int) -> Input:
    held = (modifiers - 1) & ~_LOCKS
    if held == _CTRL and code in _WITH_CTRL:
        return Input(_WITH_CTRL[code], token)
    return Input(InputKind.KEY, token, chr(code) if not held and code < 128 else "")
