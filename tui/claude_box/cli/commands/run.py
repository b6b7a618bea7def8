"""`claude-box [run]`: launch a session, or with `--dry-run` say what would be launched."""

import os
import shlex
import sys
from collections.abc import Iterator

from claude_box.cli.commands.build import offer_build
from claude_box.cli.commands.login import offer_login
from claude_box.cli.launching.second_agent import check_other_agents
from claude_box.cli.output.progress import ProgressLine
from claude_box.folders import Folders
from claude_box.launch.assembly import assemble
from claude_box.launch.blueprint import Blueprint, prepare
from claude_box.launch.copying import copied
from claude_box.launch.last_launch import remember_launch
from claude_box.launch.planning import make_plan
from claude_box.launch.retry import with_blocking_offers
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Access
from claude_box.policy.request import Request
from claude_box.policy.summary import describe_floor, describe_limits, describe_network
from claude_box.session import supervisor
from claude_box.session.login_box import start_refresh
from claude_box.store.sessions import new_id
from claude_box.text import plain, tilde


def run(request: Request) -> int:
    open_standard_streams()
    folders = Folders.of_user()
    plan = check_other_agents(_plan(request, folders), folders)
    remember_launch(request, plan, folders)
    return launch_plan(plan, folders, request.detach)


def launch_plan(plan: Plan, folders: Folders, detach: bool) -> int:
    return with_blocking_offers(
        lambda: _launch(plan, folders, detach),
        build=offer_build,
        log_in=lambda _: offer_login(plan),
    )


def open_standard_streams() -> None:
    # A closed standard stream's number would go to the next file that is opened.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(spare)
    sys.stderr = sys.stderr or os.fdopen(2, "w", closefd=False)  # `print` would take stdout.


def _plan(request: Request, folders: Folders) -> Plan:
    # A pty has one output, so a command whose stderr is sent elsewhere runs without one.
    streams = (0, 1, 2) if request.exec is not None else (0, 1)
    return make_plan(request, folders, os.environ, terminal=all(map(os.isatty, streams)))


def _launch(plan: Plan, folders: Folders, detach: bool) -> int:
    if plan.terminal or detach:
        from claude_box.cli.launching.background import launch  # It is slow to import.

        return launch(plan, folders, detach)
    blueprint = prepare(plan, folders, os.environ)
    with ProgressLine() as progress:
        return supervisor.run(
            blueprint,
            lambda _, notes: progress.end_with(notes),
            start_refresh=start_refresh,
            progress=progress,
        )


def dry_run(request: Request) -> int:
    folders = Folders.of_user()
    blueprint = prepare(_plan(request, folders), folders, os.environ)
    with copied(blueprint, whole=False) as blueprint, assemble(blueprint, new_id()) as assembly:
        command = blueprint.engine.command_line(assembly.spec)
    for heading, text in _describe(blueprint):
        print(f"{heading:<9}{plain(text)}")
    print(f"\n{plain(shlex.join(command))}")
    return 0


def _describe(blueprint: Blueprint) -> Iterator[tuple[str, str]]:
    plan, survey = blueprint.plan, blueprint.survey
    yield "profile", plan.profile
    yield "engine", blueprint.engine.name
    for mount in plan.mounts:
        mode = "copy" if mount.copy else "rw" if mount.writable else "ro"
        also = " and at its own path" if mount.at_host_path else ""
        yield "mount", f"{tilde(mount.source)} at {mount.target}{also}, {mode}"
    for guard in survey.guards:
        access, rule = guard.label or guard.access, guard.rule
        if guard.masked:
            access, rule = Access.MASK, survey.access(guard.path)[2]
        yield "path", f"{guard.path}: {access} ({rule})"
    for finding in survey.secrets:
        yield "secret", f"{finding.path}: {finding.kind}, {survey.treatment(finding)}"
    yield "network", describe_network(plan.network)
    for name, address in plan.network.hosts.items():
        yield "host", f"{name} is {address}"
    for line in describe_floor(plan.policy):
        yield "policy", line
    yield "policy", f"paths outside the mounts: {plan.policy.outside_roots}"
    for tool, verdict in plan.policy.tools.items():
        yield "policy", f"tool {tool}: {verdict}"
    yield "auth", plan.auth
    shortfalls = blueprint.engine.shortfalls
    yield "limits", describe_limits(plan.limits, [each.name for each in shortfalls])
    if plan.env:
        yield "env", ", ".join(plan.env)
    yield from (("grant", grant.summary) for grant in blueprint.grants if grant.summary)
    reasons = (each.reason for each in shortfalls)
    yield from (("note", note) for note in (*blueprint.notes, *reasons))
