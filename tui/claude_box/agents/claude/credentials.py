"""Which credential a session uses, and the placeholder that a box holds in its place."""

from collections.abc import Mapping
from dataclasses import field
from enum import StrEnum

from claude_box.agents.errors import NoCredential
from claude_box.errors import BoxError
from claude_box.frozen import Frozen

_MARK = "claude-box-placeholder-the-gateway-adds-the-real-one"


class Variable(StrEnum):
    """The variables that hold a credential, in Claude Code's order. A login comes after all."""

    AUTH_TOKEN = "ANTHROPIC_AUTH_TOKEN"
    API_KEY = "ANTHROPIC_API_KEY"
    OAUTH_TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"

    @property
    def placeholder(self) -> str:
        """A dummy with the real prefix, from which Claude Code picks headers and a model."""
        prefixes = {Variable.API_KEY: "sk-ant-api03-", Variable.OAUTH_TOKEN: "sk-ant-oat01-"}
        return prefixes.get(self, "") + _MARK


class Credential(Frozen):
    """A secret for the model API, and the variable that names its kind."""

    variable: Variable
    value: str = field(repr=False)

    def header(self) -> tuple[str, str]:
        """Return the header's name and value. Raises BoxError if no header can hold the value."""
        check_header_value(self.variable, self.value)
        if self.variable is Variable.API_KEY:
            return "x-api-key", self.value
        return "authorization", f"Bearer {self.value}"


def check_header_value(variable: str, value: str) -> None:
    if not (value.isascii() and value.isprintable()):
        raise BoxError(
            f"{variable} holds a line break or a character that is not ASCII",
            "Set it again, to the credential alone.",
        )


def no_credential() -> NoCredential:
    return NoCredential(
        "Claude Code has no credential",
        "With a subscription: run `claude-box login`. Or run `claude setup-token`, "
        f"and set {Variable.OAUTH_TOKEN} to what it prints.",
        f"With an API key: set {Variable.API_KEY}.",
        "The host's own Claude Code login is not used, so that neither logs the other out.",
    )


def find_credential(environ: Mapping[str, str]) -> Credential | None:
    for variable in Variable:
        if value := environ.get(variable, "").strip():
            return Credential(variable, value)
    return None
