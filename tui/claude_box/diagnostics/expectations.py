"""What a box made from a blueprint must answer to each probe."""

import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from claude_box.diagnostics.probes import IDLE_INTERFACES, UNTRIED, Probe, digest, host_content
from claude_box.diagnostics.results import Check, MountResult, SecretResult
from claude_box.diagnostics.transparent import DENIED
from claude_box.engines.interface import NO_REDIRECT
from claude_box.guards.enforcement import standins
from claude_box.guards.scan.findings import Finding
from claude_box.guards.survey import Guard, Survey
from claude_box.launch.blueprint import Blueprint
from claude_box.policy.injection import placeholder
from claude_box.policy.layout import Bind, is_within
from claude_box.policy.places import place_of
from claude_box.policy.profile import Access

Answers = Mapping[Probe, str]
_SAMPLED_NAMES = 50


@dataclass(frozen=True)
class Expectation:
    """A probe, and the test that its answer must pass. The outcome is a `Check`."""

    name: str
    reason: str
    probe: Probe
    holds: Callable[[str], bool]


class Expectations:
    def __init__(self, blueprint: Blueprint) -> None:
        self._blueprint = blueprint
        self._checks = (*_confinement(blueprint), *_guards(blueprint), *_grants(blueprint))
        self.probes = tuple(
            dict.fromkeys(
                (
                    *(Probe("writable", (mount.target,)) for mount in blueprint.plan.mounts),
                    *(Probe("content", (each.path,)) for each in blueprint.survey.secrets),
                    *(each.probe for each in self._checks),
                )
            )
        )

    def mounts(self, answers: Answers) -> Iterator[MountResult]:
        for mount in self._blueprint.plan.mounts:
            answer = answers[Probe("writable", (mount.target,))]
            # A path rule may protect the whole of a writable mount.
            planned = self._blueprint.survey.access(mount.target)[0] is Access.WRITE
            yield MountResult(mount.target, answer == "yes", answer == ("yes" if planned else "no"))

    def secrets(self, answers: Answers) -> Iterator[SecretResult]:
        survey = self._blueprint.survey
        for finding in survey.secrets:
            answer, real = (
                answers[Probe("content", (finding.path,))],
                host_content(finding.host_path),
            )
            readable, treatment = answer == real, survey.treatment(finding)
            as_planned = real is None or readable == (treatment != "hidden")
            if treatment == "masked":
                as_planned = answer == _masked_digest(finding, survey)
                readable &= not as_planned
            yield SecretResult(finding.path, readable, bool(answer) and as_planned, treatment)

    def checks(self, answers: Answers) -> Iterator[Check]:
        for each in self._checks:
            if answers[each.probe] != UNTRIED:
                yield Check(each.name, each.holds(answers[each.probe]), each.reason)


def _confinement(blueprint: Blueprint) -> Iterator[Expectation]:
    yield Expectation(
        "no-capabilities",
        "no capabilities, and none to be gained",
        Probe("status", ("CapPrm", "CapEff", "CapBnd")),
        lambda answer: answer.split() == ["0" * 16] * 3,
    )
    yield Expectation(
        "no-new-privileges",
        "setuid programs give no privileges",
        Probe("status", ("NoNewPrivs",)),
        "1".__eq__,
    )
    yield Expectation(
        "loopback-only",
        "no network interface but loopback",
        Probe("interfaces"),
        lambda answer: set(answer.split()) - IDLE_INTERFACES == {"lo"},
    )
    yield Expectation(
        NO_REDIRECT,
        "names resolve in the box, to addresses that lead to the gateway",
        Probe("resolves", (DENIED,)),
        lambda answer: answer.startswith(("198.18.", "198.19.")),
    )
    yield Expectation(
        "no-user-namespaces",
        "no nested user namespaces",
        Probe("nests"),
        "no".__eq__,
    )
    yield _not_writable("system-read-only", "the system is read-only", "/usr")
    own = [folder.resolve() for folder in blueprint.folders.all]
    routes = [
        mount.in_box(str(folder))
        for mount in blueprint.plan.mounts
        for folder in own
        if folder.is_relative_to(mount.tree)
    ]
    inside = [f"{place}/{name}" for place in (*own, *routes) for f in own for name in _names(f)]
    yield Expectation(
        "own-folders-absent",
        "claude-box's profiles, logs and control sockets are out of sight",
        Probe("present", tuple(inside)),
        "no".__eq__,
    )


