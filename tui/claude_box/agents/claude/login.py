"""claude-box's own subscription login, as Claude Code leaves it in the login box's config folder.

The refresh token stays in that folder, which no working box has. Under `--auth inside` a box
reads a copy without it from a second folder.
"""

import time
from dataclasses import dataclass, field
from pathlib import Path

from claude_box.agents.claude.credentials import Credential, Variable
from claude_box.agents.claude.documents import Document, encoded, read_document, section
from claude_box.folders import Folders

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


@dataclass(frozen=True)
class Login:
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
        """What Claude Code cannot tell from a placeholder."""
        known = {name: self.details.get(key) for key, name in _VARIABLES.items()}
        return {name: value for name, value in known.items() if isinstance(value, str)}

    def access_only(self) -> bytes:
        token = {"accessToken": self.access_token, "expiresAt": int(self.expires * 1000)}
        return encoded({_KEY: {**self.details, **token, "refreshToken": None}})


def login_folder(folders: Folders) -> Path:
    return folders.state / "login"


def access_folder(folders: Folders) -> Path:
    return folders.state / "login-access"


def read_login(folders: Folders) -> Login | None:
    entry = section(read_document(login_folder(folders) / CREDENTIALS).get(_KEY))
    token, expires = entry.get("accessToken"), entry.get("expiresAt")
    if not token or not isinstance(token, str):
        return None
    milliseconds = expires if isinstance(expires, int | float) else _NEVER
    return Login(token, milliseconds / 1000, {key: entry[key] for key in _PUBLIC if key in entry})


def read_account(folders: Folders) -> Document:
    """Who is logged in, as `.claude.json` has it. Remote Control needs the organisation."""
    account = read_document(login_folder(folders) / ".claude.json").get("oauthAccount")
    return {"oauthAccount": account} if account else {}
