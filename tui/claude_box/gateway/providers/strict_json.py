"""Reads a request's JSON so that no server can read it in another way.

The body must be UTF-8 with no repeated key. Keys are compared without case, as some JSON
libraries do.
"""

import json

from claude_box.gateway.failures import Malformed

MAX_VALUES = 2_000_000
"""Parsed, a body of nothing but brackets and commas takes thirty times its size."""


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
    if sum(map(body.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise Malformed("the request has too many JSON values", 413)
    try:
        parsed = json.loads(body.decode(), object_pairs_hook=JsonObject)
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, JsonObject):
        raise Malformed("the request's body is not a JSON object in UTF-8")
    return parsed
