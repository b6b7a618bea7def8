"""Walks the mounts once and derives every guard from what it finds. It changes nothing."""

import os
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from claude_box.folders import Folders
from claude_box.guards import builtin, hostrun, notes, own_git, worktrees
from claude_box.guards.editors_copies import Originals, existing_copies
from claude_box.guards.guard import Guard as Guard
from claude_box.guards.guard import Pin, lay_out
from claude_box.guards.hidden_files import HiddenFiles
from claude_box.guards.masks import Masks, dotenv_files
from claude_box.guards.own_git import OwnGit
from claude_box.guards.scan.findings import Finding, ScanReport, report
from claude_box.guards.scan.listings import Listings
from claude_box.guards.scan.walk import OnFilesSeen, Walk
from claude_box.host.git.repository import Tracking
from claude_box.policy import paths
from claude_box.policy.layout import Grant, is_within
from claude_box.policy.mounts import mount_of
from claude_box.policy.paths import PathPolicy, Protection, Why
from claude_box.policy.patterns import NOWHERE, MatchState
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Access, Label

Treatment = Literal["hidden", "masked", "watched", "shown", "in git"]


class Inherited(NamedTuple):
    """The results, by host path, that a copy's survey takes over from the user's folder."""

    states: Mapping[str, MatchState] = {}
    protections: Mapping[str, Sequence[Protection]] = {}
    marked: Mapping[str, bool] = {}
    """The paths to lay guards on, and whether each is a folder."""
    findings: tuple[Finding, ...] = ()
    """Those that were not copied. Their host paths are the user's files."""
    left_out: tuple[str, ...] = ()
    stand_ins: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


_NOTHING = Inherited()
_NO_OWN_GIT = OwnGit()
_NO_INJECTIONS = Masks()


class Survey(NamedTuple):
    scan: ScanReport
    guards: tuple[Guard, ...]
    """Within a mount, parents first."""
    pins: tuple[Pin, ...]
    grants: tuple[Grant, ...]
    notes: tuple[str, ...]
    policy: PathPolicy
    """Its mounts are the plan's, and the git folders that were granted."""
    walked: tuple[str, ...]
    landmarks: tuple[str, ...]
    host_run: Mapping[str, hostrun.HostRun]
    links: Mapping[str, str]
    """Symlinks by which a rule or the scan came to a guard, and where they lead."""
    git_folders: tuple[str, ...]
    own_folders: tuple[str, ...]
    """Those of claude-box's that are in a mount. They may not exist yet."""
    in_git: frozenset[Path]
    """Findings that would be hidden if git did not track them."""
    tracked: frozenset[Guard]
    """Those hidden or labelled that git in the box tracks."""
    hidden_files: HiddenFiles
    editors_files: frozenset[str]
    """Editors' files beside a hidden or labelled one, whether or not they got a guard."""
    runtime: Path
    listings: Listings
    began: int = 0
    """When the walk began, in nanoseconds."""
    copied: tuple[str, ...] = ()
    """The host folders that the box gets a copy of, or that are that copy."""
    left_out: tuple[str, ...] = ()
    """The paths in a copy at which the user's folder has something hidden."""
    stand_ins: tuple[str, ...] = ()
    """Those of them that hold a stand-in as a plain file, and so have no guard."""
    not_copied: tuple[Finding, ...] = ()
    own_git: OwnGit = _NO_OWN_GIT
    masks: Masks = _NO_INJECTIONS

    @property
    def folders(self) -> tuple[Path, ...]:
        return tuple(map(Path, self.walked))

    def is_copied(self, host: str) -> bool:
        return any(is_within(host, folder) for folder in self.copied)

    @property
    def secrets(self) -> tuple[Finding, ...]:
        """The scan's findings, and the other dotenv files that are masked all the same."""
        masked = (each for each in self.scan.listed if self.treatment(each) == "masked")
        return (*self.scan.findings, *masked)

    def treatment(self, finding: Finding) -> Treatment:
        if self.access(finding.path)[0] is Access.MASK:
            return "masked"
        ruling = self.policy.by_any_route(str(finding.host_path), is_folder=False)
        if ruling.access is Access.HIDE or finding in self.not_copied:
            return "hidden"
        if Label.SECRET in ruling.labels:
            return "watched"
        return "in git" if finding.host_path in self.in_git else "shown"

    def access(self, path: str) -> tuple[Access | None, Label | None, str]:
        """The access, label and rule for a symlink-free path in the box. It need not exist."""
        mount = mount_of(self.policy.mounts, path)
        if mount is None:
            return None, None, Why.OUTSIDE.value
        host = mount.on_host(path)
        ruling = self.policy.ruling(mount, host, os.path.isdir(host))
        if ruling.masked:
            rule = Why.MASKED_SECRET if ruling.rule is Why.SECRET else ruling.rule
            return Access.MASK, None, rule.value
        return ruling.access, ruling.label, ruling.rule.value


