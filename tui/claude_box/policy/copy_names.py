"""The names that editors and tools give to their swap, backup and temporary copies of a file."""

import re
from collections.abc import Iterator
from enum import Enum, auto


class CopyKind(Enum):
    EDITOR = auto()
    """Only an editor makes a file of this name."""
    BACKUP = auto()
    """The name tells the original, but anyone might choose it."""
    TEMPORARY = auto()
    """The name is random, so the original could be any file in the folder."""


# The group is the original's name. A tool that adds a leading dot adds none to a name with one.
_NAMES = (
    (CopyKind.EDITOR, r"\.(.+)\.(?:sw[a-px]|un~)"),  # vim, nano
    (CopyKind.EDITOR, r"(.+)\.sw[m-p]"),  # vim, with its `directory` set
    (CopyKind.EDITOR, r"#(.+)#"),  # emacs
    (CopyKind.EDITOR, r"\.(.+)\.kate-swp"),
    (CopyKind.EDITOR, r"(.+)___jb_(?:tmp|old|bak)___"),  # JetBrains
    (CopyKind.EDITOR, r"(.+)\.(?:crswap|vsctmp)"),  # Chromium, VS Code
    (CopyKind.BACKUP, r"(.+?)(?:~|\.~\d+~)"),  # vim, emacs, gedit, `cp --backup`
    (CopyKind.BACKUP, r"(.+)\.(?i:bak|bck|bk|backup|old|orig|rej|save|tmp|temp|new)(?:[._-]?\d+)*"),
    (CopyKind.BACKUP, r"(.+)-[eE]"),  # `sed -i -e` on BSD
    # rsync, Qt and mktemp add six random characters. A capital tells them from `.env.sample`.
    (CopyKind.BACKUP, r"\.?(.+)\.(?=.{1,5}[A-Z])(?![A-Z]{6})[A-Za-z0-9]{6}"),
)
_TEMPORARY = r"sed[A-Za-z0-9]{6}|\.goutputstream-[A-Z0-9]{6}"  # `sed -i`, gedit


def originals(name: str) -> Iterator[tuple[str, CopyKind]]:
    """Each name of which this one could be a copy."""
    for kind, pattern in _NAMES:
        if found := re.fullmatch(pattern, name, re.DOTALL):
            yield found[1], kind
            if found.start(1) == 1 and name[0] == ".":
                yield f".{found[1]}", kind


def is_temporary(name: str) -> bool:
    return re.fullmatch(_TEMPORARY, name) is not None
