"""Plans, scans and probes one request in a child process, and again at each change on disk."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from claude_box.config.layers import launch_notes, load_layers
from claude_box.config.lookup import names_a_file
from claude_box.diagnostics.results import Verification
from claude_box.diagnostics.verification import verify
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.guards.masks import dotenv_files
from claude_box.guards.notes import on_masked, on_secrets
from claude_box.guards.scan.signatures import DOTENV
from claude_box.guards.survey import Survey, survey
from claude_box.launch import sharing
from claude_box.launch.blueprint import Blueprint, prepare
from claude_box.launch.child_process import Parent
from claude_box.launch.planning import make_plan
from claude_box.policy.layout import is_within
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Access, Label
from claude_box.policy.request import Request
from claude_box.ui.launcher.preflight.advice import advice
from claude_box.ui.launcher.preflight.report import MountResult, Report, Secret, Stage
from claude_box.ui.launcher.preflight.watch import Watch

_LEAST_RECHECK_SECONDS = 15
_RECHECK_TO_SCAN = 100
"""A rescan that no change asked for takes at most this part of the time."""
_PROGRESS_SECONDS = 0.1


class Preflight:
    def __init__(self, request: Request, folders: Folders, send: Callable[[Report], None]) -> None:
        self._request = request
        self._folders = folders
        self._send = send
        self._watch = Watch()
        self._watched: list[Path] = []
        self._blueprint: Blueprint | None = None
        self._scan_seconds = 0.0

    def run(self) -> None:
        while True:
            started = time.monotonic()
            seen = self._plan_and_scan(self._send)
            is_new = self._watch.cover(self._watched)
            seconds = max(_LEAST_RECHECK_SECONDS, round(self._scan_seconds * _RECHECK_TO_SCAN))
            report = replace(seen, recheck_seconds=None if self._watch.complete else seconds)
            if self._blueprint:
                self._send(replace(report, stage=Stage.PROBING))
                report = _probed(report, self._blueprint)
            took = time.monotonic() - started
            if not self._watch.changed(0):
                self._send(report)
                # What changed between the walk and the watch shows only in a second walk.
                while (
                    not self._watch.changed(0 if is_new else seconds)
                    and self._plan_and_scan() == seen
                ):
                    is_new = self._watch.cover(self._watched)
            self._send(Report(plan=seen.plan))
            # A tree that never stops changing must not keep a core busy.
            time.sleep(took)
            self._watch.changed(0)

    def _plan_and_scan(self, send: Callable[[Report], None] = lambda _: None) -> Report:
        """Plans and scans, which finds all that can be known without making a box."""
        profile = self._request.profile
        # Even if it does not load, so that its repair is seen.
        home = Path(profile).parent if names_a_file(profile) else self._folders.profiles
        self._blueprint, self._watched = None, [home] if os.path.isdir(home) else []
        report = Report(Stage.DONE)
        try:
            layers = load_layers(self._request, self._folders)
            report = replace(
                report, layers=layers, said_apart=tuple(launch_notes(layers, self._request))
            )
            self._watched += [file.parent for file in layers.files]
            plan = make_plan(self._request, self._folders, os.environ, terminal=True)
            others = sharing.agents_in_place(plan, self._folders)
            shared = (f"{sharing.warning(plan, others)}. Press C for a copy",) if others else ()
            report = replace(report, plan=plan, notes=(*shared, *plan.notes))
            send(replace(report, stage=Stage.SCANNING))
            progress = _throttled(lambda files: send(Report(plan=plan, files=files)))
            started = time.monotonic()
            try:
                blueprint = self._blueprint = prepare(plan, self._folders, os.environ, progress)
            except ClaudeBoxError:
                # The scan needs no engine.
                report = self._scanned(report, plan, survey(plan, self._folders, progress))
                raise
            finally:
                self._scan_seconds = time.monotonic() - started
            report = replace(
                report,
                engine=blueprint.engine.name,
                notes=(
                    *shared,
                    *blueprint.notes,
                    *(each.reason for each in blueprint.engine.shortfalls),
                ),
                routine=tuple(each.reason for each in blueprint.engine.shortfalls),
                shortfalls=tuple(each.name for each in blueprint.engine.shortfalls),
                grants=tuple(grant.summary for grant in blueprint.grants if grant.summary),
            )
            report = self._scanned(report, plan, blueprint.survey)
            blueprint.workload.require()
        except ClaudeBoxError as error:
            return replace(report, problem=advice(error))
        return report

    def _scanned(self, report: Report, plan: Plan, found: Survey) -> Report:
        # The index says which findings are tracked.
        indexes = (mount.source / ".git" for mount in plan.mounts)
        self._watched += [*found.folders, *filter(os.path.isdir, indexes)]
        secrets = sorted(_secrets(found), key=lambda each: _mount_order(plan, each.path))
        listed = {each.path for each in secrets}
        guards = sorted((each.path, each.access) for each in found.guards)
        writable = [mount.target for mount in plan.mounts if mount.writable]
        notes = dict.fromkeys((*report.notes, *found.notes))
        repeated = _notes_in_table(plan, found)
        return replace(
            report,
            scanned=True,
            files=found.scan.files,
            unreadable=len(found.scan.unreadable),
            notes=tuple(note for note in notes if note not in repeated),
            secrets=tuple(secrets),
            protected=tuple(
                path
                for path, access in guards
                if access is Access.READ and any(is_within(path, mount) for mount in writable)
            ),
            watches=any(each.label is Label.SECRET for each in found.guards),
            hidden=tuple(p for p, access in guards if access is Access.HIDE and p not in listed),
        )


def _secrets(found: Survey) -> Iterator[Secret]:
    """Yield the findings, the other dotenv files, and whatever else a rule masks."""
    scanned = (*found.scan.findings, *found.scan.listed)
    listed, copies = set(found.scan.listed), found.policy.copies.keys()
    can_mask = dotenv_files(str(each.host_path) for each in scanned if each.kind == DOTENV) - copies
    masked = {each.path: str(each.host_path) for each in found.guards if each.masked}
    for each in scanned:
        treatment, host = found.treatment(each), masked.pop(each.path, None)
        yield Secret(
            each.path,
            each.kind,
            "plain" if each in listed and treatment == "shown" else treatment,
            is_finding=each not in listed,
            can_mask=bool(host) or str(each.host_path) in can_mask,
            masked_keys=found.masks.keys(host) if host else (),
        )
    for path, host in masked.items():
        keys = found.masks.keys(host)
        yield Secret(path, DOTENV, "masked", is_finding=False, can_mask=True, masked_keys=keys)


def _notes_in_table(plan: Plan, found: Survey) -> set[str]:
    """Return the notes on the secrets that have a guard, which the table of secrets repeats."""
    guarded = (f for f in found.scan.findings if found.treatment(f) in ("hidden", "watched"))
    scan = replace(found.scan, findings=tuple(guarded), unreadable=())
    return {*on_secrets(plan, found.policy, scan, found.in_git), *on_masked(found.guards)}


def _mount_order(plan: Plan, path: str) -> tuple[list[bool], str]:
    return [not is_within(path, mount.target) for mount in plan.mounts], path


def _probed(report: Report, blueprint: Blueprint) -> Report:
    try:
        proof = verify(blueprint)
    except ClaudeBoxError as error:
        return replace(report, problem=advice(error))
    tried = {each.path: each for each in proof.secrets}
    failures = tuple(_failures(proof))
    return replace(
        report,
        probes=tuple(MountResult(each.target, each.writable, each.ok) for each in proof.mounts),
        secrets=tuple(
            replace(each, readable=probe.readable, as_planned=probe.ok)
            if (probe := tried.get(each.path))
            else each
            for each in report.secrets
        ),
        notes=tuple(dict.fromkeys((*report.notes, *(each.reason for each in proof.warnings)))),
        routine=(*report.routine, *(each.reason for each in proof.warnings)),
        shortfalls=tuple(each.name for each in proof.warnings),
        passed=len(proof.mounts) + len(proof.secrets) + len(proof.checks) - len(failures),
        failures=failures,
    )


def _failures(proof: Verification) -> Iterator[str]:
    for mount in proof.mounts:
        if not mount.ok:
            yield f"{mount.target} is {'writable' if mount.writable else 'not writable'}"
    for secret in proof.secrets:
        if not secret.ok:
            yield f"{secret.path} is {'readable' if secret.readable else 'not readable'}"
    yield from (f"{check.name}: {check.reason}" for check in proof.checks if not check.ok)


def _throttled(call: Callable[[int], None]) -> Callable[[int], None]:
    last = 0.0

    def throttled(number: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _PROGRESS_SECONDS:
            last = time.monotonic()
            call(number)

    return throttled


def run_preflight(parent: Parent, request: Request, folders: Folders) -> None:
    """Send reports as progress messages, until the launcher closes the child or dies."""

    def interrupt_when_parent_goes() -> None:
        parent.wait_until_gone()
        signal.pthread_kill(main, signal.SIGINT)

    main = threading.get_ident()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt, ConnectionError):
        threading.Thread(target=interrupt_when_parent_goes, daemon=True).start()
        Preflight(request, folders, parent.progress).run()
