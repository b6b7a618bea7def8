"""Filters a box's output, so that only listed escape sequences reach the user's terminal.

A terminal runs outside the box. Some sequences make it read host files, hand over the clipboard,
redefine keys, or type back text that the sender chose. So the tables here list what is allowed.
Every ESC that comes out begins a whole, listed sequence. So no two terminals parse the output
differently, and claude-box can draw between any two pieces of it.
"""

import binascii
import codecs
import re

LONGEST_SEQUENCE = 1 << 20
"""Long enough for a sequence that copies text to the clipboard."""

MODES_ON = frozenset({7, 25})
"""Autowrap and the cursor: on in a terminal that nothing has touched."""
MODES_ALTERNATE = frozenset({47, 1047, 1049})
MODES_MOUSE = frozenset({9, 1000, 1002, 1003})
_MODES_OTHER = {1, 5, 6, 12, 45, 66, 69, 1004, 1006, 1007, 1015, 1016, 1048}
_MODES = MODES_ON | MODES_ALTERNATE | MODES_MOUSE | _MODES_OTHER | {2004, 2026, 2027, 2031, 2048}

_END = r"(?:\x07|\x1b\\)"
_LABEL = r"[^\x00-\x1f\x7f-\x9f]{0,2048}"

_STYLE = r"\[[0-9;:]{0,128}m"
# These hold no second ESC, and are most of what a program sends.
_SHORT_DRAWING = (
    _STYLE,
    r"\[[0-9;]{0,24}[@A-MPSTXZ`adefrsu]",  # moving, erasing, scrolling
    r"\[[0-9]{0,3}b",  # repeating a character, for a row at most
    r"\[(?:4[hl]|!p|[0-6]? q)",  # insert mode, soft reset, cursor shape
    r"\[(?:[<>][0-9]{0,4}u|=[0-9]{0,2}(?:;[1-3])?u|>4(?:;[0-2]?)?m)",  # keyboard protocols
    r"[78=>DEMc]|[()][0AB]",
)
_DRAWING = (
    *_SHORT_DRAWING,
    rf"\][012];{_LABEL}{_END}",  # the title
    rf"\]8;[\w=:.-]{{0,256}};(?:https?://{_LABEL})?{_END}",  # links to the web
    # Notifications. After `9;` a digit picks one of ConEmu's commands, of which 4 is progress.
    rf"\](?:9;4;[0-9;]{{0,8}}|9;(?![0-9]){_LABEL}|777;notify;{_LABEL}){_END}",
    rf"\]99;(?:(?:i=[0-9]{{1,10}}|d=[01]|p=title|p=body|a=focus):?){{0,5}};{_LABEL}{_END}",
)
# The answer to each of these holds no text that the box chose.
_QUERIES = (
    r"\[(?:>?0?c|[56]n|\?6n|\?996n|>0?q|\?u|1[468]t|\?(?P<mode>[0-9]{1,4})\$p)",
    rf"\](?:1[012]|4;[0-9]{{1,3}});\?{_END}",
)

_IS_DRAWING = re.compile(rf"\x1b(?:{'|'.join(_DRAWING)})")
_QUERY = re.compile(rf"\x1b(?:{'|'.join(_QUERIES)})")
_SET_MODES = re.compile(r"\x1b\[\?([0-9;]{1,64})([hl])")
_SELECTIVE_ERASE = re.compile(r"\x1b\[\?[0-2]?[JK]")
_COPY = re.compile(rf"\x1b\]52;[cps]{{0,3}};([A-Za-z0-9+/=]+){_END}")
_LINK = "\x1b]8;"
_KEYSTROKE = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\xc2[\x80-\x9f]")

