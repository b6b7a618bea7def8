"""Claude Code's part in a session: what it is given, how it starts, and with which credential."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from claude_box.agents.claude import access, settings
from claude_box.agents.claude.binary import Version, find_binary, missing_binary
from claude_box.agents.claude.conversations import conversations_grant
from claude_box.agents.claude.credentials import Credential, NoCredential, Variable, find_credential
from claude_box.agents.claude.documents import Document
from claude_box.agents.claude.endpoint import (
    BASE_URL,
    CUSTOM_HEADERS,
    custom_headers,
    find_endpoint,
)
from claude_box.agents.claude.invocation import has_option, invocation
from claude_box.agents.claude.login import Login, login_folder, read_account, read_login
from claude_box.agents.claude.personal import Personal
from claude_box.agents.claude.remote import traffic_grant
from claude_box.errors import BoxError, UsageError
from claude_box.folders import Folders
from claude_box.gateway.broker import Upstream
from claude_box.gateway.grant import grant as gateway_grant
from claude_box.policy.events import Emit
from claude_box.policy.hosts import HostRule
from claude_box.policy.layout import Bind, Grant
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Auth
from claude_box.policy.tools import tool_verdict
from claude_box.policy.verdict import Verdict

if TYPE_CHECKING:
    from claude_box.agents.claude.renewal import Renewal


class Agent:
    """Prepares Claude Code for a box. Until `start`, it only reads the host."""

    def __init__(self, plan: Plan, folders: Folders, environ: Mapping[str, str]) -> None:
        self._plan = plan
        self._folders = folders
        self._environ = environ
        self._mounted = tuple(mount.source for mount in plan.mounts)
        self._is_login_box = not plan.mounts
        self._binary = find_binary(self._mounted)
        self._endpoint = find_endpoint(environ)
        self._credential: Credential | Login | None = None
        if not self._is_login_box:
            self._credential = find_credential(environ) or read_login(folders)

    def require(self) -> None:
        """Raise if the plan runs Claude Code, and that could not work."""
        if self._plan.command is not None and not self._is_login_box:
            return
        if self._binary is None:
            raise BoxError(*missing_binary(self._mounted))
        if not self._is_login_box:
            self.require_access()

    def require_access(self) -> None:
        """Raise if the credential, or the way to the model API, is missing or unusable."""
        if self._credential is None:
            raise NoCredential()
        if isinstance(self._credential, Credential):
            self._credential.header()
        if self._endpoint is None:
            raise BoxError(
                f"{BASE_URL} is not an address that claude-box can use",
                "Write it as https://HOST[:PORT][/PATH], with no user name and no query.",
            )
        if custom_headers(self._environ) is None:
            raise BoxError(f"{CUSTOM_HEADERS} has a line that is not `Name: value` in ASCII")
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

    def grants(self, hooks: Document) -> tuple[Grant, ...]:
        """Return what a box needs to run Claude Code. `hooks` is the setting of that name."""
        if self._binary is None:
            return (self._access,)
        if self._is_login_box:
            kept, target = login_folder(self._folders), settings.config_folder(self._plan)
            env = {**settings.QUIET, "CLAUDE_CONFIG_DIR": target}
            placements = (Bind(kept, target, writable=True),)
            return self._binary.grant, Grant("login", "the login", placements, env, folders=(kept,))
        variable = self._credential.variable if isinstance(self._credential, Credential) else None
        return (
            self._binary.grant,
            self._access,
            traffic_grant(self._plan, self._endpoint, variable),
            settings.enforced_settings(hooks, self._pinned()),
            *self._config(),
            *settings.plugin_grants(self._plan, self._folders),
            conversations_grant(self._plan, self._folders),
        )

    def command(self, briefing: str) -> tuple[str, ...]:
        """Return the plan's own command, or else Claude Code's command line."""
        return self._plan.command or invocation(self._plan, briefing, self.version())

    @property
    def upstream(self) -> Upstream | None:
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
        if self._is_login_box:
            return self._plan.network.allow
        if self._plan.auth is not Auth.INSIDE or not self._credential or not self._endpoint:
            return ()
        return () if self._endpoint.is_loopback else (self._endpoint.rule,)

    @property
    def credential_source(self) -> str | None:
        return access.source_of(self._credential) if self._credential else None

    @property
    def binary(self) -> Path | None:
        return self._binary.path if self._binary else None

    def version(self) -> Version | None:
        return self._binary.version(self._folders.cache) if self._binary else None

    def left_out(self) -> tuple[str, ...]:
        """List the parts of the user's Claude Code set-up that a box does not get."""
        if not self._plan.claude.user_config:
            return ("everything, since the profile has claude.user_config: false",)
        return Personal(self._plan, self._folders, self._environ).left_out()

    async def start(self, emit: Emit) -> None:
        """Begin to keep a login valid, before the box is released. It may wait for a new token."""
        if isinstance(self._credential, Login):
            await self._renewal.start(emit)

    async def close(self) -> None:
        if isinstance(self._credential, Login):
            await self._renewal.close()

    @cached_property
    def _renewal(self) -> "Renewal":
        from claude_box.agents.claude.renewal import Renewal

        return Renewal(self._plan, self._folders, self._environ)

    @cached_property
    def _access(self) -> Grant:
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
        return {k: v for k, v in env.items() if k == BASE_URL or k.upper().endswith("_PROXY")}

    def _config(self) -> tuple[Grant, ...]:
        plan, key = self._plan, self._access.env.get(Variable.API_KEY)
        holds_login = plan.auth is Auth.INSIDE and isinstance(self._credential, Login)
        state = read_account(self._folders) if holds_login else {}
        if not plan.claude.user_config:
            return (settings.fresh_config(plan, {}, state, key),)
        personal = Personal(plan, self._folders, self._environ)
        if plan.terminal:  # The file can be megabytes, and what it adds is only seen on a screen.
            state = {**personal.state(), **state}
        return settings.fresh_config(plan, personal.preferences(), state, key), personal.grant()

    async def _header(self) -> tuple[str, str]:
        if isinstance(self._credential, Credential):
            return self._credential.header()
        return (await self._renewal.current()).credential.header()

    def _may_search(self) -> bool:
        decision = tool_verdict(self._plan.policy, "WebSearch")
        verdict = decision.verdict if decision else Verdict.ALLOW
        return verdict is Verdict.ALLOW or (verdict is Verdict.ASK and self._plan.terminal)

    def _refused_hint(self) -> str:
        hint = "If the service does not take it from the broker, use --auth inside."
        if isinstance(self._credential, Login):
            return f"If the login has ended, run `claude-box login`. {hint}"
        check = f"Check {self.credential_source} on the host."
        return f"{check} {hint}" if self.credential_source == Variable.OAUTH_TOKEN else check
