"""Path patterns in gitignore's syntax, matched one name at a time.

All patterns share one tree. A `MatchState` is where a path has got to in it, so a walk carries one
state for each folder, looks a plain name up in a table, and stops where the state is empty.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from claude_box.policy.plan import WORKSPACE
from claude_box.policy.profile import PathRule

_WILD = re.compile(r"(?:[^\\*?\[]|\\.)*[*?\[]", re.DOTALL)


@dataclass(eq=False, repr=False)
class PatternNode:
    """One step in the tree of path patterns."""

    narrows: bool
    """Its rules only take access away."""
    repeats: bool = False
    """It stands for `**`."""
    names: dict[str, "PatternNode"] = field(default_factory=dict)
    globs: dict[re.Pattern[str], "PatternNode"] = field(default_factory=dict)
    any_depth: "PatternNode | None" = None
    rules: list[PathRule] = field(default_factory=list)


MatchState = frozenset[PatternNode]
NOWHERE: MatchState = frozenset()


def literal(path: str) -> str:
    """The pattern that matches this path in the box and no other."""
    return re.sub(r"[\\*?\[\]]|\s\Z", r"\\\g<0>", path)


def segments(pattern: str) -> list[str | re.Pattern[str]]:
    """The pattern's steps from the box's root. Raises ValueError, with the reason."""
    if pattern.startswith("!"):
        raise ValueError("a pattern cannot be negated: give the exception its own, deeper rule")
    if not pattern.strip() or "\0" in pattern:
        raise ValueError("a pattern must name a path")
    if pattern.startswith("~/"):
        raise ValueError("a pattern is a path in the box, such as src/ or /mnt/notes")
    steps = [step for step in pattern.split("/") if step not in ("", ".")]
    if ".." in steps:
        raise ValueError("a pattern cannot hold `..`: start it with / for a path in the box")
    if not pattern.startswith("/"):
        is_bare_name = steps and "/" not in pattern.rstrip("/")
        steps = [WORKSPACE[1:], *(["**"] if is_bare_name else []), *steps]
    while steps and steps[-1] == "**":  # All that is in a folder is the folder: one mount.
        steps.pop()
    return [_segment(step) for step in steps]


def _segment(step: str) -> str | re.Pattern[str]:
    if step == "**":
        return _ANY_DEPTH
    if not _WILD.match(step):
        return re.sub(r"\\(.)", r"\1", step, flags=re.DOTALL)
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    try:
        regex, _ = GitIgnoreSpecPattern.pattern_to_regex(f"/{step}/")
        if isinstance(regex, str) and "[:" not in step:
            return re.compile(regex)
    except (re.error, ValueError):
        pass
    raise ValueError(f"`{step}` is not a valid wildcard")


_ANY_DEPTH = "/**/"  # No file has this name.


def start(narrowing: Iterable[PathRule], widening: Iterable[PathRule]) -> MatchState:
    """The state at the box's root."""
    roots = []
    for narrows, rules in ((True, narrowing), (False, widening)):
        roots.append(root := PatternNode(narrows))
        for rule in rules:
            _add(root, rule)
    return _entered(roots)


def _add(node: PatternNode, rule: PathRule) -> None:
    for segment in segments(rule.pattern):
        if segment == _ANY_DEPTH:
            if not node.repeats:
                node.any_depth = node.any_depth or PatternNode(node.narrows, repeats=True)
                node = node.any_depth
        elif isinstance(segment, str):
            node = node.names.setdefault(segment, PatternNode(node.narrows))
        else:
            node = node.globs.setdefault(segment, PatternNode(node.narrows))
    node.rules.append(rule)


def _entered(nodes: list[PatternNode]) -> MatchState:
    return frozenset((*nodes, *(node.any_depth for node in nodes if node.any_depth)))


def step(state: MatchState, name: str) -> MatchState:
    """The state of the entry called `name`, in a folder with this state."""
    reached = []
    for node in state:
        # As in git, `config` or `*.lock` means the project's files, not those in `.git`.
        if node.repeats and name != ".git":
            reached.append(node)
        if name in node.names:
            reached.append(node.names[name])
        for glob, following in node.globs.items():
            if glob.match(name + "/"):
                reached.append(following)
    return _entered(reached) if reached else NOWHERE


def matched(state: MatchState, is_folder: bool) -> list[PathRule]:
    """The rules that match the path itself, not one of its parents."""
    return [
        rule for node in state for rule in node.rules if is_folder or not rule.pattern.endswith("/")
    ]


def goes_deeper(state: MatchState) -> bool:
    return any(node.names or node.globs for node in state)


def through_link(before: MatchState, after: MatchState) -> MatchState:
    """What passes from a symlink that a pattern names to the path that it leads to.

    A box can plant a symlink, so a rule that gives access never passes through one.
    """
    return frozenset(
        node for node in after if node.narrows and not (node.repeats and node in before)
    )
