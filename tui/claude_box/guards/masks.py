"""Chooses the files that can be masked, and reads what a box sees of each.

A masked file is a hidden file whose stand-in is its masked text. So all that holds for a hidden
file, in snapshots, copies and git, holds for it too.
"""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from claude_box.guards.scan.signatures import DOTENV, signatures_for
from claude_box.host import dotenv
from claude_box.host.git.gitindex import IndexEntry
from claude_box.host.untrusted import read_for_box
from claude_box.policy.injection import placeholder

if TYPE_CHECKING:
    from claude_box.host.masking import Masked

MOST_BYTES = 128 << 10
"""A larger file is hidden instead. Masking runs in the supervisor, at every save."""


def dotenv_files(hosts: Iterable[str]) -> frozenset[str]:
    """Return the text files that have a dotenv file's name, or else nothing but its syntax."""
    return frozenset(filter(_is_dotenv, set(hosts)))


def _is_dotenv(host: str) -> bool:
    from claude_box.host.masking import is_dotenv  # Its rules are slow to load.

    text = _read(host)
    return text is not None and (
        any(each.kind == DOTENV for each in signatures_for(host)) or is_dotenv(text)
    )


class Masks(NamedTuple):
    injected: frozenset[str] = frozenset()
    """These keys get their placeholder whatever they hold."""

    def keys(self, host: str) -> tuple[str, ...]:
        return self._mask(_read(host) or "").keys

    def content(self, host: str, entry: IndexEntry | None = None) -> bytes | None:
        """Return the masked file, or None if it cannot be masked as it is now.

        With git's `entry` for it, it has that size, or git would call the file changed.
        """
        if (text := _read(host)) is None:
            return None
        content = self._mask(text).text.encode()
        if entry is None or entry.size > MOST_BYTES:  # A box can write the index.
            return content
        if len(content) > entry.size:
            short = self._mask(text, self._short_placeholder).text.splitlines(True)
            content = "".join(line for line in short if line[0] not in "#\n").encode()
        return content.ljust(entry.size, b"\n") if len(content) <= entry.size else None

    def _mask(self, text: str, stand_in: Callable[[str], str] = placeholder) -> "Masked":
        from claude_box.host.masking import mask

        return mask(text, self.injected, stand_in)

    def _short_placeholder(self, key: str) -> str:
        return placeholder(key) if key in self.injected else "x"


def _read(host: str) -> str | None:
    try:
        data = read_for_box(host, MOST_BYTES + 1)
    except OSError:
        return None
    text = dotenv.decode(data)
    return None if len(data) > MOST_BYTES or "\0" in text else text
