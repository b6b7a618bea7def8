"""Makes the plan: lays the flags over the profile, applies the defaults and checks the result."""

import inspect
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from claude_box.agents.table import DEFAULT_AGENT, agent_flags, load_agent
from claude_box.config.items import without
from claude_box.config.layers import launch_notes, load_layers
from claude_box.config.loading import load_for_launch
from claude_box.config.lookup import names_a_file
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.gateway.certificates import ca_file
from claude_box.gateway.grant import is_followed, node_options, ports
from claude_box.host.links import can_change
from claude_box.launch.groups import expand
from claude_box.launch.host_commands import check_host_commands
from claude_box.launch.mounts import (
    checked_home,
    plan_mounts,
    plan_toolchains,
)
from claude_box.launch.placing import placed
from claude_box.policy.hosts import LOOPBACK_NAMES
from claude_box.policy.mounts import Mount
from claude_box.policy.origin import Origin
from claude_box.policy.plan import (
    BROKER_PORT,
    HOOK_PORT,
    PROXY_PORT,
    Claude,
    Limits,
    Network,
    Plan,
    Policy,
    Runs,
)
from claude_box.policy.profile import (
    UNLIMITED,
    Auth,
    EngineName,
    GitHub,
    NetworkMode,
    Profile,
    Snapshot,
    WorkspaceMode,
)
from claude_box.policy.request import Request
from claude_box.text import tilde

Part = TypeVar("Part")

SHELL = ("sh", "-c", "command -v bash >/dev/null && exec bash; exec sh")


def resolve(request: Request, folders: Folders) -> Profile:
    """Loads the request's profile, with its flags laid on top."""
    return load_for_launch(request.profile, folders)[0].merged(request.overrides)


def make_plan(
    request: Request, folders: Folders, environ: Mapping[str, str], *, terminal: bool
) -> Plan:
    """Turns a request into a plan, or raises UsageError.

    `terminal` says that the caller has a terminal, or that one will attach.
    """
    layers = load_layers(request, folders)
    flags, files = request.overrides, layers.files
    base = without(layers.profile, request.without).merged(Profile(agent=flags.agent))
    profile = base.merged(flags)
    _refuse_other_agents_flags(request, profile)
    home = checked_home(environ)
    mounts, notes = plan_mounts(profile, flags, folders, home)
    terminal = not request.print and (request.exec is None if request.detach else terminal)
    network, network_notes = _network(profile, mounts, folders, environ, terminal)
    env, env_notes = _environment(profile, environ)
    if profile.image and profile.engine is EngineName.BUBBLEWRAP:
        if flags.image or not flags.engine:
            raise UsageError("bubblewrap runs no image", "Use --engine podman or --engine docker.")
        profile = replace(profile, image=None)  # The flag overrides the profile's container.
    plan = _filled(
        Plan,
        profile,
        home=home,
        mounts=mounts,
        profile=str(files[0]) if names_a_file(request.profile) else request.profile,
        workspace_mode=_workspace_mode(profile),
        paths=tuple(dict.fromkeys(profile.paths)),
        network=network,
        policy=_filled(Policy, profile),
        limits=_limits(profile),
        env=env,
        toolchains=plan_toolchains(profile.toolchains, mounts, folders, home),
        claude=_filled(
            Claude,
            profile,
            print=request.print,
            prompt=(flags if request.print else profile).prompt or None,
            flags=request.claude_flags,
            args=agent_flags().not_overridden(base.claude_args, request.claude_flags)
            + flags.claude_args,
            plugins=_plugins(profile.plugins),
        ),
        runs=_runs(request),
        command=_command(request),
        terminal=terminal,
        label=request.label,
        origin=Origin(request, profile),
    )
    if plan.limits.tokens and plan.auth is Auth.INSIDE:
        raise UsageError(
            "a budget cannot be kept with --auth inside, whose requests do not pass the broker",
            "Leave out --auth inside, or add --budget none.",
        )
    check_host_commands(profile, files, plan, folders)
    if plan.github is not GitHub.OFF:
        from claude_box.launch import github

        plan = github.planned(plan, folders, environ)
    notes = launch_notes(layers._replace(profile=base), request) + notes
    notes += [*network_notes, *env_notes, *plan.notes]
    notes += _rewritable(plan, files, ca_file(network, environ))
    return placed(replace(plan, notes=tuple(dict.fromkeys(notes))))


def _refuse_other_agents_flags(request: Request, profile: Profile) -> None:
    agent = profile.agent or DEFAULT_AGENT
    for word in request.claude_flags if agent is not DEFAULT_AGENT else ():
        if not agent_flags(agent).has(flag := word.partition("=")[0]):
            raise UsageError(
                f"{flag} is an option of Claude Code's, and this box runs {agent.product}",
                "Give that agent's own options after --.",
            )


def _credential_variables(profile: Profile) -> tuple[str, ...]:
    return load_agent(profile.agent or DEFAULT_AGENT).credential_variables


