"""Makes paths, hosts and other untrusted values safe and short enough to show."""

import contextlib
import os
import sys


def plain(value: object) -> str:
    """One line with no terminal meaning: what is not printable is spelled out, as `\\x1b`."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def tilde(path: str | os.PathLike[str]) -> str:
    """The path as plain text, with the home folder as `~`."""
    text, home = os.fspath(path), os.path.expanduser("~").rstrip("/")
    if home and (text == home or text.startswith(home + "/")):
        text = "~" + text[len(home) :]
    return plain(text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def age(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f}{unit}"
    return f"{max(seconds, 0) // 1:.0f}s"


def size(limit: int) -> str:
    """A memory limit, in the binary units that it is given in."""
    return f"{limit >> 30} GiB" if limit % (1 << 30) == 0 else f"{limit / (1 << 20):g} MiB"


def say(first: str, *rest: str) -> None:
    """Speak on stderr, since stdout belongs to the boxed command. Each argument is a line."""
    with contextlib.suppress(OSError):  # A closed terminal must not end a session.
        print(f"claude-box: {plain(first)}", *map(plain, rest), sep="\n", file=sys.stderr)
        sys.stderr.flush()