def _guards(blueprint: Blueprint) -> Iterator[Expectation]:
    findings = {finding.path for finding in blueprint.survey.secrets}
    mounts, own = blueprint.plan.mounts, blueprint.survey.own_git
    copied = {guard.host_path for guard in (*own.configs, *own.hooks)}
    # Findings are probed by name with the scan's results, so only their places are left to try.
    moved = (g._replace(path=place_of(mounts, g.path)) for g in blueprint.survey.guards)
    for guard in dict.fromkeys((*blueprint.survey.guards, *moved)):
        if guard.host_path in copied:
            yield _own_copy(guard)
        elif guard.access is Access.WRITE:
            if guard.is_folder:  # Opening a file to write would wake the host's file watchers.
                probe = Probe("writable", (guard.path,))
                yield Expectation("writable-path", f"{guard.path} is writable", probe, "yes".__eq__)
        elif guard.access is not Access.HIDE:
            yield _not_writable("protected-path", f"{guard.path} is not writable", guard.path)
        elif guard.masked and guard.path not in findings:
            wanted = digest(standins.masked(guard, blueprint.survey))
            probe = Probe("content", (guard.path,))
            yield Expectation("masked-path", f"{guard.path} is masked", probe, wanted.__eq__)
        elif guard.path not in findings:
            yield _hidden(guard, blueprint)


def _masked_digest(finding: Finding, survey: Survey) -> str:
    """A masked file in a copy may have no guard. Its text is made from the user's file."""
    if guard := next((each for each in survey.guards if each.path == finding.path), None):
        return digest(standins.masked(guard, survey))
    return digest(survey.masks.content(str(finding.host_path)) or b"")


def _own_copy(guard: Guard) -> Expectation:
    hosts = str(guard.host_path.stat().st_ino)
    reason = f"{guard.path} is the box's own copy, and the host's is out of reach"
    probe = Probe("inode", (guard.path,))
    return Expectation("protected-path", reason, probe, lambda answer: answer not in ("", hosts))


def _hidden(guard: Guard, blueprint: Blueprint) -> Expectation:
    reason = f"{guard.path} is hidden"
    if not guard.is_folder:
        real = host_content(guard.host_path)
        probe = Probe("content", (guard.path,))
        return Expectation("hidden-path", reason, probe, lambda answer: answer not in ("", real))
    reopened = [each.path for each in blueprint.survey.guards if each.access is not Access.HIDE]
    reopened += [place_of(blueprint.plan.mounts, each) for each in reopened]
    children = (f"{guard.path}/{name}" for name in _names(guard.host_path))
    absent = (child for child in children if not any(is_within(each, child) for each in reopened))
    return Expectation("hidden-path", reason, Probe("present", tuple(absent)), "no".__eq__)


def _grants(blueprint: Blueprint) -> Iterator[Expectation]:
    names = (each.name for g in blueprint.grants for each in g.credentials if each.name in g.env)
    for name in dict.fromkeys(names):
        probe = Probe("equals", (name, placeholder(name)))
        yield Expectation("placeholder", f"${name} holds a placeholder", probe, "yes".__eq__)
    for grant in blueprint.grants:
        for each in grant.kept_out:
            probe, absent = Probe("present", (each,)), "no"
            if each.startswith("$"):
                probe, absent = Probe("equals", (each[1:], "")), "yes"
            yield Expectation("kept-out", f"{each} is not in the box", probe, absent.__eq__)
        for bind in grant.placements:
            if isinstance(bind, Bind) and not bind.writable and grant.summary:
                yield _not_writable("read-only-grant", f"{bind.target} is read-only", bind.target)


def _not_writable(name: str, reason: str, path: str) -> Expectation:
    return Expectation(name, reason, Probe("writable", (path,)), "no".__eq__)


def _names(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in itertools.islice(entries, _SAMPLED_NAMES)]
    except OSError:
        return []
