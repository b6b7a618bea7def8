"""Finds the `@path` imports in a file of instructions, as Claude Code does."""

import re

MAX_DEPTH = 5
"""Claude Code follows a chain of imports no further."""

_NOT_TEXT = r"(?ms)^ *(`{3,}|~{3,}).*?(?:^ *\1|\Z)|`[^`\n]*`|<!--.*?-->"
_IMPORT = r"(?:^|(?<=[\s*_]))@((?:\\ |[^\s#*])+)"


def imports(text: str) -> list[tuple[str, ...]]:
    """List each import's spellings: as written, then without the punctuation after it."""
    paths = (each.replace("\\ ", " ") for each in re.findall(_IMPORT, re.sub(_NOT_TEXT, " ", text)))
    return [(path, path.rstrip(".,;:!?)_")) for path in dict.fromkeys(paths) if "\0" not in path]
