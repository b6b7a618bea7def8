"""Reads files out of a Java tool's own archives, which is much quicker than starting the tool."""

from collections.abc import Iterable, Iterator
from pathlib import Path


def members(jars: Iterable[Path], *names: str) -> Iterator[bytes]:
    """Yield the content of each named file that an archive has. Raises OSError or ValueError."""
    import zipfile

    for jar in jars:
        try:
            with zipfile.ZipFile(jar) as archive:
                yield from map(archive.read, sorted(set(names) & set(archive.namelist())))
        except zipfile.BadZipFile:
            raise ValueError from None