_STRING = r"[\]PX^_k][^\x07\x18\x1a\x1b]*"
_CONTROL = r"[\x00-\x06\x10-\x1f\x7f-\x9f]"
_AFTER_ESC = rf"(?<=\x1b)(?:\[[0-?]*[ -/]*[@-~]|{_STRING}{_END}?|[ -/]*[0-~])"
# A control character or a sequence. Each pattern starts with a set, which `re` scans for quickly,
# and passes over the sequences that need no second look, which saves a call for each.
_TO_JUDGE = re.compile(rf"{_CONTROL}(?!(?<=\x1b)(?:{'|'.join(_SHORT_DRAWING)}))(?:{_AFTER_ESC})?")
_NOT_STYLE = re.compile(rf"{_CONTROL}(?!(?<=\x1b){_STYLE})(?:{_AFTER_ESC})?")
_MORE_THAN_STYLE = re.compile(r"\x1b(?!\[[0-9;:]*[mK])")
_UNFINISHED = re.compile(rf"\x1b(?:\[[0-?]*[ -/]*|{_STRING}\x1b?|[ -/]*)\Z")
_OSC = re.compile(rf"\x1b\][^\x07\x1b]*{_END}")
_ONE_OFF = re.compile(rf"\x07|\x1b\](?:52|9|99|777);[^\x07\x1b]*{_END}|({_OSC.pattern})")


class EscapeFilter:
    """Filters one stream. It keeps state, since a sequence may be split between reads."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""

    def feed(self, data: bytes) -> str:
        text, self._held = self._held + self._decoder.decode(data), ""
        # An unfinished sequence holds at most two ESCs: its own, and the start of its terminator.
        earliest = text.rfind("\x1b", 0, max(0, text.rfind("\x1b")))
        if unfinished := _UNFINISHED.search(text, max(0, earliest)):
            text = text[: unfinished.start()]
            if len(unfinished[0]) <= LONGEST_SEQUENCE:
                self._held = unfinished[0]
        return _TO_JUDGE.sub(_filter_sequence, text)


def is_styled_text(filtered: str) -> bool:
    """Whether no sequence does more than set a style or erase in a row. A flood is mostly so."""
    return _MORE_THAN_STYLE.search(filtered) is None


def has_query(filtered: str) -> bool:
    return _QUERY.search(filtered) is not None


def for_replay(filtered: str) -> str:
    """Remove what must not be repeated later: queries, bells, notifications and copies."""
    if is_styled_text(filtered):
        return filtered.replace("\x07", "")
    return _ONE_OFF.sub(lambda match: match[1] or "", _QUERY.sub("", filtered))


def for_screen(filtered: str) -> str:
    """Remove titles, links, notifications and copies, which are long and fill no cell."""
    return _OSC.sub(lambda match: match[0] if has_query(match[0]) else "", filtered)


def without_styles(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;:]*m", "", text)


def only_styles(filtered: str) -> str:
    """Keep only text, tabs, line ends and SGR, which another program's screen can show."""
    return re.sub(r"[\x07\x08\x0b\x0c\x0e\x0f]", "", _NOT_STYLE.sub("", filtered))


def _filter_sequence(match: re.Match[str]) -> str:
    sequence = match[0]
    if _IS_DRAWING.fullmatch(sequence):
        return sequence
    if modes := _SET_MODES.fullmatch(sequence):
        numbers = (int(number) for number in modes[1].split(";") if number)
        return "".join(f"\x1b[?{number}{modes[2]}" for number in numbers if number in _MODES)
    if _SELECTIVE_ERASE.fullmatch(sequence):  # No cell can be protected, so the plain one will do.
        return sequence.replace("?", "")
    if query := _QUERY.fullmatch(sequence):
        return sequence if not query["mode"] or int(query["mode"]) in _MODES else ""
    if copy := _COPY.fullmatch(sequence):
        return sequence if _is_plain_text(copy[1]) else ""
    # A link also ends the one before it.
    return "\x1b]8;;\x1b\\" if sequence.startswith(_LINK) else ""


def _is_plain_text(encoded: str) -> bool:
    """Control characters on the clipboard could end a bracketed paste and act as keys."""
    try:
        return not _KEYSTROKE.search(binascii.a2b_base64(encoded, strict_mode=True))
    except binascii.Error:
        return False
