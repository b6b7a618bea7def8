"""Finds the files that an agent's own files name: scripts in its commands, and `@` imports.

A command is only split into words, and each word is taken as a possible path. So what a script
loads in turn, or what `npm run` or `python -m` finds, is not followed.

claude-box's own project settings name files too: those that they extend, and a CA file.
"""

import contextlib
import itertools
import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping

from claude_box.guards.hostrun import HostRun
from claude_box.guards.scan.signatures import as_utf8
from claude_box.host import jsonc
from claude_box.host.untrusted import read_start, real_path
from claude_box.policy.tool_files import KINDS, NAMED_FILE, NAMED_SETTINGS, PROJECT_SETTINGS

_MOST_BYTES = 1 << 20
_MOST_PER_FILE = 1000
_MOST_PATHS = 5000
_LONGEST_NAME = 1024
_MOST_IMPORT_HOPS = 5
"""Claude Code follows no longer chain of imports."""

_NAMING_KINDS = {kind.name for kind in KINDS if kind.names_files}
_KEYS_WITHOUT_COMMANDS = {"permissions", "sandbox", "description", "matcher", "claudeMdExcludes"}
_SETTINGS_SUFFIXES = (".json", ".jsonc", ".toml")
_NAMES_FROM_OWN_FOLDER = (".toml", "opencode.json", "opencode.jsonc", "tui.json", "tui.jsonc")
"""Some paths in these settings start at the file's folder."""
_DATA_SUFFIXES = (".db", ".sqlite", ".sqlite3", ".log", ".jsonl")
"""A command that names such a file writes to it, and does not run it."""

_IMPORT = r"(?<![^\s(*_])@((?:\\ |[^\s#`])+)"
_INLINE_COMMAND = r"!`([^`\n]+)`|^```![ \t\r]*+\n([^`]+)"
_FRONT_MATTER = r"\A---[ \t\r]*+\n(.*?)\n---"
_SETTING = (
    r"""(?i)\b(extends|ca_file)["']?[ \t]*+:\s++"""
    r"""(?:"([^"\n]++)"|'([^'\n]++)'|((?:[^\s,}]| (?![ #]))++))"""
)
_OPENCODE_FILE_REFERENCE = r"\{file:([^{}]*)\}|^file://"
_FOLDER_VARIABLE = r"\$\{[^{}]*\}|\$\([^()]*\)|\$\w+"
_WORD = r"""(>[ \t]*+)?((?:"[^"]*+"|'[^']*+'|\\.|[^\s"'\\;&|<>()=,\[\]`])++)"""


def can_name(item: HostRun) -> bool:
    """Return whether a tool loads the files that this one names."""
    return item.kind in _NAMING_KINDS


def named_by(
    sources: Mapping[str, HostRun], home: str, may_open: Callable[[str], bool]
) -> list[HostRun]:
    """Return the paths that these files name and `may_open` accepts. They need not exist."""
    found: dict[str, HostRun] = {}
    queued = set(sources)
    # Settings come first, so that no amount of Markdown crowds their scripts out.
    ordered = sorted(sources.items(), key=lambda each: not each[0].endswith(_SETTINGS_SUFFIXES))
    pending = deque(
        (path, os.path.dirname(item.anchor), 0)
        for path, item in ordered
        if can_name(item) and path.endswith((".md", *_SETTINGS_SUFFIXES))
    )
    tried: set[str] = set()
    while pending and len(tried) < _MOST_PATHS:
        source, project, hops = pending.popleft()
        if not may_open(source):
            continue
        real = real_path(source) or source
        text = (read_start(real, _MOST_BYTES) or b"").decode("utf-8-sig", "replace")
        is_settings = not hops and source.endswith(_SETTINGS_SUFFIXES)
        # An import starts at its file's folder. Commands, and a skill's `@`, start at the project.
        folders = {os.path.dirname(source), os.path.dirname(real), project}
        if is_settings and not source.endswith(_NAMES_FROM_OWN_FOLDER):
            folders = {project}
        strings = _strings(text, source.endswith(".toml")) if is_settings else None
        names = itertools.islice(_names(text, strings), _MOST_PER_FILE)
        for (name, is_import), folder in itertools.product(names, sorted(folders)):
            path = _absolute(name, folder, home)
            # A missing file matters too, since a box could make it. A bare word is seldom one.
            if not ("/" in name or "." in name or os.path.lexists(path)):
                continue
            if path not in tried and may_open(path):
                found[path] = HostRun(path, NAMED_FILE.name, path)
            tried.add(path)
            if is_import and path not in queued and hops + 1 < _MOST_IMPORT_HOPS:
                queued.add(path)
                pending.append((path, project, hops + 1))
    for path in _named_by_settings(sources, home, may_open):
        found[path] = HostRun(path, NAMED_SETTINGS.name, path)
    return list(found.values())


