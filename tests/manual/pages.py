"""Reads the commands, and the output that is shown for them, out of the manual's Markdown.

| In a page | Means |
|---|---|
| a `sh` block | Its commands are run in order, and each must exit 0. |
| `exits N` in a command's comment | It must exit N. |
| `<!-- not run: REASON -->` | The next `sh` block cannot run in a test, and is only parsed. |
| a `text` block, next after a `sh` block | The commands must print these lines, in this order. |
| `<!-- given: COMMAND -->` | What the page takes for granted is set up by this command. |
"""

import re
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

# A command goes on over a backslash, an indented line and the end of a loop or a branch.
_COMMAND = re.compile(r"^[^#\s].*(?:(?<=\\)\n.*|\n(?:[ \t]|(?:done|else|fi|esac)\b).*)*", re.M)

_VARIES = {
    r"\.\.\.": r".*",
    r"\b(?:k3v9qa|m7x2pd|w4h8tn)\b": r"[a-z0-9]{6}",  # The manual's session ids.
    r"\d{4}-\d\d-\d\d": r"\d{4}-\d\d-\d\d",
    r"\d\d:\d\d:\d\d": r"\d\d:\d\d:\d\d",
    r"\b\d[\d.,]* ?(?:m?s|m|[kMG]?i?B)\b": r"[\d.,]+ ?\w+",  # A duration or a size.
    r" +": r" +",
}


class Command(NamedTuple):
    text: str
    line: int
    is_skipped: bool = False

    @property
    def status(self):
        stated = re.search(r"\s#.*\bexits (\d+)", self.text)
        return int(stated[1]) if stated else 0


class Example(NamedTuple):
    commands: list[Command]
    shown: str = ""


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(text, *languages):
    """The contents of the fenced blocks in these languages."""
    tokens = MarkdownIt().parse(text)
    return [each.content for each in tokens if each.type == "fence" and each.info in languages]


def examples(text):
    found, awaits_output, is_skipped = [], False, False
    for token in MarkdownIt().parse(text):
        if token.type in ("html_block", "inline"):
            given = re.findall(r"<!-- given: (.*?) -->", token.content)
            found += [Example([Command(each, token.map[0] + 1)]) for each in given]
            is_skipped = bool(re.search(r"<!-- not run: \w", token.content))
            if given:
                awaits_output = False
        elif token.type == "fence":
            if token.info == "sh":
                found.append(Example(list(_commands(token.content, token.map[0] + 2, is_skipped))))
            elif token.info == "text":
                assert awaits_output, f"line {token.map[0] + 1}: output that follows no `sh` block"
                found[-1] = found[-1]._replace(shown=token.content)
            awaits_output, is_skipped = token.info == "sh", False
    return found


def _commands(block, first_line, is_skipped):
    for match in _COMMAND.finditer(block):
        yield Command(match[0], first_line + block.count("\n", 0, match.start()), is_skipped)


def first_missing(shown, printed):
    """The first line of `shown` that `printed` lacks at its place, or None."""
    remaining = (line.strip() for line in printed.splitlines())
    for line in map(str.strip, shown.splitlines()):
        if line not in ("", "...") and not any(map(_pattern(line).fullmatch, remaining)):
            return line
    return None


def _pattern(line):
    def widen(part):
        wider = (pattern for varies, pattern in _VARIES.items() if re.fullmatch(varies, part))
        return next(wider, re.escape(part))

    return re.compile("".join(map(widen, re.split(f"({'|'.join(_VARIES)})", line))))
