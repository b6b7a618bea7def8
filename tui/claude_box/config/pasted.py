"""Names what a web page, a chat or a word processor leaves in a profile that was pasted from it."""

import re
import unicodedata

_INVISIBLE = r"[\xa0\xad\u1680\u2000-\u200f\u2028-\u202f\u205f-\u2069\u3000\ufeff]"
_CURLY = "[\u2018-\u201f]"
_DASH = "[\u2010-\u2015\u2212\u2022]"
_FENCE = r"(```|~~~)[\w ]*$"
_IN_STRUCTURE = rf"^(?:\s*|[^#]*[:-]){_INVISIBLE}"
_AROUND_VALUE = rf"(?:^|[:,-]){_INVISIBLE}|{_INVISIBLE}$|^{_CURLY}.*{_CURLY}$|^{_DASH}\s"


def in_value(value: str) -> str | None:
    """What is wrong with an unquoted path, pattern or name that would load and mean another."""
    return _in_line(value) if re.search(_AROUND_VALUE, value) else None


def in_text(text: str, line: int) -> tuple[int, str] | None:
    """The likely cause of an error that was reported at this line, and the cause's own line."""
    lines = [each.rstrip("\r") for each in text.split("\n")]
    for number, each in enumerate(lines, 1):
        if re.match(_FENCE, each):
            return number, f"{each.strip()} is a Markdown code fence; delete the fence's lines"
    # YAML often notices a bad indent only on the next line.
    for number, each in list(enumerate(lines, 1))[max(line - 2, 0) : line]:
        is_suspect = number == line or re.match(_IN_STRUCTURE, each)
        if is_suspect and (cause := _in_line(each.partition(" #")[0])):
            return number, cause
    return None


def _in_line(line: str) -> str | None:
    fixes = {
        _INVISIBLE: "which cannot be seen; delete it, or type an ordinary space",
        rf"(?<!\w){_CURLY}": "a curly quote; type a straight one",
        rf"(?<!\S){_DASH}": "which is not a hyphen; type -",
    }
    for pattern, fix in fixes.items():
        if found := re.search(pattern, line):
            name = unicodedata.name(found[0], "character").lower()
            return f"this line has U+{ord(found[0]):04X} ({name}), {fix}"
    return None
