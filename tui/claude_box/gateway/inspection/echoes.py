"""Lists the forms in which a server may quote a secret."""

import base64
import html
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

_SHORTEST = 8
"""A shorter piece of base64 would turn up in downloads by chance."""
_KEPT_IN_URLS = ("", "/", "!'()*")
"""What URL encoders differ in leaving alone. The last is JavaScript's."""
_ESCAPED_IN_JSON = (("<>&", "\\u%04x"), ("<>&='", "\\u%04x"), ("<>&'+`", "\\u%04X"))
"""What Go, Gson and .NET escape beyond what JSON demands, and how."""


def forms(value: bytes) -> tuple[bytes, ...]:
    """Return the value, and its usual encodings."""
    text = value.decode(errors="replace")
    escaped = (each.encode() for each in (*_in_urls(value), *_in_json(text), *_in_html(text)))
    encodings = (each for each in (*escaped, *_in_base64(value)) if len(each) >= _SHORTEST)
    return tuple(dict.fromkeys((value, *encodings)))


def _in_urls(value: bytes) -> Iterator[str]:
    for each in (quote_plus(value), *(quote(value, kept) for kept in _KEPT_IN_URLS)):
        yield each
        yield re.sub("%..", lambda escape: escape[0].lower(), each)


def _in_json(text: str) -> Iterator[str]:
    for each in (json.dumps(text, ensure_ascii=only)[1:-1] for only in (True, False)):
        yield each
        yield each.replace("/", "\\/")
        for characters, style in _ESCAPED_IN_JSON:
            yield each.translate({code: style % code for code in map(ord, characters)})


def _in_html(text: str) -> Iterator[str]:
    yield html.escape(text)
    yield html.escape(text, quote=False)


def _in_base64(value: bytes) -> Iterator[bytes]:
    """Yield the characters that the value alone decides, at each of the three alignments."""
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        for offset in range(3):
            encoded = encode(bytes(offset) + value)
            yield encoded[-(-offset * 8 // 6) : (offset + len(value)) * 8 // 6]
