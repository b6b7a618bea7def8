"""Reads the commands that start a git push, judges them, and words git's report. No I/O.

As in gitprotocol-pack(5), a push is a list of pkt-lines, a flush, and then the pack:

    shallow ID                     any number
    OLD NEW REF NUL CAPABILITIES   the first command
    OLD NEW REF                    the others
    0000

Anything else, such as a signed push, is refused, so that the server sees no command that was not
judged here.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from claude_box.gateway.github.refusal import Forbidden

MAX_COMMANDS_SIZE = 256 << 10
REPORT_TYPE = "application/x-git-receive-pack-result"
FLUSH = b"0000"
BRANCHES = b"refs/heads/"

_MAX_LINE = 65520
_SIDE_BAND_DATA = 995
_ID = rb"(?:[0-9a-f]{40}|[0-9a-f]{64})"
_SHALLOW = re.compile(rb"shallow %b\n?" % _ID)
_COMMAND = re.compile(rb"(%b) (%b) ([^\x00-\x20\x7f]{1,1024})(?:\0([ -~]*))?\n?" % (_ID, _ID))
_BAD_IN_REF = re.compile(rb"[~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$")
"""From git-check-ref-format(1)."""


class Command(NamedTuple):
    old: bytes
    new: bytes
    ref: bytes


class Push(NamedTuple):
    commands: tuple[Command, ...]
    """Empty when git only tries its login, as it does before a large push."""
    capabilities: tuple[bytes, ...] = ()


def packet(data: bytes) -> bytes:
    return b"%04x%b" % (len(data) + 4, data)


def packets(data: bytes) -> Iterator[bytes]:
    """Yield the lines before the first flush. Raises ValueError if there is no such flush."""
    start = 0
    while (size := data[start : start + 4]) != FLUSH:
        length = int(size, 16) if re.fullmatch(rb"[0-9a-f]{4}", size) else 0
        if not 4 < length <= min(_MAX_LINE, len(data) - start):
            raise ValueError("not a list of pkt-lines")
        yield data[start + 4 : start + length]
        start += length


def parse_push(data: bytes) -> Push:
    """Raises Forbidden."""
    try:
        lines = list(packets(data[:MAX_COMMANDS_SIZE]))
    except ValueError:
        raise Forbidden("the push is garbled, or its list of refs is over 256 KiB") from None
    commands: list[Command] = []
    capabilities: tuple[bytes, ...] = ()
    for line in lines:
        if not commands and _SHALLOW.fullmatch(line):
            continue
        match = _COMMAND.fullmatch(line)
        if not match or len(match[1]) != len(match[2]) or (commands and match[4] is not None):
            raise Forbidden("the push is signed, or has a line that is not a plain command")
        commands.append(Command(match[1], match[2], match[3]))
        capabilities += tuple((match[4] or b"").split())
    return Push(tuple(commands), capabilities)


def objections(push: Push, default_branch: bytes | None) -> dict[bytes, str]:
    """Return the reason for each ref that may not be pushed."""
    if b"push-options" in push.capabilities:
        return {each.ref: "--github sends no push options" for each in push.commands}
    reasons = ((each.ref, _objection(each, default_branch)) for each in push.commands)
    return {ref: reason for ref, reason in reasons if reason}


def _objection(command: Command, default_branch: bytes | None) -> str | None:
    ref = command.ref
    if not command.new.strip(b"0"):
        return "--github deletes no ref"
    if ref.startswith(b"refs/tags/"):
        return "--github makes and moves no tag"
    if not ref.startswith(BRANCHES) or _BAD_IN_REF.search(ref):
        return "--github pushes only branches"
    if default_branch is None:
        return "the repository has no default branch yet, and this would become it"
    if ref.lower() in (default_branch.lower(), BRANCHES + b"head"):
        return "--github does not push the default branch; push another and open a pull request"
    return None


def report(push: Push, reasons: Mapping[bytes, str]) -> bytes | None:
    """Return the answer that rejects every ref, or None if the client has asked for no report."""
    if {b"report-status", b"report-status-v2"}.isdisjoint(push.capabilities):
        return None
    lines = [b"unpack ok\n"]
    for command in push.commands:
        reason = reasons.get(command.ref, "not pushed, since another ref was refused")
        lines.append(b"ng %b claude-box: %b\n" % (command.ref, reason.encode()))
    status = b"".join(map(packet, lines)) + FLUSH
    if b"side-band-64k" not in push.capabilities:
        return status
    starts = range(0, len(status), _SIDE_BAND_DATA)
    return b"".join(packet(b"\1" + status[at : at + _SIDE_BAND_DATA]) for at in starts) + FLUSH
