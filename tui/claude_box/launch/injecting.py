"""Turns a plan's `inject` entries into allow rules, and into a grant of placeholders."""

import os
from collections.abc import Collection, Iterator, Mapping
from functools import partial

from claude_box.errors import UsageError
from claude_box.guards.survey import Survey
from claude_box.host.secret_values import dotenv_path, read_value
from claude_box.policy.hosts import LOOPBACK_NAMES, HostRule
from claude_box.policy.injection import Credential, Injection, placeholder
from claude_box.policy.layout import Grant
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Access, Profile
from claude_box.text import tilde


def implied_rules(
    profile: Profile, allow: tuple[HostRule, ...], reserved: Collection[str]
) -> tuple[HostRule, ...]:
    """Allow each host that gets a secret, unless a rule already says what it may be asked.

    Raises UsageError. `reserved` are the variables that hold the agent's own credential.
    """
    rules = []
    for injection in profile.inject:
        name = injection.name
        if name in reserved:
            raise UsageError(f"{name} needs no --inject: it stays outside the box already")
        if name in profile.env:
            raise UsageError(
                f"{name} is both injected and given with --env or env:",
                "Leave out the latter: the box gets a placeholder under that name.",
            )
        for rule in injection.rules:
            if rule.host in LOOPBACK_NAMES:
                raise UsageError(
                    f"{name} cannot be injected for {rule.host}, since in a box that is the box",
                    f"Give the server a name: --add-host local.test:127.0.0.1 "
                    f"--inject {name}@local.test:{rule.port}",
                )
            if not any(_is_about(each, rule) for each in allow):
                rules.append(rule)
    return tuple(dict.fromkeys(rules))


def _is_about(allowed: HostRule, rule: HostRule) -> bool:
    """A narrow rule counts even for a part of a wildcard, which would otherwise undo it."""
    assert rule.port is not None
    host = f"*.{rule.host}" if rule.wildcard else rule.host
    overlaps = allowed.is_narrow and rule.names(allowed.host)
    return allowed.reaches(allowed.host if overlaps else host, rule.port) or (
        overlaps and allowed.reaches(f"*.{allowed.host}", rule.port)
    )


def grants(plan: Plan, survey: Survey, environ: Mapping[str, str]) -> Iterator[Grant]:
    """Raises UsageError for a value that is missing. No command runs until the gateway starts."""
    for injection in dict.fromkeys(plan.inject):
        name, hosts = injection.name, ", ".join(injection.hosts)
        read = partial(read_value, injection, plan, environ)
        if not injection.command:
            read()
        yield Grant(
            "inject",
            f"{name} from {injection.source}, unseen, for {hosts}",
            env={name: placeholder(name)},
            briefing=f"${name} holds a placeholder. Send it in an HTTP header to {hosts} "
            "as you would the secret: the real value is put in outside the box.",
            notes=tuple(_readable_source(injection, plan, survey)),
            credentials=(Credential(name, injection.rules, read),),
        )


def _readable_source(injection: Injection, plan: Plan, survey: Survey) -> Iterator[str]:
    if not injection.file:
        return
    real = dotenv_path(injection, plan).resolve()
    for mount in plan.mounts:
        if real.is_relative_to(mount.source):
            path = os.path.join(mount.target, real.relative_to(mount.source))
            if survey.access(path)[0] in (Access.READ, Access.WRITE):
                yield (
                    f"{injection.name} is injected, but the box can read it in {tilde(real)}; "
                    "mask that file with --mask, or hide it with --hide"
                )
