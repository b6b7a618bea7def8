"""Makes the gateway of an assembled box. A launch imports it while the box is being made."""

from collections.abc import Callable

from claude_box.gateway.gateway import Gateway
from claude_box.launch.assembly import Assembly
from claude_box.policy.verdict import Question


def gateway_for(
    assembly: Assembly, on_questions: Callable[[tuple[Question, ...]], None]
) -> Gateway:
    blueprint, workload = assembly.blueprint, assembly.blueprint.workload
    has_screen = workload.is_agent and not blueprint.plan.claude.print
    return Gateway(
        blueprint.plan.network,
        assembly.emit,
        blueprint.environ,
        upstream=workload.upstream,
        direct=workload.direct,
        startup_hosts=workload.agent.startup_hosts if has_screen else (),
        before_send=assembly.guard_set.drain,
        on_questions=on_questions,
        inspection=assembly.inspection.with_secrets(),
    )
