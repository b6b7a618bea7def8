"""Adds an allowed host to a profile's text, and leaves its comments and layout as they are."""

import json
from pathlib import Path

import yaml

from claude_box.policy.document import parse


def with_allowed(text: str, file: Path, rule: str) -> str | None:
    """None if the text is laid out so that it has to be written anew."""
    newline = "\r\n" if "\r\n" in text else "\n"
    item = json.dumps(rule, ensure_ascii=False)
    root = parse(text, file)
    network = _child(root.raw if root else None, "network")
    allow = _child(network, "allow")
    if isinstance(allow, yaml.SequenceNode) and allow.flow_style:
        at = allow.value[-1].end_mark.index if allow.value else allow.start_mark.index + 1
        added = f", {item}" if allow.value else item
    elif isinstance(allow, yaml.SequenceNode):
        last = allow.value[-1].end_mark.index
        at = last + len(text[last:].partition(newline)[0])
        added = f"{newline}{' ' * allow.start_mark.column}- {item}"
    elif allow is None and isinstance(network, yaml.MappingNode):
        first = network.value[0][0].start_mark if network.value else None
        if first is None:
            return None
        at = first.index
        added = f"allow: [{item}]" + (", " if network.flow_style else newline + " " * first.column)
    elif network is None:
        at = len(text)
        added = f"{'' if text.endswith(newline) else newline}network:{newline}"
        added += f"  allow: [{item}]{newline}"
    else:
        return None
    return text[:at] + added + text[at:]


def _child(node: yaml.Node | None, key: str) -> yaml.Node | None:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return next((value for name, value in pairs if name.value == key), None)
