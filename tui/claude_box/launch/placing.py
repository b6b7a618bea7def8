"""Applies a plan's layout: chooses where its mounts are in the box, and says where that fails."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from claude_box.policy.layout import is_within
from claude_box.policy.mounts import Mount
from claude_box.policy.places import at_host_paths
from claude_box.policy.plan import Plan, Runs
from claude_box.policy.profile import Layout
from claude_box.text import tilde


def placed(plan: Plan) -> Plan:
    """Settle `auto`, and move the mounts to their host paths if the layout asks for that."""
    layout = plan.layout
    if layout is Layout.AUTO:
        layout = Layout.HOST if plan.runs is Runs.AGENT and plan.terminal else Layout.WORKSPACE
    mounts = plan.mounts
    if layout is Layout.HOST:
        mounts = at_host_paths(mounts, copies=plan.copies)
    return replace(plan, layout=layout, mounts=mounts)


def moved_back(plan: Plan, mounts: Collection[Mount]) -> Plan:
    back = (each._replace(at_host_path=False) if each in mounts else each for each in plan.mounts)
    return replace(plan, mounts=tuple(back))


def notes(plan: Plan) -> Iterator[str]:
    for mount in plan.mounts if plan.layout is Layout.HOST else ():
        if not _is_shown_at_host_path(mount, plan.mounts):
            yield (
                f"{tilde(mount.source)} is at {mount.target} in the box, which needs its host path "
                "for something else; paths that are recorded there will not work on the host"
            )


def _is_shown_at_host_path(mount: Mount, mounts: Sequence[Mount]) -> bool:
    outer = (each for each in mounts if each.place == str(each.source))
    return any(is_within(str(mount.source), each.place) for each in outer)
