"""Finds a profile's file by its name. It reads none, so that most launches need not import YAML."""

import os
from pathlib import Path

from claude_box.config import values
from claude_box.errors import UsageError
from claude_box.folders import Folders, shipped
from claude_box.text import tilde

DEFAULT = "default"

_SUFFIXES = (".yaml", ".yml")


def names_a_file(reference: str) -> bool:
    return "/" in reference or reference.endswith(_SUFFIXES)


class ProfileLookup:
    def __init__(self, folders: Folders) -> None:
        self.folders = folders

    def names(self) -> tuple[str, ...]:
        """Returns every profile's name, the built-in ones first."""
        return tuple(
            dict.fromkeys(_names_in(shipped("profiles")) + _names_in(self.folders.profiles))
        )

    def sets_nothing(self, reference: str) -> bool:
        """Tells whether this is the built-in default profile, which is empty."""
        return reference == DEFAULT and self.own(DEFAULT) is None

    def own(self, name: str) -> Path | None:
        for file in (self.folders.profiles / f"{name}{suffix}" for suffix in _SUFFIXES):
            try:
                file.lstat()
            except PermissionError as error:  # It may be there, and stricter than a built-in one.
                raise UsageError(f"cannot read {tilde(file.parent)}: {error.strerror}") from None
            except (OSError, ValueError):
                continue
            return file
        return None

    def find(self, reference: str, extending: Path | None = None) -> Path:
        if names_a_file(reference):
            try:
                return values.absolute(reference, extending.parent if extending else None)
            except ValueError as error:
                raise UsageError(f"{reference}: {error}") from None
        if extending and reference not in self.names():
            reference = reference.lower()  # Like any other value in a file.
        own, builtin = self.own(reference), builtin_file(reference)
        # A built-in profile means the same everywhere, and a user's may extend its namesake.
        if builtin and extending and (extending == own or extending.parent == builtin.parent):
            return builtin
        if found := own or builtin:
            return found
        hint = values.suggestion(reference, self.names())
        raise UsageError(f"there is no profile named {reference}; {hint}")


def builtin_file(name: str) -> Path | None:
    file = shipped("profiles") / f"{name}.yaml"
    return file if os.path.isfile(file) else None


def _names_in(folder: Path) -> list[str]:
    return sorted(file.stem for suffix in _SUFFIXES for file in folder.glob(f"[!.]*{suffix}"))
