"""Fits a list of wanted changes to a folder as it is now.

A wanted change becomes a step if the path still is what the change starts from. If it is something
else, a resolver may still make a step of it, and otherwise it is a conflict.
"""

import os
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from claude_box.changes import live
from claude_box.changes.snapshots.trees import Change, Entry, alike, is_folder, join

Resolver = Callable[[Change, Entry | None], Change | str]
"""Is given a change and what is there now. Returns the step to take, or why there is none."""


class Fit(NamedTuple):
    steps: list[Change]
    """Each starts from what is there now. A folder comes before what it holds."""
    settled: list[Change]
    """The wanted changes that the steps bring about, or that were there already."""
    conflicts: dict[str, str]
    """The reason, by path."""
    written: list[Change] | None = None
    """What is done on the disk in place of the steps, where git now stores their refs otherwise."""


def in_order(changes: Iterable[Change]) -> list[Change]:
    """Returns the last change of each path, a folder before what it holds."""
    by_path = {change.path: change for change in changes}
    return sorted(by_path.values(), key=lambda change: change.path.split("/"))


def selected(changes: Sequence[Change], is_chosen: Callable[[str], bool]) -> list[Change]:
    """Returns the chosen changes, with those that make the folders above them."""
    needed: set[str] = set()
    for change in changes:
        if change.new and is_chosen(change.path):
            needed.update(folders_above(change.path))
    return [
        change
        for change in changes
        if is_chosen(change.path) or (change.path in needed and not is_folder(change.old))
    ]


def without(changes: Sequence[Change], held: Container[str]) -> list[Change]:
    """Drops the changes at the `held` paths, and those of other paths that depend on them."""
    dropped = {
        change.path
        for change in changes
        if change.path in held or any(each in held for each in folders_above(change.path))
    }
    around = {folder for path in dropped for folder in folders_above(path)}
    kept, filled = [], set()
    for change in reversed(changes):
        if change.path in around:  # A folder is neither deleted, nor made to stay empty.
            is_made = not is_folder(change.old)
            if not is_folder(change.new) or (is_made and change.path not in filled):
                continue
        if change.path not in dropped:
            kept.append(change)
            filled.add(os.path.dirname(change.path))
    return kept[::-1]


def fit(top: int, changes: Iterable[Change], resolve: Resolver) -> Fit:
    """`changes` are in the order that `trees.compare` gives."""
    steps: dict[str, Change] = {}
    settled: dict[str, Change] = {}
    conflicts: dict[str, str] = {}
    for change in changes:
        now = live.entry(top, change.path)
        step: Change | str = change._replace(old=now)
        if is_folder(now) and is_folder(change.new) and not alike(now, change.old):
            step = Change(change.path, now, now)  # Its mode is no reason to hold back its files.
        elif not (alike(now, change.old) or alike(now, change.new)):
            step = resolve(change, now)
        if isinstance(step, str):
            conflicts[change.path] = step
        elif step.new and not now and not _will_be_a_folder(top, os.path.dirname(step.path), steps):
            conflicts[change.path] = "its folder is gone"
        else:
            settled[change.path] = change
            if not alike(step.old, step.new):
                steps[change.path] = step
    for path, step in reversed(list(steps.items())):
        if is_folder(step.old) and not is_folder(step.new) and not _is_emptied(top, path, steps):
            del steps[path]
            if step.new:
                del settled[path]
                conflicts[path] = "a folder that is not empty is in its place"
    return Fit(list(steps.values()), list(settled.values()), conflicts)


def _will_be_a_folder(top: int, path: str, steps: dict[str, Change]) -> bool:
    if path in steps:
        return is_folder(steps[path].new)
    return not path or is_folder(live.entry(top, path, hashed=False))


def _is_emptied(top: int, folder: str, steps: dict[str, Change]) -> bool:
    inside = (steps.get(join(folder, name)) for name in live.names(top, folder))
    return all(step and step.new is None for step in inside)


def folders_above(path: str) -> Iterable[str]:
    while path := path.rpartition("/")[0]:
        yield path
