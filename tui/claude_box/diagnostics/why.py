"""The verdict that a session would give, without starting one."""

import os

from claude_box.gateway.broker import initial_egress
from claude_box.gateway.inspection.setup import credentialed
from claude_box.launch.blueprint import Blueprint
from claude_box.policy.calls import Call, judge
from claude_box.policy.hosts import RequestLine
from claude_box.policy.layout import Bind, Link, Placement, is_within
from claude_box.policy.request_policy import Foreseeing
from claude_box.policy.verdict import Decision, Verdict


def explain_path(blueprint: Blueprint, path: str, *, writes: bool) -> Decision:
    """Judge a file tool's use of a path, which is absolute in the box or from the workspace."""
    roots = blueprint.roots
    hook = blueprint.workload.agent.file_hook(path, roots.home, writes=writes)
    paths = tuple(
        roots.locate(each, lambda step: _read_link(step, roots.placements)) for each in hook.paths
    )
    call = Call(hook.tool, paths, writes)
    return judge(call, blueprint.plan.policy, roots, (), can_ask=blueprint.plan.terminal)


def explain_connection(
    blueprint: Blueprint, host: str, port: int, request: RequestLine | None = None
) -> Decision:
    """Judge a connection, or one request on it. An allow also says what the gateway would do."""
    workload, grants = blueprint.workload, blueprint.grants
    egress = initial_egress(blueprint.plan.network, workload.upstream, workload.direct)
    egress = egress._replace(credentialed=credentialed(grants))
    decision = egress.decide(host, port, request)
    if decision.verdict is not Verdict.ALLOW:
        return decision

    def without(origin: str) -> Decision:
        return egress.without_origin(origin).decide(host, port, request)

    parts = [decision.reason]
    if request is None and (rules := egress.narrow_rules(host, port)):
        parts.append(f"each request is judged, by {'; '.join(map(str, rules))}")
    for policy in (each for grant in grants for each in grant.policies):
        if isinstance(policy, Foreseeing) and any(r.reaches(host, port) for r in policy.hosts):
            foreseen = policy.foresee(host, port, request, without)
            if foreseen.verdict is not Verdict.ALLOW:
                return foreseen
            return decision._replace(reason="; ".join((*parts, foreseen.reason)))
    for credential in (each for grant in grants for each in grant.credentials):
        if any(rule.reaches(host, port) for rule in credential.hosts):
            parts.append(f"{credential.name} is injected")
    return decision._replace(reason="; ".join(parts))


def _read_link(path: str, placements: tuple[Placement, ...]) -> str | None:
    above = (each for each in reversed(placements) if is_within(path, each.target))
    match next(above, None):
        case Link(points_to=points_to):
            return points_to
        case Bind(source, target) if os.path.islink(link := f"{source}{path[len(target) :]}"):
            return os.readlink(link)
    return None
