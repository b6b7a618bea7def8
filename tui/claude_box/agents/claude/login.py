"""claude-box's own subscription login, as Claude Code leaves it in the login box's config folder.

The refresh token stays in that folder, which no working box has. Under `--auth inside` a box
reads a copy without it from a second folder.
"""

import contextlib
import fcntl
import time
from collections.abc import Iterator, Mapping
from dataclasses import field
from pathlib import Path

from claude_box.agents.claude.binary import PROGRAM, find_binary, missing_binary
from claude_box.agents.claude.config.documents import Document, encoded, read_document, section
from claude_box.agents.claude.config.settings import QUIET, config_folder
from claude_box.agents.claude.credentials import Credential, Variable, find_credential
from claude_box.agents.claude.model_variables import chosen_cloud
from claude_box.agents.interface import Login, LoginRecipe
from claude_box.errors import BoxError
from claude_box.folders import Folders, private_folder, write_atomically
from claude_box.frozen import Frozen
from claude_box.policy.layout import Bind, Grant
from claude_box.policy.plan import Plan

CREDENTIALS = ".credentials.json"
RENEW_AHEAD = 240.0
"""Seconds. Claude Code refreshes a token only in its last five minutes."""

_KEY = "claudeAiOauth"
_VARIABLES = {
    "subscriptionType": "CLAUDE_CODE_SUBSCRIPTION_TYPE",
    "rateLimitTier": "CLAUDE_CODE_RATE_LIMIT_TIER",
}
_PUBLIC = ("scopes", *_VARIABLES)
_NEVER = 4_102_444_800_000

_HOSTS = ("api.anthropic.com", "platform.claude.com")
# It prints a link and reads a line, so it needs no terminal of its own.
_LOG_IN = LoginRecipe((PROGRAM, "auth", "login"), _HOSTS)
# Claude Code has no command to refresh a token, but does so before a model request. The request
# itself goes to a closed port on the box's own loopback.
_REFRESH = LoginRecipe(
    (PROGRAM, "--no-session-persistence", "--print", "refresh"),
    _HOSTS,
    {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "CLAUDE_CODE_MAX_RETRIES": "0"},
)


class AccessToken(Frozen):
    """The short-lived token of a subscription's login."""

    access_token: str = field(repr=False)
    expires: float
    """Seconds since the epoch."""
    details: Document
    """The scopes and the kind of subscription, which decide what Claude Code offers."""

    @property
    def seconds_left(self) -> float:
        return self.expires - time.time()

    @property
    def is_due(self) -> bool:
        return self.seconds_left < RENEW_AHEAD

    @property
    def credential(self) -> Credential:
        return Credential(Variable.OAUTH_TOKEN, self.access_token)

    @property
    def variables(self) -> dict[str, str]:
        """The variables that tell Claude Code the kind of subscription, as a placeholder cannot."""
        known = {name: self.details.get(key) for key, name in _VARIABLES.items()}
        return {name: value for name, value in known.items() if isinstance(value, str)}

    def access_only(self) -> bytes:
        token = {"accessToken": self.access_token, "expiresAt": int(self.expires * 1000)}
        return encoded({_KEY: {**self.details, **token, "refreshToken": None}})


class ClaudeLogin(Login):
    def __init__(self, folders: Folders) -> None:
        self._folders = folders

    def recipe(self, *, refresh: bool) -> LoginRecipe:
        return _REFRESH if refresh else _LOG_IN

    def grants(self, plan: Plan) -> tuple[Grant, ...]:
        if (binary := find_binary(())) is None:
            raise BoxError(*missing_binary(()))
        kept, target = login_folder(self._folders), config_folder(plan)
        env = {**QUIET, "CLAUDE_CONFIG_DIR": target}
        placements = (Bind(kept, target, writable=True),)
        return binary.grant, Grant("login", "the login", placements, env, folders=(kept,))

    def read(self) -> AccessToken | None:
        return read_login(self._folders)

    @contextlib.contextmanager
    def locked(self, *, wait: bool = True) -> Iterator[None]:
        with (private_folder(self._folders.state) / "login.lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            yield

    def publish(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            (login_folder(self._folders) / CREDENTIALS).chmod(0o600)
        self.share_access_token()

    def share_access_token(self) -> None:
        """Update the copy that boxes read under `--auth inside`. Call it with the lock held."""
        copy = private_folder(access_folder(self._folders)) / CREDENTIALS
        if (token := self.read()) is None:
            copy.unlink(missing_ok=True)
        elif not copy.exists() or copy.read_bytes() != token.access_only():
            write_atomically(copy, token.access_only(), sync=False)

    def overridden_by(self, environ: Mapping[str, str]) -> str | None:
        credential = find_credential(environ)
        return chosen_cloud(environ) or (credential.variable if credential else None)


def login_folder(folders: Folders) -> Path:
    return folders.state / "login"


def access_folder(folders: Folders) -> Path:
    return folders.state / "login-access"


def read_login(folders: Folders) -> AccessToken | None:
    entry = section(read_document(login_folder(folders) / CREDENTIALS).get(_KEY))
    token, expires = entry.get("accessToken"), entry.get("expiresAt")
    if not token or not isinstance(token, str):
        return None
    milliseconds = expires if isinstance(expires, int | float) else _NEVER
    return AccessToken(
        token, milliseconds / 1000, {key: entry[key] for key in _PUBLIC if key in entry}
    )


def read_account(folders: Folders) -> Document:
    """Return the account's part of `.claude.json`. Remote Control needs the organisation."""
    account = read_document(login_folder(folders) / ".claude.json").get("oauthAccount")
    return {"oauthAccount": account} if account else {}
