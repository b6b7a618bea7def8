"""Writes the launch's notes about the guards, for the user, and the agent's briefing on them."""

import os
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from claude_box.guards.guard import Guard, Pin
from claude_box.guards.hostrun import GIT_POINTER, HostRun
from claude_box.guards.scan.findings import ScanReport
from claude_box.policy.layout import Grant, is_within
from claude_box.policy.mounts import Mount, routes
from claude_box.policy.paths import PathPolicy, Why
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Access, Label, PathRule, Secrets
from claude_box.text import counted, plain, tilde

_LONGEST_SHOWN = 240


def shortened(path: str) -> str:
    """Cut the middle out of a path that would fill the screen."""
    half = _LONGEST_SHOWN // 2
    return path if len(path) <= _LONGEST_SHOWN else f"{path[:half]}…{path[-half:]}"


def some(paths: Iterable[str], most: int = 3) -> str:
    """List the first few paths, and count the rest."""
    names = [shortened(plain(path)) for path in paths]
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def on_secrets(
    plan: Plan, policy: PathPolicy, scan: ScanReport, in_git: Container[Path]
) -> Iterator[str]:
    hidden, watched, tracked, shown = [], [], [], []
    for finding in {each.host_path: each for each in reversed(scan.findings)}.values():
        ruling = policy.by_any_route(str(finding.host_path), is_folder=False)
        if ruling.masked:
            continue
        if ruling.rule in (Why.SECRET, Why.SOCKET):
            hidden.append(finding.path)
        elif Label.SECRET in ruling.labels:
            watched.append(finding.path)
        elif ruling.access is not Access.HIDE and finding.host_path in in_git:
            tracked.append(finding.path)
        elif ruling.access is not Access.HIDE and plan.secrets is Secrets.SHOW:
            shown.append(finding.path)
    for paths, text in (
        (hidden, "hid {count}: {paths} (--show PATH leaves one readable)"),
        (watched, "watching {count}: {paths} (opening one taints the session)"),
        (tracked, "not hidden, because tracked by git and so readable in its history: {paths}"),
        (shown, "the box can read {count}: {paths}"),
    ):
        if paths:
            count = counted(len(paths), "secret-shaped file")
            yield text.format(count=count, paths=some(sorted(paths)))
    if scan.unread and plan.secrets is not Secrets.SHOW:
        yield (
            f"the scan judged {counted(scan.unread, 'untracked file')} by name alone, since there "
            "are too many to read at launch: `claude-box scan --deep` reads them all"
        )
    closed: list[str] = []
    left_open: list[str] = []
    for folder in scan.unreadable:
        is_hidden = policy.by_any_route(str(folder), is_folder=True).access is Access.HIDE
        (closed if is_hidden else left_open).append(tilde(folder))
    for names, outcome in ((closed, "so they are hidden"), (left_open, "and they are not hidden")):
        if names:
            yield (
                f"the scan is incomplete: it could not read these folders, {outcome}: {some(names)}"
            )


def on_masked(guards: Sequence[Guard]) -> Iterator[str]:
    if masked := sorted(guard.path for guard in guards if guard.masked):
        count = counted(len(masked), "dotenv file")
        yield f"masked {count}: {some(masked)} (--show PATH leaves one readable)"


def on_not_masked(policy: PathPolicy, guards: Sequence[Guard]) -> Iterator[str]:
    """Name the paths that a rule would mask, if they were dotenv files."""
    by_rule = [guard for guard in guards if guard.rule == Why.PATH_RULE and not guard.masked]
    unmasked = [
        guard.path
        for guard in by_rule
        if guard.access is Access.HIDE
        and (host := str(guard.host_path)) not in policy.copies
        and policy._replace(dotenv_files=frozenset([host])).by_any_route(host, True).masked
    ]
    if unmasked:
        yield f"hidden, since only a dotenv file of up to 128 KiB can be masked: {some(unmasked)}"


