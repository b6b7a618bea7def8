"""Puts a box together from a blueprint. A session and `verify` both get theirs here."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from claude_box.claude.briefing import briefing
from claude_box.engines.interface import Box, BoxSpec, Stdio
from claude_box.errors import BoxError
from claude_box.folders import private_folder
from claude_box.gateway.grant import ports
from claude_box.policy.events import Emit
from claude_box.policy.plan import HOOK_PORT
from claude_box.policy.profile import Label
from claude_box.policy.verdict import Question
from claude_box.session.blueprint import Blueprint
from claude_box.session.claim import Claim, delete_folder
from claude_box.session.guards.warden import Warden

if TYPE_CHECKING:
    from claude_box.gateway.gateway import Gateway


def _load_gateway() -> type["Gateway"]:
    """Importing it takes about as long as bubblewrap needs for a box, so the two overlap."""
    from claude_box.gateway.gateway import Gateway

    return Gateway


@contextlib.contextmanager
def as_box_error(doing: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        raise BoxError(
            f"cannot {doing}: {error.strerror or error}{where}",
            "Check that the folder exists, is writable and has room. Nothing was run.",
        ) from error


class Assembly(NamedTuple):
    blueprint: Blueprint
    spec: BoxSpec
    warden: Warden
    emit: Emit
    notes: tuple[str, ...]

    def start(self, stdio: Stdio) -> Box:
        """The box, with its command held."""
        for mount in self.blueprint.plan.mounts:
            if mount.host.resolve() != mount.host or not mount.host.is_dir():
                raise BoxError(f"{mount.host} was moved or deleted after the plan was made")
        with as_box_error("make the box"):
            for grant in self.blueprint.grants:
                for folder in grant.folders:
                    private_folder(folder)
            return self.blueprint.engine.start(self.spec, stdio, meanwhile=_load_gateway)

    def gateway(self, on_questions: Callable[[tuple[Question, ...]], None]) -> "Gateway":
        return _load_gateway()(
            self.blueprint.plan.network,
            self.emit,
            self.blueprint.environ,
            upstream=self.blueprint.agent.upstream,
            direct=self.blueprint.agent.direct,
            before_send=self.warden.drain,
            on_questions=on_questions,
        )


@contextlib.contextmanager
def assemble(
    blueprint: Blueprint,
    session_id: str,
    emit: Emit = lambda event: None,
    taint: Callable[[Label, str], None] = lambda kind, source: None,
) -> Iterator[Assembly]:
    """Stage the guards in a folder of the session's own, which is removed afterwards."""
    plan = blueprint.plan
    with contextlib.ExitStack() as cleanup:
        with as_box_error("prepare the session's files"):
            for folder in blueprint.folders.all:
                private_folder(folder)
            claim = Claim(blueprint.folders.running / session_id)
            cleanup.callback(claim.close)
            cleanup.callback(delete_folder, claim.folder)
            staging = private_folder(claim.folder / "guards")
            warden = Warden(plan, blueprint.survey, staging, emit, taint)
            cleanup.callback(warden.close)
            guards = warden.stage(blueprint.grants)
            grants = (*blueprint.grants, guards)
            spec = BoxSpec(
                name=session_id,
                folder=private_folder(claim.folder / "engine"),
                home=str(plan.home),
                workdir=plan.workspace.target if plan.mounts else str(plan.home),
                placements=blueprint.placements(guards),
                command=plan.command or blueprint.agent.command(briefing(plan, grants)),
                env=blueprint.environment(guards),
                path=tuple(folder for grant in grants for folder in grant.path),
                limits=plan.limits,
                ports=(*ports(plan.network), HOOK_PORT),
            )
        yield Assembly(blueprint, spec, warden, emit, (*blueprint.notes, *guards.notes))
