"""The verdict that a session would give, without starting one."""

import os

from claude_box.gateway.broker import initial_egress
from claude_box.launch.blueprint import Blueprint
from claude_box.policy.calls import Call, judge
from claude_box.policy.layout import Bind, Link, Placement, is_within
from claude_box.policy.verdict import Decision


def explain_path(blueprint: Blueprint, path: str, *, writes: bool) -> Decision:
    """Judge a file tool's use of a path, which is absolute in the box or from the workspace."""
    roots = blueprint.roots
    hook = blueprint.workload.agent.file_hook(path, roots.home, writes=writes)
    paths = tuple(
        roots.locate(each, lambda step: _read_link(step, roots.placements)) for each in hook.paths
    )
    call = Call(hook.tool, paths, writes)
    return judge(call, blueprint.plan.policy, roots, (), can_ask=blueprint.plan.terminal)


def explain_connection(blueprint: Blueprint, host: str, port: int) -> Decision:
    workload = blueprint.workload
    return initial_egress(blueprint.plan.network, workload.upstream, workload.direct).decide(
        host, port
    )


def _read_link(path: str, placements: tuple[Placement, ...]) -> str | None:
    above = (each for each in reversed(placements) if is_within(path, each.target))
    match next(above, None):
        case Link(points_to=points_to):
            return points_to
        case Bind(source, target) if os.path.islink(link := f"{source}{path[len(target) :]}"):
            return os.readlink(link)
    return None
