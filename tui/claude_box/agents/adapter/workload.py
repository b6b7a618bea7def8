"""An adapted agent's part in a session: its program, its broker, its hooks and its command."""

from collections.abc import Iterator, Mapping

from claude_box.agents.adapter.conversations import kept_folder
from claude_box.agents.adapter.hooks import hook_command
from claude_box.agents.adapter.model_api import ModelApi
from claude_box.agents.adapter.program import Program, path_in_box
from claude_box.agents.adapter.recipe import Recipe, Start
from claude_box.agents.health import Health, HealthCheck
from claude_box.agents.interface import Agent, Workload
from claude_box.errors import BoxError, UsageError
from claude_box.folders import Folders
from claude_box.gateway.broker import Upstream
from claude_box.host.programs import find_program
from claude_box.policy.layout import Bind, File, Grant
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Auth
from claude_box.policy.verdict import Verdict
from claude_box.store.record import Activity
from claude_box.text import tilde


class AdapterWorkload(Workload):
    is_agent = True
    suspends_client = True

    def __init__(
        self, agent: Agent, recipe: Recipe, plan: Plan, folders: Folders, environ: Mapping[str, str]
    ) -> None:
        self.agent, self.kind = agent, recipe.name.value
        self._recipe, self._plan, self._folders, self._environ = recipe, plan, folders, environ
        self.has_prompt = plan.claude.prompt is not None
        starts_working = plan.claude.print or plan.claude.prompt
        self.first_activity = Activity.WORKING if starts_working else Activity.IDLE
        self.resumption = agent.resumption(plan)
        # Neither error stops a box that runs a command.
        self._program: Program | BoxError = self._find_program()
        self._api: ModelApi | BoxError = self._find_api()

    def require(self) -> None:
        for found in (self._program, self._api):
            if isinstance(found, BoxError):
                raise found
        self._start("")

    def grants(self) -> tuple[Grant, ...]:
        recipe, plan = self._recipe, self._plan
        api = self._api if isinstance(self._api, ModelApi) else None
        access = api.grant(plan) if api else Grant("model-api")
        if isinstance(self._program, BoxError):
            return (access,)
        kept = kept_folder(self._folders, plan.identity, recipe.name)
        return (
            self._program.grant(self.kind, recipe.title),
            access,
            Grant("hook-command", placements=(hook_command(),)),
            recipe.configuration(plan, self._environ, api),
            Grant(
                "conversations",
                f"this workspace's conversations with {recipe.title}, kept for -c and -r",
                (Bind(kept, recipe.conversations_target(plan), writable=True),),
                folders=(kept,),
            ),
        )

    def command(self, briefing: str) -> tuple[str, ...]:
        return (path_in_box(self.kind), *self._recipe.arguments(self._plan, self._start(briefing)))

    def briefing_files(self, briefing: str) -> tuple[File, ...]:
        file = self._recipe.briefing_file(self._plan)
        return (File(file, f"{briefing}\n".encode(errors="replace")),) if file else ()

    def notes(self) -> tuple[str, ...]:
        shortfalls = list(self._recipe.shortfalls(self._plan))
        policy = self._plan.policy
        asks = Verdict.ASK in (policy.outside_roots, *policy.tools.values())
        if asks and self._plan.terminal and not self.agent.can_ask:
            shortfalls.append("cannot ask before a tool call, so a rule that says `ask` denies it")
        return tuple(f"{self._recipe.title} {each}" for each in shortfalls)

    @property
    def upstream(self) -> Upstream | None:
        if isinstance(self._api, BoxError):
            return None
        return self._api.upstream(self._plan, can_ask=self.agent.can_ask)

    def health_checks(self) -> Iterator[HealthCheck]:
        program, api = self._program, self._api
        if isinstance(program, BoxError):
            yield HealthCheck(self.kind, Health.FAILED, program.lines[0], program.lines[1:])
        else:
            version = f"version {program.version}, " if program.version else ""
            yield HealthCheck(self.kind, Health.OK, version + tilde(program.path))
        if isinstance(api, BoxError):
            yield HealthCheck("credential", Health.FAILED, api.lines[0], api.lines[1:])
        else:
            yield HealthCheck("credential", Health.OK, api.source or api.variable)

    def _find_program(self) -> Program | BoxError:
        title, install = self._recipe.title, f"Install it: {self._recipe.install}"
        found = find_program(self.kind, (mount.source for mount in self._plan.mounts))
        if found is None:
            return BoxError(
                f"{title} is not installed: no `{self.kind}` is on PATH outside the mounts", install
            )
        return self._recipe.identify(found.resolve()) or BoxError(
            f"{tilde(found)} is a wrapper, and a box needs {title} itself",
            install,
            "Or put the folder that holds its program first on PATH.",
        )

    def _find_api(self) -> ModelApi | BoxError:
        if self._plan.auth is Auth.INSIDE:
            raise UsageError(
                f"--auth inside is for Claude Code alone; {self._recipe.title} uses the broker",
                "Leave it out, or add --auth broker.",
            )
        try:
            api = self._recipe.model_api(self._plan, self._environ)
            api.upstream(self._plan)
        except BoxError as error:
            return error
        return api

    def _start(self, briefing: str) -> Start:
        """Name even the newest conversation by id, so that it is the one whose taint is read."""
        options, conversation = self._plan.claude, None
        if self.resumption:
            kept = self.agent.conversations(self._folders, self._plan.identity)
            conversation = self.resumption.pick(kept)
            if not conversation or not kept.first_message(conversation):
                which = f"conversation {conversation}" if conversation else "conversation"
                raise UsageError(
                    f"{tilde(self._plan.identity)} has no {which} kept for {self._recipe.title}"
                )
        picks = "--resume" in options.flags and not conversation
        if picks and options.print:
            raise UsageError("with -p, -r needs a conversation's id", "Use -c for the newest.")
        return Start(
            options.print,
            options.prompt,
            options.model,
            conversation,
            picks,
            options.args,
            briefing,
        )
