"""Makes the masked text of a dotenv file, with no I/O.

The text is written anew from the parts that are known to be harmless, so nothing is passed on
unjudged. It has no byte order mark and no carriage return, which `sh` would take for data.
Masking a masked text changes nothing.
"""

import re
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from claude_box.host.dotenv import Assignment, Other, parse
from claude_box.policy import harmless
from claude_box.policy.injection import placeholder

LEFT_OUT = "# masked"
"""Stands for a comment or a line that may hold a value."""

_BLANK_LINE = re.compile(r"\n[ \t]*\n")
_RUNS_ON = re.compile(r"\\$|^[\[{(|>]|<<|-----BEGIN")


class Masked(NamedTuple):
    text: str
    keys: tuple[str, ...]
    """Those whose values are placeholders."""


def mask(
    text: str, always: Container[str] = (), stand_in: Callable[[str], str] = placeholder
) -> Masked:
    """`always` are keys to mask whatever they hold. `stand_in` gives a key's placeholder."""
    text = re.sub(r"\r\n?", "\n", text)
    parts = list(_without_stray_parts(text))
    assigned = [part for part in parts if isinstance(part, Assignment)]
    keys = {part.key for part in assigned}
    names = {name.upper() for key in keys for name in (key, *key.split("_"))}

    def is_kept(part: Assignment) -> bool:
        is_reference = part.value[:2] + part.value[-1:] == "${}" and part.value[2:-1] in keys
        return part.key not in always and (
            harmless.is_harmless(part.key, part.value) or (is_reference and part.quote != "'")
        )

    def written(part: Assignment, source: str) -> str:
        before = source[source.rfind("\n", 0, part.start) + 1 : part.start]
        export = "export " if re.match(r"\s*export\s+[^\s=]", before) else ""
        quote = part.quote.strip("`")  # `sh` would run what is between backticks.
        value = part.value if is_kept(part) else stand_in(part.key)
        return f"{export}{part.key}={quote}{value}{quote}"

    masked = dict.fromkeys(part for part in assigned if not is_kept(part))
    secrets = {part.value for part in masked if part.value != stand_in(part.key)}

    def comment(words: str, may_continue: bool) -> str:
        inner = words.lstrip("# \t")
        first = next(parse(inner), None)
        if isinstance(first, Assignment) and re.match(r"(?:export )?\w+=", inner):
            is_padding = not first.value.strip("=") and "_" not in first.key
            if harmless.is_usual_key(first.key) and (first.key in keys or not is_padding):
                return f"# {written(first, inner)}"
        is_lone = may_continue and len(inner.split()) == 1
        is_kept_whole = not is_lone and harmless.is_prose(words, names, secrets)
        return words.rstrip() if is_kept_whole else LEFT_OUT

    lines: list[str] = []
    previous: Assignment | Other | None = None
    for part in parts:
        between = text[previous.end if previous else 0 : part.start].count("\n")
        if isinstance(part, Assignment):
            line = written(part, text)
        else:
            # One word below a comment that held a value, or that ends in a colon, may be a value.
            above = lines[-1] if between == 1 and lines and lines[-1][0] == "#" else ""
            may_continue = above == LEFT_OUT or "=" in above.strip("#= ") or above.endswith(":")
            line = LEFT_OUT
            if part.is_comment:
                line = comment(text[part.start : part.end], may_continue)
        if previous and not between:
            # What follows a masked value may be the rest of it.
            if line != LEFT_OUT and previous not in masked:
                lines[-1] += f" {line}"
        elif line != LEFT_OUT or between > 1 or lines[-1:] != [LEFT_OUT]:
            lines += [""] * (between - bool(previous)) + [line]
        previous = part
    content = "".join(f"{line}\n" for line in lines)
    return Masked(content, tuple(dict.fromkeys(part.key for part in masked)))


def is_dotenv(text: str) -> bool:
    """Whether the text has an assignment with `=`, and nothing but those and comments."""
    parts = list(parse(text))
    return any(isinstance(part, Assignment) for part in parts) and all(
        text[max(part.start - 80, 0) : part.start].rstrip(" \t").endswith("=")
        and harmless.is_key(part.key, part.value)
        if isinstance(part, Assignment)
        else part.is_comment
        for part in parts
    )


def _without_stray_parts(text: str) -> Iterator[Assignment | Other]:
    """Yield the parts, but as unparsed lines those that may belong to the value before them.

    Loaders disagree on where an open quote, a here-document or an unquoted PEM block ends. Until
    the closing quote, or else the next blank line, only a key of the usual form counts as one.
    """
    doubted_until = 0
    for part in parse(text):
        is_doubted = part.start < doubted_until
        if isinstance(part, Assignment):
            raw = "" if part.quote else part.value
            is_key = harmless.is_key(part.key, part.value)
            is_stray = not (is_key and (not is_doubted or harmless.is_usual_key(part.key)))
        else:
            raw = "" if part.is_comment else text[part.start : part.end]
            is_stray = is_doubted or not part.is_comment
        if quote := next((each for each in "\"'`" if raw.count(each) % 2), None):
            closed = text.find(quote, part.end)
            if not is_doubted and (closed >= 0 or raw.startswith(quote)):
                doubted_until = closed + 1 if closed >= 0 else len(text)
        elif not is_doubted and (is_stray or _RUNS_ON.search(raw)):
            blank = _BLANK_LINE.search(text, part.end)
            doubted_until = blank.start() if blank else len(text)
        yield Other(part.start, part.end, is_comment=False) if is_stray else part