def _filled(part: type[Part], profile: Profile, /, **computed: Any) -> Part:
    """Builds a part of the plan, in which each field takes the profile's value of the same name.

    A field keeps its default if the profile does not give it. `computed` values override both.
    """
    given = {name: getattr(profile, name, None) for name in inspect.signature(part).parameters}
    return part(**{name: value for name, value in given.items() if value is not None} | computed)


def _limits(profile: Profile) -> Limits:
    return Limits._make(None if each == UNLIMITED else each for each in _filled(Limits, profile))


def _runs(request: Request) -> Runs:
    return Runs.EXEC if request.exec is not None else Runs.SHELL if request.shell else Runs.AGENT


def _workspace_mode(profile: Profile) -> WorkspaceMode:
    if profile.workspace_mode is WorkspaceMode.COPY:
        if profile.read_only:
            raise UsageError(
                "a copy of the workspace is for writing, but every mount is read-only",
                "Add --no-read-only to work in a copy, or use --ro-workspace to only read.",
            )
        if profile.snapshot is Snapshot.NEVER:
            raise UsageError(
                "a copy of the workspace needs a snapshot to be compared with, but those are off",
                "Use --snapshot to work in a copy, or --rw-workspace to work in place.",
            )
    if profile.read_only:
        return WorkspaceMode.READ_ONLY
    return profile.workspace_mode or WorkspaceMode.IN_PLACE


def _command(request: Request) -> tuple[str, ...] | None:
    if request.exec is not None:
        return ("sh", "-c", request.exec)
    return SHELL if request.shell else None


def _network(
    profile: Profile,
    mounts: tuple[Mount, ...],
    folders: Folders,
    environ: Mapping[str, str],
    terminal: bool,
) -> tuple[Network, list[str]]:
    mode = profile.network_mode or NetworkMode.AUTO
    if mode is NetworkMode.AUTO:
        mode = NetworkMode.ASK if terminal else NetworkMode.ALLOWLIST
    untrusted = tuple(mount.source for mount in mounts)
    allow, notes = expand(profile.allow, folders, environ, untrusted)
    if profile.inject:
        from claude_box.launch.injecting import implied_rules

        allow += implied_rules(profile, allow, _credential_variables(profile))
    deny, deny_notes = expand(profile.deny, folders, environ, untrusted)
    if profile.ca_file and not os.path.isfile(profile.ca_file):
        raise UsageError(f"no such CA file: {tilde(profile.ca_file)}")
    # In a box, `localhost` is the box. An index on the host's own loopback needs its port there.
    local_indexes = [
        rule.port or 80
        for rule in allow
        if rule.origin
        and rule.host in ("localhost", "127.0.0.1")
        and not any(each.denies(rule.host, rule.port or 80) for each in deny)
        and rule.port not in (*profile.publish, PROXY_PORT, BROKER_PORT, HOOK_PORT)
    ]
    network = _filled(
        Network,
        profile,
        mode=mode,
        allow=allow,
        deny=deny,
        host_ports=tuple(dict.fromkeys((*profile.host_ports, *local_indexes))),
        publish=tuple(dict.fromkeys(profile.publish)),
    )
    ports(network)  # Refuses those that clash.
    return network, [*notes, *deny_notes, *_idle_rules(network)]


def _idle_rules(network: Network) -> Iterator[str]:
    for rule in network.allow:
        is_served = rule.origin or rule.host in network.hosts or rule.port in network.host_ports
        if rule.host in LOOPBACK_NAMES and not rule.wildcard and not is_served:
            yield (
                f"allowing {rule} does nothing, since in a box that is the box; "
                f"to reach the host, use --host-port {rule.port or 'PORT'}"
            )


def _environment(profile: Profile, environ: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    env, notes, is_claude = {}, [], profile.agent in (None, DEFAULT_AGENT)
    for name, given in profile.env.items():
        if name in _credential_variables(profile):
            raise UsageError(
                f"{name} cannot be given with --env or env:, since claude-box sets it in the box",
                "Export it on the host."
                + " To put its real value in the box, add --auth inside." * is_claude,
            )
        if given is None and is_followed(name):
            notes.append(f"the box does not get the host's {name}: its gateway follows that for it")
        elif (value := environ.get(name) if given is None else given) is None:
            notes.append(f"{name} is not set on the host, so the box does not get it")
        else:
            env[name] = node_options(value) if name == "NODE_OPTIONS" else value
    return env, notes


def _plugins(paths: tuple[Path, ...]) -> tuple[Path, ...]:
    for path in paths:
        if not os.path.exists(path):
            raise UsageError(f"no such plugin: {tilde(path)}")
    return tuple(dict.fromkeys(paths))


def _rewritable(plan: Plan, profiles: tuple[Path, ...], ca: Path | None) -> Iterator[str]:
    """Warns of each file that decides what a box may do, and that this box can change."""
    stakes = [("profile", file, "widen the next one") for file in profiles]
    stakes += [("CA file", ca, "change whom the next one trusts")] if ca else []
    for kind, file, stake in stakes:
        if can_change(file, plan.mounts, plan.paths):
            yield (
                f"the {kind} {tilde(file)} is in a writable mount, so this box can {stake}; "
                "move it, or protect it with --protect"
            )
