"""Undoes changes to refs by their values, in a repository that `git gc` has packed since.

A ref is a file of its own or a line in `packed-refs`. git moves it from the one to the other
unasked, which is no change of the user's and so no conflict.
"""

import re
import stat
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial

from claude_box.changes import git_state, live, steps
from claude_box.changes.snapshots import trees
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.roots import Root
from claude_box.changes.snapshots.trees import Change, Entry, is_folder, join

_PACKED = "packed-refs"
_REF = re.compile(rf"(?:modules/.+?/)??(refs/.+|{_PACKED})", re.DOTALL)
_NEW_FILE, _NEW_FOLDER = stat.S_IFREG | 0o644, stat.S_IFDIR | 0o755


class _Refs:
    """The refs of one git folder, in a snapshot or on the disk."""

    def __init__(
        self, folder: str, find: Callable[[str], Entry | None], read: Callable[[str], bytes]
    ) -> None:
        self._folder, self._find, self._read = folder, find, read

    def entry(self, name: str) -> Entry | None:
        return self._find(join(self._folder, name))

    def value(self, name: str) -> str | None:
        return self._text(name).strip() or self.packed.get(name)

    @cached_property
    def packed(self) -> dict[str, str]:
        return git_state.packed_refs(self._text(_PACKED))

    def has_room_for(self, name: str) -> bool:
        """`refs/heads/a` and `refs/heads/a/b` cannot both exist."""
        above = list(steps.folders_above(name))
        is_below_another = any(self.value(each) for each in above)
        is_above_another = any(each.startswith(f"{name}/") for each in self.packed)
        return not (is_below_another or is_above_another or is_folder(self.entry(name)))

    def changes(self, objects: Objects, values: Mapping[str, str | None]) -> Iterator[Change]:
        """Yields the changes that set the refs to these values. None deletes one."""
        packed = self._text(_PACKED)
        for name, value in values.items():
            if value:
                for folder in steps.folders_above(name):
                    if not self.entry(folder):
                        yield Change(join(self._folder, folder), None, Entry(_NEW_FOLDER))
                yield self._written(objects, name, f"{value}\n")
                continue
            if (loose := self.entry(name)) and loose.is_file:
                yield Change(join(self._folder, name), loose, None)
            packed = re.sub(rf"(?m)^\w+ {re.escape(name)}\n(?:\^\w+\n)?", "", packed)
        if packed != self._text(_PACKED):
            yield self._written(objects, _PACKED, packed)

    def _text(self, name: str) -> str:
        entry = self.entry(name)
        content = self._read(join(self._folder, name)) if entry and entry.is_file else b""
        return content.decode(errors="surrogateescape")

    def _written(self, objects: Objects, name: str, text: str) -> Change:
        old, content = self.entry(name), text.encode(errors="surrogateescape")
        mode = old.mode if old and old.is_file else _NEW_FILE
        return Change(
            join(self._folder, name), old, Entry(mode, len(content), objects.add(content))
        )


class Repacked:
    """Parts the changes to repacked refs from the `others`, and fits them by value.

    `changes` start from the `expected` tree.
    """

    def __init__(
        self, objects: Objects, root: Root, top: int, expected: bytes, changes: Sequence[Change]
    ) -> None:
        self._objects, self._top, self._expected = objects, top, expected
        self._wanted: dict[str, dict[str, str | None]] = {}
        self.conflicts: list[str] = []
        """The refs that have moved since, each by the path of its own file."""
        by_folder: defaultdict[str, dict[str, Change]] = defaultdict(dict)
        for change in changes:
            if found := _REF.fullmatch(root.in_git_folder(change.path) or ""):
                by_folder[change.path.removesuffix(found[1]).rstrip("/")][found[1]] = change
        taken = set()
        for folder, changed in by_folder.items():
            if self._now(folder).entry(_PACKED) != self._recorded(folder).entry(_PACKED):
                self._fit(folder, changed)
                taken |= {change.path for change in changed.values()}
        self.others = [change for change in changes if change.path not in taken]

    def added_to(self, fit: steps.Fit, is_held: Callable[[str], bool]) -> steps.Fit:
        """The steps are in the snapshots' terms, so that a redo can follow another `git gc`."""
        recorded: list[Change] = []
        written: list[Change] = []
        for folder, wanted in self._wanted.items():
            values = {name: to for name, to in wanted.items() if not is_held(join(folder, name))}
            recorded += self._recorded(folder).changes(self._objects, values)
            written += self._now(folder).changes(self._objects, values)
        if not recorded:
            return fit
        return fit._replace(
            steps=steps.in_order([*fit.steps, *recorded]),
            settled=[*fit.settled, *recorded],
            written=steps.in_order([*fit.steps, *written]),
        )

    def _fit(self, folder: str, changed: Mapping[str, Change]) -> None:
        now, old = self._now(folder), self._recorded(folder)
        new = self._recorded(folder, {change.path: change.new for change in changed.values()})
        names = {name for name, _ in old.packed.items() ^ new.packed.items()}
        wanted = self._wanted.setdefault(folder, {})
        for name in sorted((names | changed.keys()) - {_PACKED}):
            value = new.value(name)
            if not _is_ref_name(name) or value in (old.value(name), now.value(name)):
                continue
            if now.value(name) == old.value(name) and (not value or now.has_room_for(name)):
                wanted[name] = value
            else:
                self.conflicts.append(join(folder, name))

    def _now(self, folder: str) -> _Refs:
        return _Refs(folder, partial(live.entry, self._top), partial(live.content, self._top))

    def _recorded(self, folder: str, but: Mapping[str, Entry | None] | None = None) -> _Refs:
        def find(path: str) -> Entry | None:
            if but and path in but:
                return but[path]
            return trees.find(self._objects, self._expected, [path])[path]

        return _Refs(folder, find, lambda path: git_state.content(self._objects, find(path)))


def _is_ref_name(name: str) -> bool:
    """The box wrote `packed-refs`, so a name in it may lead out of the git folder."""
    return all(part and not part.startswith(".") and "\0" not in part for part in name.split("/"))
