"""A plan, with all that the host adds to it: engine, scan, guards and grants.

Preparing one reads the host and starts nothing, so the launcher and `--dry-run` show exactly
what a launch would use.
"""

from collections.abc import Callable, Mapping

from claude_box.agents.choice import choose_workload
from claude_box.agents.interface import Workload
from claude_box.agents.table import load_agent
from claude_box.engines.choice import choose
from claude_box.engines.interface import Engine
from claude_box.folders import Folders
from claude_box.frozen import Frozen
from claude_box.gateway.grant import grant as gateway_grant
from claude_box.guards.survey import Survey, survey
from claude_box.host import project_grants
from claude_box.launch import gitgrant, placing
from claude_box.policy.layout import Bind, Grant, Link, Placement, in_order, is_within
from claude_box.policy.places import in_the_way, relocated
from claude_box.policy.plan import Plan
from claude_box.policy.roots import Roots

_PASSED_ON = ("TERM", "COLORTERM", "NO_COLOR", "LANG", "LANGUAGE", "TZ")
_JAVA_OPTIONS = "JAVA_TOOL_OPTIONS"
_NO_LINKS = ("/proc", "/dev", "/sys", "/etc")


class Blueprint(Frozen, eq=False, repr=False):
    """A plan, with all that was read from the host to make its box."""

    plan: Plan
    folders: Folders
    environ: Mapping[str, str]
    engine: Engine
    survey: Survey
    workload: Workload
    grants: tuple[Grant, ...]
    notes: tuple[str, ...]

    @property
    def roots(self) -> Roots:
        """The paths of the box that the agent's file tools may use."""
        scratch = self.workload.agent.scratch_folders(self.plan)
        mounts = self.plan.mounts
        return Roots(str(self.plan.home), self.survey.access, self.placements(), scratch, mounts)

    def placements(self, *more: Grant) -> tuple[Placement, ...]:
        """List the mounts, what is granted, and a link to each mount from its host path."""
        placed: list[Placement] = [
            *(Bind(mount.tree, mount.target, mount.writable) for mount in self.plan.mounts),
            *(each for grant in (*self.grants, *more) for each in grant.placements),
        ]
        placed = list(relocated(self.plan.mounts, placed))
        links = [
            Link(str(path), mount.place)
            for mount in self.plan.mounts
            for path in filter(None, (mount.source, mount.spelled))
        ]
        for link in sorted(links, key=lambda link: len(link.target)):
            taken = (*_NO_LINKS, *(each.target for each in placed))
            if not any(is_within(link.target, t) or is_within(t, link.target) for t in taken):
                placed.append(link)
        return in_order(tuple(placed))

    def environment(self, *more: Grant) -> dict[str, str]:
        env = {
            name: value
            for name, value in self.environ.items()
            if name in _PASSED_ON or name.startswith("LC_")
        }
        env |= {"HOME": str(self.plan.home), "CLAUDE_BOX": "1"}
        layers = (*(grant.env for grant in (*self.grants, *more)), self.plan.env)
        for layer in layers:
            env |= layer
        if java := [layer[_JAVA_OPTIONS] for layer in layers if _JAVA_OPTIONS in layer]:
            env[_JAVA_OPTIONS] = " ".join(java)  # A list of options, to which each layer adds.
        return env


def prepare(
    plan: Plan,
    folders: Folders,
    environ: Mapping[str, str],
    progress: Callable[[int], None] | None = None,
) -> Blueprint:
    engine, engine_notes = choose(plan, meanwhile=lambda: load_agent(plan.agent))
    surveyed = survey(plan, folders, progress)
    workload = choose_workload(plan, folders, environ)
    project: tuple[Grant, ...] = ()
    if workload.has_project:
        project = (
            *project_grants.grants(plan, folders, environ, engine.uses_host_system),
            *gitgrant.grants(plan, surveyed, environ, engine.uses_host_system),
        )
    if plan.inject:
        from claude_box.launch import injecting

        project += tuple(injecting.grants(plan, surveyed, environ))
    if plan.repository:
        from claude_box.launch import github

        project += (github.grant(plan, plan.repository, folders, environ),)
    grants = (
        *project,
        gateway_grant(plan.network, environ),
        *workload.grants(),
        *surveyed.grants,
    )
    granted = (each for grant in grants for each in grant.placements)
    masked = (guard.path for guard in surveyed.guards if guard.is_sensitive)
    if clashing := in_the_way(plan.mounts, granted, masked):
        return prepare(placing.moved_back(plan, clashing), folders, environ, progress)
    notes = (
        *plan.notes,
        *placing.notes(plan),
        *engine_notes,
        *surveyed.notes,
        *(note for grant in grants for note in grant.notes),
        *workload.notes(),
    )
    return Blueprint(plan, folders, dict(environ), engine, surveyed, workload, grants, notes)
