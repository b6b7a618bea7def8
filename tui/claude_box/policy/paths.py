"""What a box may do with a path: the user's rules, laid over the built-in protections.

- A ruling is made for a host path, so it holds by every route that leads there.
- The deepest match wins. In a tie hide beats mask, mask beats read, and read beats write.
- Only a dotenv file can be masked, and not in a hidden folder. Anything else is hidden instead.
- A label is kept by all that is below it, and makes it read-only.
- A built-in protection gives way only to a rule that names it.
- An editor's copy of a hidden or labelled file is ruled like that file, unless a rule names it.
- Nothing reopens a read-only mount, or shows one of claude-box's own folders.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from claude_box.policy import patterns
from claude_box.policy.layout import is_within
from claude_box.policy.mounts import Mount, mount_of
from claude_box.policy.patterns import NOWHERE, MatchState
from claude_box.policy.profile import Access, Label, PathRule

_STRICTNESS = (Access.WRITE, Access.READ, Access.MASK, Access.HIDE)


class Why(StrEnum):
    """The stable id of what decided a ruling."""

    MOUNT = "mount"
    READ_ONLY_MOUNT = "read-only-mount"
    PATH_RULE = "path-rule"
    SECRET = "hidden-secret"
    MASKED_SECRET = "masked-secret"
    """What is reported for a `SECRET` that is masked."""
    WATCHED_SECRET = "watched-secret"
    SOCKET = "hidden-socket"
    UNSCANNED = "unscanned-folder"
    HOST_RUNS = "host-runs-it"
    OWN_FOLDER = "claude-box-folder"
    OUTSIDE = "outside-roots"


class Ruling(NamedTuple):
    access: Access
    rule: Why
    labels: frozenset[Label] = frozenset()
    masked: bool = False
    """The file is hidden, and its stand-in is its masked text."""

    @property
    def label(self) -> Label | None:
        return next((label for label in Label if label in self.labels), None)


class Protection(NamedTuple):
    """A built-in rule for one host path."""

    rule: Why
    anchor: str
    """A `write` rule lifts it by matching here or deeper: `.git` for `.git/config`."""
    masks: bool = False


def check_pattern(pattern: str) -> None:
    """Raise ValueError, with the reason, if a pattern is not valid."""
    patterns.segments(pattern)


def ancestors(path: str) -> Iterator[str]:
    """A path's ancestors and then the path: `/a`, `/a/b` and `/a/b/c`, for `/a/b/c`."""
    end = 0
    while (end := path.find("/", end + 1)) > 0:
        yield path[:end]
    yield path


def starting_states(mounts: Sequence[Mount], rules: Sequence[PathRule]) -> dict[str, MatchState]:
    """The state of pattern matching at each mount's host path."""
    shown_at = {rule.pattern: place for place, rule in enumerate(rules) if rule.show}
    # A flag that shows a file overrides the profile that watches it.
    rules = [
        rule
        for place, rule in enumerate(rules)
        if rule.label is not Label.SECRET or shown_at.get(rule.pattern, -1) <= place
    ]
    root = _start(rules)
    states: dict[str, MatchState] = {}
    for mount in mounts:
        state = root
        above: list[PathRule] = []
        for name in mount.target[1:].split("/"):
            above = patterns.matched(state, is_folder=True) or above
            state = patterns.step(state, name)
        if above and not patterns.matched(state, is_folder=True):
            state |= {patterns.PatternNode(narrows=False, rules=above)}
        for link in {str(mount.source), str(mount.spelled or mount.source)}:
            if mount_of(mounts, link) is None:  # The box has the mount by its host path too.
                state |= _through(link, rules)
        states[str(mount.tree)] = states.get(str(mount.tree), NOWHERE) | state
    return states


def _start(rules: Sequence[PathRule]) -> MatchState:
    return patterns.start(filter(_narrows, rules), (rule for rule in rules if not _narrows(rule)))


