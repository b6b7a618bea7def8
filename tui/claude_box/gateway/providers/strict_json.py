"""Reads a request's JSON so that no server can read it in another way.

The body must be UTF-8 with no repeated key. Keys are compared without case, as some JSON
libraries do.
"""

import json
import re

from claude_box.gateway.failures import Malformed

MAX_VALUES = 2_000_000
"""Parsed, a body of nothing but brackets and commas takes thirty times its size."""
_URL = r"\s*([A-Za-z][A-Za-z0-9+.-]{0,30}://|(?i:https?):)"


class JsonObject(tuple[tuple[str, object], ...]):
    """A JSON object as its pairs, so that a repeated key can be seen."""

    def fields(self) -> dict[str, object]:
        """Return the values by their keys, in lower case. Raises Malformed."""
        fields = {key.casefold(): value for key, value in self}
        if len(fields) != len(self):
            raise Malformed("the request's body repeats a key")
        return fields


def parse_object(body: bytes) -> JsonObject:
    """Raises Malformed."""
    if len(body) > MAX_VALUES and sum(map(body.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise Malformed("the request has too many JSON values", 413)
    try:
        parsed = json.loads(body.decode(), object_pairs_hook=JsonObject)
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, JsonObject):
        raise Malformed("the request's body is not a JSON object in UTF-8")
    return parsed


def is_url(text: str) -> bool:
    """Tell whether a server could take this value for an address."""
    return ":" in text and re.match(_URL, text) is not None


def part(value: object) -> dict[str, object]:
    """Return an object of a parsed answer, or an empty one for anything else."""
    return value if isinstance(value, dict) else {}


def count(value: object) -> int:
    """Return a number of tokens, or 0 for anything that cannot be one."""
    return value if type(value) is int and 0 < value < 1 << 40 else 0


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())
