"""The tokens that model requests have used."""

from collections.abc import Iterable
from typing import NamedTuple


class Usage(NamedTuple):
    """No token is counted in more than one field."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def total(self) -> int:
        return sum(self)


def added(usages: Iterable[Usage]) -> Usage:
    return Usage(*map(sum, zip(*usages, strict=True)))


def dollars(cost: float) -> str:
    return f"${cost:,.2f}" if cost >= 0.005 else "<$0.01"


def short_count(count: int) -> str:
    """Spell a count in about four characters, as `950`, `1.2k`, `88k` or `3.4M`."""
    for unit, size in (("G", 10**9), ("M", 10**6), ("k", 10**3)):
        if count >= size:
            whole, tenth = divmod(count * 10 // size, 10)
            return f"{whole}.{tenth}{unit}" if whole < 10 else f"{whole}{unit}"
    return str(count)
