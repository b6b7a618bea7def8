"""Reads a tool's TOML file, and writes the settings that a box gets of it."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from claude_box.host.indexes.tool import without_logins


def read(file: Path) -> dict[str, Any]:
    """Raises OSError or ValueError."""
    return parse(file.read_text("utf-8-sig"))


def parse(text: str) -> dict[str, Any]:
    import tomllib

    return tomllib.loads(text)


def spelled(tables: Mapping[tuple[str, ...], Mapping[str, Any]], *, logins: bool) -> str:
    """Write tables under their dotted names. Raises ValueError."""
    return "".join(
        f"[{'.'.join(map(_key, path))}]\n{settings(table, logins)}"
        for path, table in tables.items()
        if table
    )


def settings(table: Mapping[str, Any], logins: bool) -> str:
    """Write strings, switches and lists of them. Raises ValueError for anything else."""

    def value(given: object) -> str:
        if isinstance(given, list):
            return f"[{', '.join(map(value, given))}]"
        if not isinstance(given, str | bool):
            raise ValueError
        kept = given if logins or isinstance(given, bool) else without_logins(given)
        return json.dumps(kept, ensure_ascii=False)

    return "".join(f"{_key(key)} = {value(given)}\n" for key, given in table.items())


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name, ensure_ascii=False)
