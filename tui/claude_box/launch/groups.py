"""Expands the names of host groups into host rules."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from claude_box.config.values import GROUPS, HOST_RULE, TOOL_GROUPS
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.policy.hosts import HostRule, parse_rule


def expand(
    spellings: Iterable[str],
    folders: Folders,
    environ: Mapping[str, str],
    untrusted: tuple[Path, ...],
) -> tuple[tuple[HostRule, ...], list[str]]:
    """Returns the rules, each once, and warnings. It runs no tool from below `untrusted`."""
    rules: dict[str, HostRule] = {}
    notes: list[str] = []
    for spelling in dict.fromkeys(spellings):
        try:
            word = HOST_RULE.read(spelling)
        except ValueError as error:
            raise UsageError(str(error)) from None
        if word in TOOL_GROUPS:
            from claude_box.host.indexes.registries import group_hosts

            hosts, problems = group_hosts(word, folders, environ, untrusted)
            notes += problems
        elif word in GROUPS:
            from claude_box.config.profiles import listed_hosts  # YAML is slow to import.

            hosts = listed_hosts(word)
        else:
            hosts = (word,)
        for host in hosts:
            rule = parse_rule(host, f"group {word}" if word in GROUPS else "")
            rules.setdefault(str(rule), rule)
    return tuple(rules.values()), notes