def _through(link: str, rules: Sequence[PathRule]) -> MatchState:
    """The state of matching at a host path, for the patterns that begin with that path."""
    spelled = [rule for rule in rules if is_within(rule.pattern, link)]
    state = _start(spelled) if spelled else NOWHERE
    for name in link[1:].split("/"):
        state = patterns.step(state, name)
    return state


def _narrows(rule: PathRule) -> bool:
    return rule.label is not None or rule.access not in (None, Access.WRITE)


def _access(rule: PathRule) -> Access | None:
    return Access.READ if rule.label and rule.access in (None, Access.WRITE) else rule.access


class PathPolicy(NamedTuple):
    mounts: tuple[Mount, ...]
    states: Mapping[str, MatchState]
    """Where patterns start, by host path: at mounts, and where a named symlink leads."""
    protections: Mapping[str, Sequence[Protection]]
    copies: Mapping[str, str] = {}
    """Editors' and tools' copies, each with the file that it is treated like."""
    dotenv_files: frozenset[str] = frozenset()
    """The files that can be masked, among those that a rule or a protection would mask."""

    def ruling(self, mount: Mount, host: str, is_folder: bool) -> Ruling:
        """The ruling for a host path as it is reached through this mount."""
        ruling = self.by_any_route(host, is_folder)
        if not mount.writable and ruling.access is Access.WRITE:
            return Ruling(Access.READ, Why.READ_ONLY_MOUNT)
        return ruling

    def by_any_route(self, host: str, is_folder: bool) -> Ruling:
        """The ruling for a host path, by the route that gives the most."""
        ruling, state = Ruling(Access.WRITE, Why.MOUNT), NOWHERE
        labels: frozenset[Label] = frozenset()
        writable, shown, opened_at = True, False, ""
        can_mask = host in self.dotenv_files and host not in self.copies
        for path in ancestors(host):
            state = patterns.step(state, os.path.basename(path)) | self.states.get(path, NOWHERE)
            if path in self.states:
                modes = [mount.writable for mount in self.mounts if str(mount.tree) == path]
                writable = all(modes) if modes else writable
            rules = patterns.matched(state, is_folder or path != host)
            shown |= any(rule.show for rule in rules)
            labels |= {rule.label for rule in rules if rule.label}
            if given := [access for rule in rules if (access := _access(rule))]:
                strictest = max(given, key=_STRICTNESS.index)
                if strictest is Access.MASK:
                    masked = can_mask and path == host and ruling.access is not Access.HIDE
                    ruling = Ruling(Access.HIDE, Why.PATH_RULE, masked=masked)
                else:
                    ruling = Ruling(strictest, Why.PATH_RULE)
                opened_at = path if ruling.access is Access.WRITE else ""
            for protection in self.protections.get(path, ()):
                why = protection.rule
                if why is Why.READ_ONLY_MOUNT:  # This is a copy's part of such a mount.
                    writable = False
                    continue
                lifted = bool(opened_at) and is_within(opened_at, protection.anchor)
                if why is Why.OWN_FOLDER or (why is Why.UNSCANNED and not (shown or lifted)):
                    return Ruling(Access.HIDE, why)
                if lifted or ruling.access is Access.HIDE:
                    continue
                if why is Why.HOST_RUNS:
                    if ruling.access is Access.WRITE:
                        ruling = Ruling(Access.READ, why)
                elif not shown and (why is Why.SOCKET or Label.SECRET not in labels):
                    given_access = Access.READ if why is Why.WATCHED_SECRET else Access.HIDE
                    ruling = Ruling(given_access, why, masked=protection.masks and can_mask)
                    labels |= {Label.SECRET}
        if ruling.access is Access.HIDE:
            return ruling
        if host in self.copies and not (any(rule.show for rule in rules) or opened_at == host):
            original = self._replace(copies={}).by_any_route(self.copies[host], is_folder=False)
            if original.access is Access.HIDE:
                return original._replace(masked=False)
            if original.labels - labels:
                ruling, labels = original, labels | original.labels
        if labels:
            return ruling._replace(access=Access.READ, labels=labels)
        if not writable and ruling.access is Access.WRITE:
            return Ruling(Access.READ, Why.READ_ONLY_MOUNT)
        return ruling
