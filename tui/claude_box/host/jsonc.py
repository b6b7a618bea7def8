"""Reads JSON that may have comments and trailing commas, as some tools' settings do."""

import json
import re

# A string is matched first, so that nothing in one is taken for a comment.
_STRING = r'("(?:[^"\\]|\\.)*+"?)'
_COMMENT = rf"(?s){_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)"
_LAST_COMMA = rf"(?s){_STRING}|,(?=\s*+[}}\]])"


def parse(text: str) -> object:
    """A text with no value counts as an empty object. Raises ValueError."""
    for extra in (_COMMENT, _LAST_COMMA):
        text = re.sub(extra, lambda found: found[1] or " ", text)
    try:
        return json.loads(text.strip() or "{}")
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