def on_guards(
    guards: Sequence[Guard], tracked: Container[Guard], copied: Collection[str] = ()
) -> Iterator[str]:
    hidden = [guard for guard in guards if guard.access is Access.HIDE]
    named = [guard for guard in hidden if guard.rule == Why.PATH_RULE and guard in tracked]
    labelled = [guard for guard in guards if guard.label]
    # A copy has a hidden file under none of its names.
    in_place = [g for g in hidden if not any(is_within(str(g.host_path), c) for c in copied)]
    for chosen, text in (
        (
            [guard for guard in named if not guard.masked],
            "hidden, but tracked by git, whose history still shows the content: {}",
        ),
        (
            [guard for guard in named if guard.masked],
            "masked, but tracked by git, whose history still shows the content: {}",
        ),
        (
            [guard for guard in hidden if guard.rule == Why.SECRET and guard in tracked],
            "still hidden, though now in git's index with other content, which a box may have "
            "staged: {} (`git rm --cached` takes one out)",
        ),
        (
            [guard for guard in labelled if guard in tracked],
            "tracked by git, so not truly watched (`git status` opens it, and history holds a "
            "copy): {}",
        ),
        (
            [guard for guard in (*in_place, *labelled) if _has_other_links(guard)],
            "other hard links lead to {}, and are not guarded: `find -samefile` lists them",
        ),
        (
            [guard for guard in guards if guard.rule == Why.READ_ONLY_MOUNT],
            "read-only, because the same folder is a read-only mount too: {}",
        ),
    ):
        if chosen:
            yield text.format(some(guard.path for guard in chosen))


def _has_other_links(guard: Guard) -> bool:
    try:
        return not guard.is_folder and os.lstat(guard.host_path).st_nlink > 1
    except OSError:
        return False


def on_rules(rules: Iterable[PathRule], used: Container[PathRule]) -> Iterator[str]:
    rules = list(rules)
    matching = {rule.pattern for rule in rules if rule in used}
    unused = dict.fromkeys(rule.pattern for rule in rules if rule.pattern not in matching)
    if unused:
        subject = "this path rule matches" if len(unused) == 1 else "these path rules match"
        yield f"{subject} nothing in the mounts: {some(unused, most=10)}"


def on_git_pointers(mounts: Sequence[Mount], items: Iterable[HostRun]) -> Iterator[str]:
    """Warn of a redirected git folder at every launch, since a killed session may not have."""
    for item in items:
        is_redirect = item.kind == GIT_POINTER and item.path.endswith("/.git/commondir")
        if is_redirect and os.path.lexists(item.path):
            yield (
                f"{some(routes(mounts, item.path))} makes git use another folder's hooks and "
                "config, and git does not write it there: check it before running git"
            )


def on_copy(workspace: Mount) -> Grant:
    return Grant(
        "copy",
        f"a copy of {tilde(workspace.source)} in its place; your folder changes only by `apply`",
        briefing=(
            f"{plain(workspace.target)} is your own copy of the user's folder, taken at launch. "
            "The user sees your changes as a diff, and then applies them, takes your commits as a "
            "branch, or discards them. Changes to dependency folders, and to git's config and "
            "hooks, stay in the copy."
        ),
    )


def briefing(guards: Sequence[Guard], pins: Sequence[Pin], stand_ins: Mapping[str, bool]) -> str:
    """`stand_ins` are those in a copy, and whether each is masked."""

    def listed(wanted: Callable[[Guard], object]) -> str:
        return some((guard.path for guard in guards if wanted(guard)), most=20)

    lines = []
    replaced = {g.path: g.masked for g in guards if g.access is Access.HIDE} | dict(stand_ins)
    if masked := some((path for path in replaced if replaced[path]), most=20):
        lines.append(
            f"These dotenv files are masked on purpose, and are not yours to change: {masked}. "
            "Their keys and harmless values are real; every other value is a placeholder. Do not "
            "look for the real ones. To give a program another value, set it in its environment."
        )
    if hidden := some((path for path in replaced if not replaced[path]), most=20):
        lines.append(
            f"These paths are hidden on purpose, and hold read-only stand-ins: {hidden}. Do not "
            "look for their content elsewhere. The user can relaunch with --show PATH."
        )
    if secret := listed(lambda guard: guard.label is Label.SECRET):
        lines.append(f"Opening one of these marks the session as holding a secret: {secret}.")
    if fixed := listed(lambda guard: guard.access is Access.READ):
        lines.append(f"These paths are read-only: {fixed}.")
    if obeyed := listed(lambda guard: guard.rule == Why.HOST_RUNS and "/.git" not in guard.path):
        lines.append(
            f"git here ignores these untracked ones, unless you `git add -f`: {obeyed}. The host's "
            "tools load them; the user can relaunch with --write PATH to let you change one."
        )
    if pinned := some((pin.path for pin in pins if "/.git/" not in pin.path + "/"), most=20):
        lines.append(
            f"These folders cannot be renamed: {pinned}. If `git mv` into or out of one fails "
            "with a cross-device error, use `mv` and `git add`."
        )
    return "\n".join(lines)