def _named_by_settings(
    sources: Mapping[str, HostRun], home: str, may_open: Callable[[str], bool]
) -> set[str]:
    """Follow `extends` by the text alone, since a launch parses no YAML that is not trusted."""
    files = [p for p, item in sources.items() if item.kind == PROJECT_SETTINGS.name and may_open(p)]
    found: set[str] = set()
    for file in itertools.islice(files, _MOST_PER_FILE):
        text = os.fsdecode(as_utf8(read_start(real_path(file) or file, _MOST_BYTES) or b""))
        for match in itertools.islice(re.finditer(_SETTING, text), _MOST_PER_FILE):
            name = (match[2] or match[3] or match[4]).strip()[:_LONGEST_NAME]
            path = _absolute(name, os.path.dirname(file), home)
            if ("/" in name or "." in name) and path not in found and may_open(path):
                found.add(path)
                files += [path] if match[1].lower() == "extends" else []
    return found


def _names(text: str, strings: Iterator[str] | None) -> Iterator[tuple[str, bool]]:
    """Yield each possible path in a file's text, and whether it is an import.

    `strings` are the values in a file of settings. None means that the text is Markdown.
    """
    if strings is None:
        yield from ((name, True) for name in _imports(text) if len(name) <= _LONGEST_NAME)
    for command in strings or _markdown_commands(text):
        yield from ((word, False) for word in words(command) if len(word) <= _LONGEST_NAME)


def _absolute(name: str, folder: str, home: str) -> str:
    return os.path.normpath(os.path.join(folder, home + name[1:] if name[:2] == "~/" else name))


def _imports(markdown: str) -> Iterator[str]:
    for match in re.finditer(_IMPORT, markdown):
        name = match[1].replace("\\ ", " ")
        yield from dict.fromkeys((name, name.rstrip(".,;:!?)*_")))


def _markdown_commands(markdown: str) -> Iterator[str]:
    """Yield the commands that a skill runs as it loads, and those of its hooks and servers."""
    for match in re.finditer(_INLINE_COMMAND, markdown, re.MULTILINE):
        yield match[1] or match[2]
    if front := re.match(_FRONT_MATTER, markdown, re.DOTALL):
        for value in re.findall(r"(?:\b(?:command|args):|^[ \t]*+- (?!\w+:))(.*)", front[1], re.M):
            yield value
            yield value.strip()[1:-1].replace('\\"', '"')  # The same, without YAML's quotes.


def _strings(text: str, is_toml: bool) -> Iterator[str]:
    pending: list[object] = []
    with contextlib.suppress(ValueError, RecursionError):
        if is_toml:
            import tomllib  # Few projects have such a file.

            pending.append(tomllib.loads(text))
        else:
            pending.append(jsonc.parse(text))
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending += (each for key, each in value.items() if key not in _KEYS_WITHOUT_COMMANDS)
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, str):
            yield re.sub(_OPENCODE_FILE_REFERENCE, r" \1", value)


def words(command: str) -> Iterator[str]:
    """Yield the words of a command that may be paths. A variable stands for the project."""
    command = re.sub(_FOLDER_VARIABLE, ".", command)
    found = [command.strip()]  # One entry of an argument list is a word, spaces and all.
    for redirection, word in re.findall(_WORD, command):
        if not redirection:
            word = re.sub(r"""["']|\\(.)""", r"\1", word)
            found += (word, *word.split())  # `sh -c` takes a command as one word.
    for word in dict.fromkeys(found):
        if word.strip("./") and not word.endswith(_DATA_SUFFIXES):
            yield word
