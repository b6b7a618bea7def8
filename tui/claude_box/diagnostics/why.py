"""The verdict that a session would give, without starting one."""

import os

from claude_box.agents.claude.hooks import spellings
from claude_box.gateway.broker import initial_egress
from claude_box.launch.blueprint import Blueprint
from claude_box.policy.calls import Call, judge
from claude_box.policy.layout import Bind, Link, Placement, is_within
from claude_box.policy.plan import WORKSPACE
from claude_box.policy.roots import resolve
from claude_box.policy.verdict import Decision


def explain_path(blueprint: Blueprint, path: str, *, writes: bool) -> Decision:
    """`path` is as the agent would give it: absolute in the box, or from the workspace."""
    roots = blueprint.roots
    paths = tuple(
        resolve(each, lambda step: _read_link(step, roots.placements))
        for each in spellings(path, WORKSPACE, roots.home)
    )
    call = Call("Write" if writes else "Read", paths, writes)
    return judge(call, blueprint.plan.policy, roots, (), can_ask=blueprint.plan.terminal)


def explain_connection(blueprint: Blueprint, host: str, port: int) -> Decision:
    agent = blueprint.agent
    return initial_egress(blueprint.plan.network, agent.upstream, agent.direct).decide(host, port)


def _read_link(path: str, placements: tuple[Placement, ...]) -> str | None:
    above = (each for each in reversed(placements) if is_within(path, each.target))
    match next(above, None):
        case Link(points_to=points_to):
            return points_to
        case Bind(source, target) if os.path.islink(link := f"{source}{path[len(target) :]}"):
            return os.readlink(link)
    return None
