"""Gives a box the model of the host's cloud: the box gets the broker, and that gets the login."""

import asyncio
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from claude_box.agents.claude import model_variables
from claude_box.agents.claude.clouds import bedrock, foundry, vertex
from claude_box.agents.claude.clouds.route import Keys
from claude_box.agents.claude.config.host_config import HostConfig
from claude_box.agents.claude.model_variables import BEDROCK, FOUNDRY, MANTLE, VERTEX
from claude_box.errors import BoxError, UsageError
from claude_box.gateway.broker import Upstream
from claude_box.gateway.certificates import Trust
from claude_box.gateway.logins.cloud_login import CloudLogin, Login
from claude_box.gateway.providers.interface import Signer
from claude_box.host.links import is_clear_of
from claude_box.policy.layout import Grant
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Auth
from claude_box.text import tilde

_ROUTES = {
    BEDROCK: bedrock.route,
    MANTLE: bedrock.route,
    FOUNDRY: foundry.route,
    VERTEX: vertex.route,
}
# The libraries' process runs in another folder than the one that these may be relative to.
_NAMES_A_PATH = (
    r"(AWS|AZURE)_\w+_(FILE|DIR|PATH)|\w+_CA_BUNDLE|GOOGLE_APPLICATION_CREDENTIALS|CLOUDSDK_CONFIG"
)


class CloudAccess:
    def __init__(self, switch: str, plan: Plan, host: HostConfig, shell: Mapping[str, str]) -> None:
        """Raises ClaudeBoxError if the cloud cannot be used. It starts no process."""
        if plan.auth is Auth.INSIDE:
            raise UsageError(
                f"--auth inside cannot be used with {switch}: a cloud's login stays on the host",
                "Leave it out.",
            )
        self._plan, self._untrusted = plan, untrusted_folders(plan.mounts)
        # The libraries are configured by many variables, so the whole `env` block counts.
        given = model_variables.from_settings(host)
        environ = {**shell, **given}
        self._refuse_planted_settings(host, shell)
        filled = {name: value.strip() for name, value in environ.items() if value.strip()}
        self._route = route = _ROUTES[switch](filled, host)
        self.switches = route.switches
        self.source = f"{route.credential.name}, for {route.title}"
        self._signer: Signer
        if isinstance(route.credential, Keys):
            self._signer, self._files = route.credential, tuple[Path, ...]()
        else:
            self._signer, self._files = (
                self._login(route.credential, environ),
                route.credential.files,
            )

    @property
    def grant(self) -> Grant:
        route = self._route
        where = f"{route.title} at {route.url.authority.decode()}"
        is_given = self._plan.env.__contains__
        return Grant(
            "model-api",
            f"{where}; the gateway adds {route.credential.name}",
            env={**route.env, **route.switches},
            notes=tuple(
                f"the box gets {name}, since you pass it; the model does not need it there"
                for name in filter(is_given, route.secrets)
            ),
            kept_out=(
                *(str(path) for path in self._files if os.path.exists(path)),
                *(f"${name}" for name in route.secrets if not self._is_set_in_box(name)),
            ),
        )

    def upstream(self, web_search: bool, headers: tuple[tuple[str, str], ...]) -> Upstream:
        route = self._route
        hint = f"It may have no access to this model, or have expired. {route.credential.remedy}"
        return Upstream(route.url.text, self._signer, web_search, hint, headers, route.provider)

    def check(self) -> None:
        """Raise BoxError if the login does not work. It may take a request to the cloud."""

        async def once() -> None:
            try:
                await self._signer.check(self._route.url)
            finally:
                await self.close()

        asyncio.run(once())

    async def close(self) -> None:
        await self._signer.close()

    def _is_set_in_box(self, name: str) -> bool:
        return name in self._plan.env or any(each.name == name for each in self._plan.inject)

    def _login(self, login: Login, environ: Mapping[str, str]) -> CloudLogin:
        home = str(self._plan.home)
        words = (word for line in login.commands for word in re.findall(r"[^\s'\";&|<>()=]+", line))
        paths = (Path(re.sub(r"^(~|\$HOME|\${HOME})(?=/)", lambda _: home, each)) for each in words)
        programs = (path for path in paths if path.is_absolute() and not os.path.isdir(path))
        for path in (*login.files, *programs, *login.library.find()):
            if self._is_mounted(path):
                raise BoxError(
                    f"{login.name} depends on {tilde(path)}, which lies in a mount",
                    "A box could read the login there, or have the host run a program.",
                    "Move it out of the mounts, or mount less.",
                )
        authorities = Trust(self._plan.network, environ).bundle
        return CloudLogin(login, dict(self._safe_environment(environ)), authorities)

    def _is_mounted(self, path: Path) -> bool:
        real = os.path.realpath(path)
        holds_mount = any(folder.is_relative_to(real) for folder in self._untrusted)
        return holds_mount or not is_clear_of(path, self._untrusted)

    def _safe_environment(self, environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """Yield the libraries' variables, which lead to no program or module in a mount."""
        for name, value in environ.items():
            if name in ("PATH", "PYTHONPATH"):
                entries = value.split(os.pathsep)
                value = os.pathsep.join(e for e in entries if is_clear_of(e, self._untrusted))
            elif re.fullmatch(_NAMES_A_PATH, name) and os.path.exists(value):
                value = os.path.abspath(value)
            if value and "\0" not in name + value and "=" not in name:
                yield name, value

    def _refuse_planted_settings(self, host: HostConfig, shell: Mapping[str, str]) -> None:
        """Raise BoxError if boxes can write settings that say where a login goes, or what runs."""
        if is_clear_of(host.settings_file, self._untrusted):
            return
        given = model_variables.variables_in(host.settings)
        names = [name for name, value in given.items() if shell.get(name) != value]
        names += [key for key in model_variables.LOGIN_COMMANDS if host.settings.get(key)]
        if names:
            raise BoxError(
                f"{tilde(host.settings_file)} sets {', '.join(names)} for a cloud's login, but "
                f"lies in a mount ({tilde(os.path.realpath(host.settings_file))}), where a box "
                "could have changed it",
                "Check the variables and export the same in your shell, or mount less.",
            )
