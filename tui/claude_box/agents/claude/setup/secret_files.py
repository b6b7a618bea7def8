"""Tells whether a file that a hook or a server needs holds a secret."""

import os
import re

from claude_box.agents.claude.setup import tokens
from claude_box.guards.scan.content import secrets_in
from claude_box.guards.scan.signatures import (
    CONFIRM_BYTES,
    as_utf8,
    is_candidate,
    signatures_for,
)
from claude_box.host.untrusted import read_start

_SETTINGS = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".properties")
_LOCK_FILES = ("-lock.json", "-lock.yaml", "npm-shrinkwrap.json")
_VARIABLE = (
    r"""(?m)^[ \t]*+(?:export +)?([A-Z][A-Z0-9_]*+) ?= ?["']?([\w+=!*@.:/-]{6,}+)["']?\r?$"""
)


def is_secret(path: str) -> bool:
    """Judge one of many files, as in a package: by its name, or by its text if it has settings."""
    name = os.path.basename(path)
    has_settings = name.endswith(_SETTINGS) and not name.endswith(_LOCK_FILES)
    if not (has_settings or is_candidate(name)):
        return False
    content = _content(path)
    if any(signature.confirm(content) for signature in signatures_for(path)):
        return True
    return has_settings and any(secrets_in(content))


def has_token(path: str, *, is_script: bool) -> bool:
    """Judge a script, or a file beside one. Doubt counts as yes."""
    text = text_of(path)
    is_one_word = not is_script and len(text.split()) == 1 and text.strip()[0] not in "{["
    return (
        is_secret(path)
        or tokens.in_code(text)
        or any(tokens.in_variable(name, value) for name, value in re.findall(_VARIABLE, text))
        or any(secrets_in(text.encode(), is_source=is_script))
        or (is_one_word and tokens.in_variable(os.path.basename(path), text.strip()))
    )


def text_of(path: str) -> str:
    content = _content(path)
    return "" if b"\0" in content else content.decode(errors="replace")


def _content(path: str) -> bytes:
    return as_utf8(read_start(path, CONFIRM_BYTES) or b"")
