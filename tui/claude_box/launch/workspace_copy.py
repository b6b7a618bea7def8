"""Makes the copy that a blueprint asks for, and lays the blueprint's guards on it."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from claude_box.changes.copying.location import store_of
from claude_box.changes.copying.repositories import Layout
from claude_box.changes.copying.tree import Choose, Rules
from claude_box.changes.copying.workspace import WorkspaceCopy
from claude_box.engines import system
from claude_box.guards import worktrees
from claude_box.guards.left_out import LeftOut
from claude_box.guards.notes import some
from claude_box.guards.survey import Survey, survey
from claude_box.host.git.repository import pointed_at
from claude_box.host.untrusted import real_path
from claude_box.launch import gitgrant
from claude_box.launch.blueprint import Blueprint
from claude_box.policy.mounts import Mount, untrusted_folders
from claude_box.policy.paths import ancestors
from claude_box.policy.plan import Plan
from claude_box.policy.profile import EngineName, Secrets
from claude_box.text import tilde


def make(
    blueprint: Blueprint, tree: Path, progress: Callable[[int], None], whole: bool
) -> Blueprint:
    """Raises OSError or BoxError, and leaves what was made for the caller to remove."""
    plan, workspace = blueprint.plan, blueprint.plan.workspace
    layout = _layout(workspace)
    left_out = LeftOut(blueprint.survey, layout, tree)
    choose = left_out.choose if whole else _outline(blueprint.survey, layout, left_out.choose)

    copy = WorkspaceCopy(layout, tree, store_of(tree) if whole else None)
    dot_gits = [path for path in blueprint.survey.landmarks if path.endswith("/.git")]
    rules = Rules(choose, left_out.fingerprints, left_out.judged_at, left_out.labelled)
    copy.make(rules, dot_gits, progress)
    is_mapped = blueprint.engine.name != EngineName.DOCKER  # Only Docker leaves root as root.
    copy.refresh_indexes(system.identity()[1:] if is_mapped else (os.getuid(), os.getgid()))
    lenders = copy.dissociate(untrusted_folders(plan.mounts)) if whole else []
    left_out.substitute(copy.edits, copy.git_folders, plan.secrets is not Secrets.SHOW)
    plan = replace(plan, mounts=(workspace._replace(copy=tree), *plan.mounts[1:]))
    surveyed = survey(plan, blueprint.folders, inherited=left_out.inherited())
    left_out.scrub(copy.edits, surveyed)
    copy.finish()

    notes = [
        text.format(some(map(tilde, sorted(set(paths)))))
        for paths, text in (
            (copy.unreadable, "not in the copy, since unreadable or nested too deeply: {}"),
            (lenders, "the copy holds the history that git borrows from {}"),
        )
        if paths
    ]
    return _resurveyed(blueprint, plan, surveyed, notes)


def reopen(blueprint: Blueprint, tree: Path) -> Blueprint:
    """Lays the guards on a copy that an earlier session has worked in. It changes nothing there."""
    plan, workspace = blueprint.plan, blueprint.plan.workspace
    inherited = LeftOut(blueprint.survey, _layout(workspace), tree).inherited()
    # The earlier box may have put a link on the way to a guarded path, or changed its kind.
    marked = {path: os.path.isdir(path) for path in inherited.marked if real_path(path) == path}
    plan = replace(plan, mounts=(workspace._replace(copy=tree), *plan.mounts[1:]))
    surveyed = survey(plan, blueprint.folders, inherited=inherited._replace(marked=marked))
    return _resurveyed(blueprint, plan, surveyed, [])


def _layout(workspace: Mount) -> Layout:
    belongs = worktrees.git_folders((workspace,)).mounts
    git_folder = pointed_at(f"{workspace.source}/.git", "gitdir: ") if belongs else None
    return Layout.of(workspace.source, workspace.target, git_folder)


def _resurveyed(old: Blueprint, plan: Plan, surveyed: Survey, notes: list[str]) -> Blueprint:
    """Makes anew the parts of a blueprint that depend on its survey."""
    git = gitgrant.grants(plan, surveyed, old.environ, old.engine.uses_host_system)
    kinds = {each.kind for each in git}
    stale = [each for each in old.grants if each.kind in kinds or each in old.survey.grants]
    stale_notes = {*old.survey.notes, *(note for grant in stale for note in grant.notes)}
    return replace(
        old,
        plan=plan,
        survey=surveyed,
        grants=(*(each for each in old.grants if each not in stale), *git, *surveyed.grants),
        notes=(
            *(note for note in old.notes if note not in stale_notes),
            *surveyed.notes,
            *(note for grant in git for note in grant.notes),
            *notes,
        ),
    )


def _outline(surveyed: Survey, layout: Layout, choose: Choose) -> Choose:
    """Narrows a choice to the paths that the survey names, and git's files but for its objects."""
    wanted: defaultdict[str, set[str]] = defaultdict(set)
    named = (
        *(str(guard.host_path) for guard in surveyed.guards),
        *(str(finding.host_path) for finding in surveyed.scan.findings),
        *(*surveyed.landmarks, *surveyed.links),
    )
    for path in {above for each in named for above in ancestors(each)}:
        wanted[os.path.dirname(path)].add(os.path.basename(path))

    def narrowed(folder: str, names: Collection[str]) -> Collection[str]:
        names = choose(folder, names)
        if layout.is_git(folder) and not folder.endswith(("/objects", "/refs", "/logs")):
            return names
        return [name for name in names if name in wanted[folder]]

    return narrowed
