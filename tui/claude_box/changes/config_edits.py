"""Takes back, and makes again, the remotes and upstreams that a session saved in a git config.

No snapshot holds a config, since the box had only a copy of it. So each edit is kept by itself.
"""

from collections.abc import Mapping, Sequence
from functools import partial

from claude_box.changes.steps import Fit
from claude_box.errors import ClaudeBoxError
from claude_box.host.git.configedit import ConfigEdit, Values, values
from claude_box.host.git.configfile import update
from claude_box.host.git.repoconfig import MOST_BYTES
from claude_box.host.untrusted import read_start
from claude_box.text import plain, tilde

Edits = tuple[ConfigEdit, ...]


def fit(edits: Sequence[ConfigEdit], fits: Sequence[Fit]) -> tuple[Edits, tuple[Fit, ...]]:
    """Returns the edits that can be made, and the fits with a conflict for each that cannot."""
    possible: list[ConfigEdit] = []
    conflicts = {}
    for file in dict.fromkeys(edit.file for edit in edits):
        now = values(read_start(str(file), MOST_BYTES) or b"")
        wanted = [each for each in edits if each.file == file and not _has(now, each.new)]
        free = _free(wanted, now)
        possible += free
        if names := ", ".join(_name(each) for each in wanted if each not in free):
            conflicts[str(file)] = f"{names} has been changed or used since"
    first, *others = fits
    return tuple(possible), (first._replace(conflicts=first.conflicts | conflicts), *others)


def carry_out(edits: Sequence[ConfigEdit]) -> None:
    """Raises ClaudeBoxError if a config is locked, or has changed since `fit`."""
    for file in dict.fromkeys(edit.file for edit in edits):
        try:
            update(file, partial(_changes, [each for each in edits if each.file == file]))
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise ClaudeBoxError(f"cannot change {tilde(file)}: {reason}") from None


def describe(edit: ConfigEdit) -> str:
    is_there, was_there = any(edit.new.values()), any(edit.old.values())
    verb = "restore" if is_there and was_there else "add" if is_there else "remove"
    return plain(f"{verb} {_name(edit)} in {tilde(edit.file)}")


def _changes(edits: list[ConfigEdit], now: Values) -> Values:
    if _free(edits, now) != edits:
        raise ValueError("it changed at the last moment")
    return {key: new for edit in edits for key, new in edit.new.items()}


def _free(edits: list[ConfigEdit], now: Values) -> list[ConfigEdit]:
    """Leaves out what the user has changed, and a remote that a setting of theirs still needs."""
    unchanged = [each for each in edits if _has(now, each.old)]
    after = now | {key: new for edit in unchanged for key, new in edit.new.items()}
    used = {key.rpartition(".")[0] for key, found in after.items() if found}
    used |= {
        f"remote.{name}"
        for key, found in after.items()
        if key.endswith(("remote", ".pushdefault"))
        for name in found
    }
    return [each for each in unchanged if not (_removes_remote(each) and each.section in used)]


def _removes_remote(edit: ConfigEdit) -> bool:
    return edit.section.startswith("remote.") and not any(edit.new.values())


def _has(now: Values, wanted: Mapping[str, tuple[str, ...]]) -> bool:
    return all(now.get(key, ()) == each for key, each in wanted.items())


def _name(edit: ConfigEdit) -> str:
    kind, _, name = edit.section.partition(".")
    return f"the remote {name}" if kind == "remote" else f"the upstream of {name}"
