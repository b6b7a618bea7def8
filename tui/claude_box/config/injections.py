"""Reads and writes the entries of a profile's `inject`."""

from claude_box.config import values
from claude_box.config.document import Node
from claude_box.policy.injection import Injection

_ENVIRONMENT = "env"


def read(node: Node) -> Injection:
    """An entry is a map, or `NAME@HOST` as in the flag."""
    if not node.is_map:
        short: Injection = node.read(values.INJECTION)
        return short
    fields = node.fields(("name", "hosts", "from"))
    for key in ("name", "hosts"):
        if key not in fields or not fields[key].items():
            raise node.error(f"{key} is missing")
    hosts = tuple(host.read(values.INJECTED_HOST) for host in fields["hosts"].items())
    injection = Injection(fields["name"].read(values.VARIABLE), hosts)
    if (source := fields.get("from")) is None:
        return injection
    if source.is_map:
        return injection._replace(command=_command(source))
    file = source.read(values.WORD)
    return injection if file.lower() == _ENVIRONMENT else injection._replace(file=file)


def _command(source: Node) -> tuple[str, ...]:
    node = source.fields(("command",)).get("command")
    if node is None or not (words := node.items()):
        raise source.error("command is missing")
    if words == [node] and " " in node.read(values.WORD):
        raise node.error("no shell reads a command; write it as a list: [pass, show, stripe]")
    return (words[0].read(values.WORD), *(word.read(values.TEXT) for word in words[1:]))


def write(injection: Injection) -> dict[str, object]:
    entry: dict[str, object] = {"name": injection.name, "hosts": list(injection.hosts)}
    if injection.command:
        entry["from"] = {"command": list(injection.command)}
    elif injection.file:
        entry["from"] = injection.file
    return entry
