"""Claude Code's part in a session: what it is given, how it starts, and with which credential."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from claude_box.agents.claude import access, model_variables
from claude_box.agents.claude.binary import Version, find_binary, missing_binary
from claude_box.agents.claude.config import settings
from claude_box.agents.claude.config.documents import merged
from claude_box.agents.claude.config.host_config import HostConfig
from claude_box.agents.claude.config.personal import Personal
from claude_box.agents.claude.conversations import Transcripts, conversations_grant, resumption
from claude_box.agents.claude.credentials import (
    Credential,
    Variable,
    find_credential,
    no_credential,
)
from claude_box.agents.claude.endpoint import (
    BASE_URL,
    CUSTOM_HEADERS,
    custom_headers,
    find_endpoint,
)
from claude_box.agents.claude.hooks import hook_settings, version_notes
from claude_box.agents.claude.invocation import has_option, invocation
from claude_box.agents.claude.login import AccessToken, ClaudeLogin, read_account, read_login
from claude_box.agents.claude.memory import memory_folder, memory_grant, memory_settings
from claude_box.agents.claude.remote import traffic_grant
from claude_box.agents.claude.renewal import Renewal
from claude_box.agents.health import Health, HealthCheck
from claude_box.agents.interface import Agent, StartRefresh, Workload
from claude_box.errors import BoxError, ClaudeBoxError, UsageError
from claude_box.folders import Folders
from claude_box.gateway.grant import grant as gateway_grant
from claude_box.policy.events import Emit
from claude_box.policy.hosts import HostRule
from claude_box.policy.layout import Grant
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Auth
from claude_box.policy.tools import may_search
from claude_box.store.record import Activity
from claude_box.text import tilde

if TYPE_CHECKING:
    from claude_box.agents.claude.clouds.access import CloudAccess
    from claude_box.agents.claude.setup.selection import Selection
    from claude_box.gateway.broker import Upstream


class ClaudeWorkload(Workload):
    kind = "claude"
    is_agent = True
    # After Ctrl-Z Claude Code waits for an `fg`, and its box has no shell to give one.
    suspends_client = True

    def __init__(
        self, agent: Agent, plan: Plan, folders: Folders, environ: Mapping[str, str]
    ) -> None:
        self.agent = agent
        self.has_prompt = plan.claude.prompt is not None
        starts_working = plan.claude.print or plan.claude.prompt
        self.first_activity = Activity.WORKING if starts_working else Activity.IDLE
        self.resumption = resumption(plan)
        self.memory = memory_folder(plan, folders)
        self._host = HostConfig(plan.home, environ)
        self._shell, environ = environ, model_variables.with_settings(environ, self._host)
        self._plan, self._folders, self._environ = plan, folders, environ
        self._personal = Personal(plan, folders, self._host)
        self._mounted = tuple(mount.source for mount in plan.mounts)
        self._binary = find_binary(self._mounted)
        self._endpoint = find_endpoint(environ)
        self._cloud: CloudAccess | None = None
        self._cloud_problem: ClaudeBoxError | None = None
        self._switch = model_variables.chosen_cloud(environ)
        self._credential = None if self._switch else find_credential(environ) or read_login(folders)
        if self._switch:
            self._open_cloud(self._switch)
        self._renewal: Renewal | None = None

    def _open_cloud(self, switch: str) -> None:
        from claude_box.agents.claude.clouds.access import CloudAccess  # Few launches need it.

        try:
            self._cloud = CloudAccess(switch, self._plan, self._host, self._shell)
        except ClaudeBoxError as error:  # It stops the agent, but not a command.
            self._cloud_problem = error

    def require(self) -> None:
        if self._binary is None:
            raise BoxError(*missing_binary(self._mounted))
        self._require_access()

    def _require_access(self) -> None:
        """Raise if the credential, or the way to the model API, is missing or unusable."""
        if custom_headers(self._environ) is None:
            raise BoxError(f"{CUSTOM_HEADERS} has a line that is not `Name: value` in ASCII")
        if self._cloud_problem:
            raise self._cloud_problem
        if self._cloud:
            return
        if self._credential is None:
            raise no_credential()
        if isinstance(self._credential, Credential):
            self._credential.header()
        if self._endpoint is None:
            raise BoxError(
                f"{BASE_URL} is not an address that claude-box can use",
                "Write it as https://HOST[:PORT][/PATH], with no user name and no query.",
            )
        if self._plan.auth is not Auth.INSIDE:
            return
        if self._endpoint.is_loopback and self._endpoint.port not in self._plan.network.host_ports:
            raise UsageError(
                f"with --auth inside, {self._endpoint} in {BASE_URL} is the box's own loopback",
                f"Add --host-port {self._endpoint.port}, or leave out --auth inside.",
            )
        # An organisation's settings may replace the managed file here, and leave only `--settings`.
        for flag in ("--settings", "--bare", "--safe-mode"):
            if has_option(self._plan, flag):
                raise UsageError(
                    f"with --auth inside, Claude Code's {flag} could turn off claude-box's hooks",
                    "Leave it out. Settings can go under claude.settings in a profile.",
                )

    def grants(self) -> tuple[Grant, ...]:
        if self._credential:  # Here and not in `require`, since a command has the broker too.
            model_variables.refuse_planted_address(self._plan, self._host, self._shell)
        if self._binary is None:
            return (self._access,)
        variable = self._credential.variable if isinstance(self._credential, Credential) else None
        return (
            self._binary.grant,
            self._access,
            traffic_grant(self._plan, self._endpoint, self._switch or variable),
            model_variables.model_grant(
                self._plan, self._environ, None if self._switch else self._endpoint
            ),
            settings.enforced_settings(
                hook_settings(), self._pinned(), memory_settings(self._plan)
            ),
            *self._config(),
            *settings.plugin_grants(self._plan, self._folders),
            conversations_grant(self._plan, self._folders),
            memory_grant(self._plan, self._folders),
            *self._import_grant(),
        )

    def command(self, briefing: str) -> tuple[str, ...]:
        return invocation(self._plan, briefing, self._version())

    def notes(self) -> tuple[str, ...]:
        from claude_box.agents.claude.overrides import overridden  # Only the agent's.

        notes = [*version_notes(self._version())]
        if self._plan.claude.user_config:
            notes += self._host.problems()
            notes += self._selection.notes(self._personal.left_out())
        if ignored := "; ".join(overridden(self._plan, self._host, self._shell)):
            notes.append(f"these do not apply in a box: {ignored}")
        return tuple(notes)

    @property
    def upstream(self) -> "Upstream | None":
        from claude_box.gateway.broker import Upstream  # It loads while the box is being made.

        if self._cloud:
            return self._cloud.upstream(self._may_search(), custom_headers(self._environ) or ())
        if self._plan.auth is Auth.INSIDE or not self._credential or not self._endpoint:
            return None
        return Upstream(
            self._endpoint.url,
            self._header,
            web_search=self._may_search(),
            refused_hint=self._refused_hint(),
            headers=custom_headers(self._environ) or (),
        )

    @property
    def direct(self) -> tuple[HostRule, ...]:
        if self._plan.auth is not Auth.INSIDE or not self._credential or not self._endpoint:
            return ()
        return () if self._endpoint.is_loopback else (self._endpoint.rule,)

    @property
    def credential_source(self) -> str | None:
        if self._cloud:
            return self._cloud.source
        return access.source_of(self._credential) if self._credential else None

    async def start(self, emit: Emit, start_refresh: StartRefresh) -> None:
        if conversation := self._to_import():
            self._transcripts.import_from_host(conversation, self._environ)
        if isinstance(self._credential, AccessToken):
            self._renewal = Renewal(self._plan, ClaudeLogin(self._folders), emit, start_refresh)
            await self._renewal.start()

    async def close(self) -> None:
        if self._renewal:
            await self._renewal.close()
        if self._cloud:
            await self._cloud.close()

    def health_checks(self) -> Iterator[HealthCheck]:
        yield self._binary_check()
        try:
            self._require_access()
            if self._cloud:
                self._cloud.check()
            yield HealthCheck("credential", Health.OK, str(self.credential_source))
        except ClaudeBoxError as error:
            yield HealthCheck("credential", Health.FAILED, error.lines[0], error.lines[1:])
        for problem in self._host.problems():
            yield HealthCheck("claude-settings", Health.WARNING, problem)
        if left_out := self._left_out():
            reason = f"left out of a box: {', '.join(left_out)}"
            yield HealthCheck("claude-config", Health.OK, reason)

    def _binary_check(self) -> HealthCheck:
        if self._binary is None:
            reason, *fix = missing_binary(())
            return HealthCheck("claude-code", Health.FAILED, reason, tuple(fix))
        version = ".".join(map(str, self._version() or ("unknown",)))
        found = f"version {version}, {tilde(self._binary.path)}"
        if notes := version_notes(self._version()):
            return HealthCheck("claude-code", Health.WARNING, found, (*notes, "Run: claude update"))
        return HealthCheck("claude-code", Health.OK, found)

    def _version(self) -> Version | None:
        return self._binary.version(self._folders.cache) if self._binary else None

    def _left_out(self) -> tuple[str, ...]:
        """List the parts of the user's Claude Code set-up that a box does not get."""
        if not self._plan.claude.user_config:
            return ("everything, since the profile has claude.user_config: false",)
        selection = self._selection
        return (*selection.to_mention, *selection.declined, *self._personal.left_out())

    @cached_property
    def _selection(self) -> "Selection":
        from claude_box.agents.claude.setup.selection import Selection  # Few commands need it.

        placed = tuple(each.target for each in self._personal.grant.placements)
        return Selection(self._plan, self._host, self._folders, self._shell, placed)

    @property
    def _transcripts(self) -> Transcripts:
        return Transcripts(self._folders, self._plan.identity)

    def _to_import(self) -> str | None:
        """Return the conversation to resume, if only the host's Claude Code has it."""
        wanted = self.resumption.conversation if self.resumption else None
        is_needed = wanted and self._transcripts.is_only_on_host(wanted, self._environ)
        return wanted if is_needed else None

    def _import_grant(self) -> Iterator[Grant]:
        if conversation := self._to_import():
            summary = f"a copy of the host's conversation {conversation}"
            note = f"every box of this folder gets {summary}, with any secret that it holds"
            yield Grant("imported-conversation", summary, notes=(note,))

    @cached_property
    def _access(self) -> Grant:
        if self._cloud:
            return self._cloud.grant
        if self._cloud_problem:
            reason = f"Claude Code cannot reach its model: {self._cloud_problem.lines[0]}"
            return Grant("model-api", notes=(reason,))
        if not self._credential or not self._endpoint:
            return Grant("model-api")
        if self._plan.auth is Auth.INSIDE:
            headers = self._environ.get(CUSTOM_HEADERS, "")
            return access.inside(
                self._plan, self._credential, self._endpoint, self._folders, headers
            )
        return access.brokered(self._credential, self._endpoint)

    def _pinned(self) -> dict[str, str]:
        """Return the variables that decide where a model request goes."""
        env = {**gateway_grant(self._plan.network, self._environ).env, **self._access.env}
        pinned = {k: v for k, v in env.items() if k == BASE_URL or k.upper().endswith("_PROXY")}
        return {**pinned, **(self._cloud.switches if self._cloud else {})}

    def _config(self) -> tuple[Grant, ...]:
        plan, key = self._plan, self._access.env.get(Variable.API_KEY)
        holds_login = plan.auth is Auth.INSIDE and isinstance(self._credential, AccessToken)
        state = read_account(self._folders) if holds_login else {}
        if not plan.claude.user_config:
            return (settings.fresh_config(plan, {}, state, key),)
        preferences, grants = self._personal.preferences(), [self._personal.grant]
        if plan.terminal:  # The file can be megabytes, and what it adds is only seen on a screen.
            state = {**self._personal.state(), **state}
        if any(plan.claude.from_host.values()):
            preferences = merged(preferences, self._selection.settings)
            state = {**state, "mcpServers": self._selection.servers}
            grants += self._selection.grants
        return settings.fresh_config(plan, preferences, state, key), *grants

    async def _header(self) -> tuple[str, str]:
        if isinstance(self._credential, Credential):
            return self._credential.header()
        if self._renewal is None:  # The box's command is not running yet.
            raise no_credential()
        return (await self._renewal.current()).credential.header()

    def _may_search(self) -> bool:
        return may_search(self._plan.policy, can_ask=self._plan.terminal)

    def _refused_hint(self) -> str:
        hint = "If the service does not take it from the broker, use --auth inside."
        if isinstance(self._credential, AccessToken):
            return f"If the login has ended, run `claude-box login`. {hint}"
        check = f"Check {self.credential_source} on the host."
        return f"{check} {hint}" if self.credential_source == Variable.OAUTH_TOKEN else check
