"""Tracks the terminal modes that a box's output sets, to set them again or to undo them."""

import re

from claude_box.terminal.escape_filter import MODES_ALTERNATE, MODES_MOUSE, MODES_ON

BRACKETED_PASTE = 2004
_ORIGIN, _CURSOR, _SAVE_CURSOR, _SYNCHRONIZED = 6, 25, 1048, 2026
_DEEPEST_STACK = 16

_CHANGE = re.compile(
    r"\x1b(?:\[\?(?P<mode>\d+)(?P<state>[hl])"
    r"|\[(?P<stack>[<>=])(?P<flags>\d*)(?:;(?P<how>\d))?u"
    r"|(?P<other_keys>\[>4[;\d]*m)|(?P<shape>\[\d? q)|(?P<keypad>[=>])|(?P<insert>\[4[hl])"
    r"|(?P<title>\][02];[^\x07\x1b]*(?:\x07|\x1b\\))|(?P<progress>\]9;4;[\d;]*(?:\x07|\x1b\\))"
    r"|(?P<reset>c)|(?P<soft_reset>\[!p))"
)
# Settings of which only the last counts, and what undoes each. The title has a stack of its own.
_UNDO = {
    "other_keys": "\x1b[>4m",
    "shape": "\x1b[0 q",
    "keypad": "\x1b>",
    "insert": "\x1b[4l",
    "progress": "\x1b]9;4;0\x07",
    "title": "",
}
PLAIN_PEN = "\x1b[0m\x1b(B\x0f"


class Modes:
    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._private: dict[int, bool] = {}
        self._settings: dict[str, str] = {}
        self._alternate: int | None = None
        # Kitty's keyboard flags, for the main screen and the alternate: a base, then each push.
        self._keyboards = ([0], [0])

    @property
    def alternate(self) -> bool:
        return self._alternate is not None

    def is_on(self, mode: int) -> bool:
        return self._private.get(mode, mode in MODES_ON)

    def follow(self, filtered: str) -> None:
        for change in _CHANGE.finditer(filtered):
            if change["mode"]:
                self._set(int(change["mode"]), change["state"] == "h")
            elif change["stack"]:
                self._set_keyboard(change["stack"], int(change["flags"] or 0), change["how"])
            elif change["reset"]:
                self._reset()
            elif change["soft_reset"]:
                self._private.pop(_CURSOR, None)
                self._settings.pop("insert", None)
            elif change.lastgroup:
                self._settings[change.lastgroup] = change[0]

    def _set(self, mode: int, on: bool) -> None:
        if mode in MODES_ALTERNATE:
            self._alternate = mode if on else None
        elif mode != _SAVE_CURSOR:
            if mode in MODES_MOUSE:  # These are one setting: each replaces or ends the others.
                for other in MODES_MOUSE:
                    self._private.pop(other, None)
            self._private[mode] = on

    def _set_keyboard(self, action: str, number: int, how: str | None) -> None:
        stack = self._keyboards[self.alternate]
        if action == ">":
            stack.append(number)
            del stack[1:-_DEEPEST_STACK]
        elif action == "<":
            del stack[max(1, len(stack) - (number or 1)) :]
        else:
            stack[-1] = {"2": stack[-1] | number, "3": stack[-1] & ~number}.get(how or "", number)

    def _changed(self) -> list[tuple[int, bool]]:
        return [(mode, on) for mode, on in self._private.items() if on != (mode in MODES_ON)]

    def enter(self) -> str:
        """Return the sequences that set these modes. Origin mode is set with the cursor."""
        parts = [_push(self._keyboards[0])]
        if self._alternate:
            parts += ["\x1b[?1049h", _push(self._keyboards[1])]
        parts += [
            switch(mode, on) for mode, on in self._changed() if mode not in (_ORIGIN, _SYNCHRONIZED)
        ]
        return "".join([*parts, *self._settings.values()])

    def leave(self) -> str:
        """Return the sequences that undo these modes, and leave the cursor in place."""
        parts = []
        if self._alternate:
            parts += [_pop(self._keyboards[1]), switch(self._alternate, False)]
        parts.append(_pop(self._keyboards[0]))
        parts += [switch(mode, not on) for mode, on in self._changed() if mode != _ORIGIN]
        parts += [_UNDO[name] for name in self._settings]
        # Resetting the scroll region moves the cursor, and so does leaving origin mode.
        parts.append("\x1b7\x1b[r\x1b8" + (switch(_ORIGIN, False) if self.is_on(_ORIGIN) else ""))
        return "".join(parts) + PLAIN_PEN + "\x1b]8;;\x1b\\"


def switch(mode: int, on: bool) -> str:
    return f"\x1b[?{mode}{'h' if on else 'l'}"


def _push(stack: list[int]) -> str:
    base = f"\x1b[={stack[0]}u" if stack[0] else ""
    return base + "".join(f"\x1b[>{flags}u" for flags in stack[1:])


def _pop(stack: list[int]) -> str:
    return (f"\x1b[<{len(stack) - 1}u" if stack[1:] else "") + ("\x1b[=0u" if stack[0] else "")
