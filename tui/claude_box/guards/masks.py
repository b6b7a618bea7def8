"""Chooses the files that can be masked, and reads what a box sees of each.

A masked file is a hidden file whose stand-in is its masked text. So all that holds for a hidden
file, in snapshots, copies and git, holds for it too.
"""

from collections.abc import Iterable
from typing import NamedTuple

from claude_box.guards.scan.signatures import DOTENV, signatures_for
from claude_box.host import dotenv, masking
from claude_box.host.git.gitindex import IndexEntry
from claude_box.host.untrusted import read_for_box
from claude_box.policy.injection import placeholder

MOST_BYTES = 128 << 10
"""A larger file is hidden instead. Masking runs in the supervisor, at every save."""


def dotenv_files(hosts: Iterable[str]) -> frozenset[str]:
    """Return the text files that have a dotenv file's name, or else nothing but its syntax."""
    return frozenset(
        host
        for host in set(hosts)
        if (text := _read(host)) is not None
        and (any(each.kind == DOTENV for each in signatures_for(host)) or masking.is_dotenv(text))
    )


class Masks(NamedTuple):
    injected: frozenset[str] = frozenset()
    """These keys get their placeholder whatever they hold."""

    def keys(self, host: str) -> tuple[str, ...]:
        return masking.mask(_read(host) or "", self.injected).keys

    def content(self, host: str, entry: IndexEntry | None = None) -> bytes | None:
        """Return the masked file, or None if it cannot be masked as it is now.

        With git's `entry` for it, it has that size, or git would call the file changed.
        """
        if (text := _read(host)) is None:
            return None
        content = masking.mask(text, self.injected).text.encode()
        if entry is None or entry.size > MOST_BYTES:  # A box can write the index.
            return content
        if len(content) > entry.size:
            short = masking.mask(text, self.injected, self._short_placeholder).text.splitlines(True)
            content = "".join(line for line in short if line[0] not in "#\n").encode()
        return content.ljust(entry.size, b"\n") if len(content) <= entry.size else None

    def _short_placeholder(self, key: str) -> str:
        return placeholder(key) if key in self.injected else "x"


def _read(host: str) -> str | None:
    try:
        data = read_for_box(host, MOST_BYTES + 1)
    except OSError:
        return None
    text = dotenv.decode(data)
    return None if len(data) > MOST_BYTES or "\0" in text else text