def survey(
    plan: Plan,
    folders: Folders,
    progress: OnFilesSeen | None = None,
    inherited: Inherited = _NOTHING,
) -> Survey:
    began = time.time_ns()
    granted = worktrees.git_folders(plan.mounts)
    mounts = plan.mounts + granted.mounts
    copied: tuple[str, ...] = ()
    if plan.copies:
        builtin.check_beside_copy(plan.mounts, folders)
        with_it = worktrees.git_folders(plan.mounts[:1]).mounts
        copied = tuple(str(each.tree) for each in (plan.workspace, *with_it) if each in mounts)
    own = builtin.own_folders(mounts, folders)
    # A git folder is not walked: it is large, and holds nothing that the scan looks for.
    git_folders = tuple(str(mount.tree) for mount in granted.mounts)
    leave_out = {*own, *git_folders}
    states = paths.starting_states(mounts, plan.paths)
    states |= {host: each | states.get(host, NOWHERE) for host, each in inherited.states.items()}
    walk = Walk(mounts, states, leave_out=leave_out, keep=(listings := Listings()))
    seen = walk.run(progress)
    seen.candidates = [path for path in seen.candidates if path not in inherited.left_out]
    seen.others = [path for path in seen.others if path not in inherited.left_out]
    tracking, hidden_files = Tracking(), HiddenFiles(folders.state / "hidden")
    scan = report(mounts, seen, tracking, hidden_files.recall())
    host_run = hostrun.inventory(mounts, seen.landmarks, str(plan.home))
    in_git = frozenset(builtin.left_in_git(plan, mounts, scan, tracking, hidden_files))

    protections = defaultdict(list)
    for host, protection in (
        *((folder, Protection(Why.OWN_FOLDER, folder)) for folder in own),
        *builtin.for_secrets(plan, scan, in_git),
        *builtin.for_listed(plan, mounts, scan, tracking, hidden_files),
        *builtin.for_host_run(mounts, host_run.values(), tracking, copied),
    ):
        protections[host].append(protection)
    for folder in builtin.closed_to_the_box(mounts, [*protections, *seen.matches]):
        protections[folder].append(Protection(Why.UNSCANNED, folder))
    marked = {host: host in own or os.path.isdir(host) for host in protections}
    marked |= inherited.marked
    for host, more in inherited.protections.items():
        protections[host] += more
    to_mask = [host for host, found in protections.items() if any(each.masks for each in found)]
    has_mask_rule = any(rule.access is Access.MASK for rule in plan.paths)
    to_mask += seen.matches if has_mask_rule else ()
    policy = PathPolicy(mounts, walk.states, dict(protections), dotenv_files=dotenv_files(to_mask))
    guards, pins = lay_out(policy, seen.matches | marked)
    originals = Originals(guards, seen.links)
    editors_files = frozenset(originals.editors_files())
    if copies := dict(existing_copies(originals, tracking, hidden_files)):
        policy = policy._replace(copies=copies)
        guards, pins = lay_out(policy, seen.matches | marked | dict.fromkeys(copies, False))

    tracked = frozenset(
        guard
        for guard in guards
        if guard.is_sensitive
        and builtin.git_sees(mounts, tracking, str(guard.host_path), guard.is_folder)
    )
    guarded = {path for guard in guards for path in paths.ancestors(str(guard.host_path))}
    said = (
        *granted.notes,
        *notes.on_secrets(plan, policy, scan, in_git),
        *notes.on_guards(guards, tracked, copied),
        *notes.on_masked(guards),
        *(notes.on_not_masked(policy, guards) if has_mask_rule else ()),
        *notes.on_rules(plan.paths, seen.used_rules),
        *notes.on_git_pointers(mounts, host_run.values()),
    )
    stand_ins = {
        plan.workspace.in_box(host): policy.by_any_route(host, is_folder=False).masked
        for host in inherited.stand_ins
    }
    in_place = [
        guard for guard in guards if not any(is_within(str(guard.host_path), c) for c in copied)
    ]
    own_copies = own_git.choose(policy, in_place, host_run.values())
    shared = [guard for guard in guards if guard not in (*own_copies.configs, *own_copies.hooks)]
    briefing = Grant("guards", briefing=notes.briefing(shared, pins, stand_ins))
    grants = [
        grant
        for grant, mount in zip(granted.grants, granted.mounts, strict=True)
        if str(mount.tree) not in copied
    ]
    grants += [notes.on_copy(plan.workspace)] if plan.copies else []
    findings = {each.path: each for each in (*scan.findings, *inherited.findings)}
    scan = replace(scan, findings=tuple(findings[path] for path in sorted(findings)))
    repositories = (path for path, item in host_run.items() if item.kind == hostrun.REPOSITORY)
    markers = worktrees.absent_worktrees(mounts, repositories)
    return Survey(
        scan,
        guards,
        pins,
        grants=(*grants, markers, briefing, own_copies.grant),
        notes=inherited.notes if plan.mounts and plan.workspace.copy else said,
        policy=policy,
        walked=tuple(seen.folders),
        landmarks=tuple(seen.landmarks),
        host_run=host_run,
        links={link: target for link, target in seen.links.items() if target in guarded},
        git_folders=git_folders,
        own_folders=own,
        in_git=in_git,
        tracked=tracked,
        hidden_files=hidden_files,
        editors_files=editors_files,
        runtime=folders.runtime,
        listings=listings,
        began=began,
        copied=copied,
        left_out=inherited.left_out,
        stand_ins=inherited.stand_ins,
        not_copied=inherited.findings,
        own_git=own_copies,
        masks=Masks(frozenset(each.name for each in plan.inject)),
    )
