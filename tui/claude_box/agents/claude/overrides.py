"""The settings of Claude Code's that do not apply in a box, and the line at launch that says so."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from claude_box.agents.claude import model_variables
from claude_box.agents.claude.config.documents import Document, parse_document, section
from claude_box.agents.claude.config.host_config import HostConfig
from claude_box.agents.claude.config.settings import ENFORCED, OTHER_ROUTES
from claude_box.agents.claude.endpoint import BASE_URL
from claude_box.agents.claude.invocation import asks_permission, option_values
from claude_box.agents.claude.memory import SETTING, has_memory
from claude_box.agents.claude.model_variables import CLOUDS, LOGIN_COMMANDS
from claude_box.host.untrusted import read_start
from claude_box.policy.plan import Plan
from claude_box.text import tilde

_MODE = "permissions.defaultMode"
_MAX_BYTES = 1 << 20
_OFF = (None, False, "", "0", "false")


class Override(NamedTuple):
    key: str
    instead: str = ""
    agrees: tuple[object, ...] = _OFF
    """The values that a box obeys anyway."""


_ON_THE_HOST = "export it, or set it in your own settings"
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_EVERYWHERE = (
    Override("sandbox.enabled", "the box takes its place"),
    Override("disableAllHooks"),
    Override("allowedHttpHookUrls", "host rules apply", (None,)),
    Override("skipWebFetchPreflight", agrees=(None, True)),
    Override(SETTING, "claude-box setup turns it on"),
    Override("autoMemoryDirectory"),
    Override(_MODE, "pass -- --permission-mode MODE", (None, "bypassPermissions")),
    Override("permissions.additionalDirectories", "mount them", (None, [])),
    Override(f"env.{BASE_URL}", _ON_THE_HOST),
    *(Override(f"env.{name}", "export it on the host") for name in _PROXIES),
    *(Override(f"env.{name.lower()}", "export it on the host") for name in _PROXIES),
    *(Override(f"env.{name}", _ON_THE_HOST) for name in CLOUDS),
    *(
        Override(f"env.{name}", "the broker does not serve it")
        for name in OTHER_ROUTES
        if name not in CLOUDS
    ),
)
_WITH_A_CLOUD = (
    *(Override(key, "set it in your own settings") for key in LOGIN_COMMANDS),
    *(
        Override(f"env.{name}", "the model follows only your shell and your own settings")
        for name in ("AWS_PROFILE", "AWS_REGION", "GOOGLE_APPLICATION_CREDENTIALS")
    ),
)
_OF_THE_HOST = (
    Override("apiKeyHelper", "export the key"),
    Override("cleanupPeriodDays", "a box's conversations are never pruned"),
    *map(Override, ("forceLoginMethod", "forceLoginOrgUUID", "otelHeadersHelper")),
    *(Override(f"env.{name}") for name in ("HOME", "PATH", "CLAUDE_CONFIG_DIR", "NODE_OPTIONS")),
    *(
        Override(f"env.{name}", "use --ca-file")
        for name in ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE")
    ),
)
"""A project's own would apply in the box. The user's are about the host, so they stay there."""


def is_never_brought(key: str) -> bool:
    """Whether `setup` leaves this setting of the user's alone. A dot follows its section."""
    if key.startswith("env.") and model_variables.is_followed(key.removeprefix("env.")):
        return True
    keys = (each.key for each in (*_EVERYWHERE, *_OF_THE_HOST))
    return key in ("sandbox", "skipDangerousModePermissionPrompt", *LOGIN_COMMANDS, *keys)


def overridden(plan: Plan, host: HostConfig, environ: Mapping[str, str]) -> Iterator[str]:
    """Name each setting that this box does not obey, and where it is. No value is shown."""
    obeyed = {SETTING} if has_memory(plan) else set()
    obeyed |= {_MODE} if asks_permission(plan) else set()
    routes = {name: environ.get(name) for name in OTHER_ROUTES if name not in CLOUDS}
    yield from _found("your shell", {"env": routes}, _EVERYWHERE, obeyed)
    if plan.claude.user_config:
        honoured = {*obeyed, "disableAllHooks", *(f"env.{name}" for name in (BASE_URL, *CLOUDS))}
        honoured |= {SETTING} if SETTING in plan.claude.settings else set()  # The user's answer.
        overrides = (*_EVERYWHERE, *_OF_THE_HOST)
        yield from _found(tilde(host.settings_file), host.settings, overrides, honoured)
    if host.managed:
        yield f"the host's {ENFORCED}, apart from the model's address and names"
    on_host = model_variables.with_settings(environ, host)
    for where, settings in _of_the_box(plan):
        overrides, agreed = _EVERYWHERE, set()
        if model_variables.chosen_cloud(on_host):
            given = model_variables.variables_in(settings)
            of_cloud = (name for name in given if re.fullmatch(model_variables.OF_A_CLOUD, name))
            own = (Override(f"env.{name}", _ON_THE_HOST) for name in of_cloud if name not in CLOUDS)
            overrides = (*_EVERYWHERE, *_WITH_A_CLOUD, *own)
            hosts = {**environ, **model_variables.from_settings(host)}
            agreed = {f"env.{name}" for name, value in given.items() if hosts.get(name) == value}
        yield from _found(where, settings, overrides, obeyed | agreed)


def _of_the_box(plan: Plan) -> Iterator[tuple[str, Document]]:
    """Yield the settings that only the box's Claude Code reads, and where each is."""
    for name in (".claude/settings.json", ".claude/settings.local.json"):
        text = read_start(str(Path(plan.workspace.source, name)), _MAX_BYTES) or b""
        yield name, parse_document(text)
    yield "the profile", plan.claude.settings
    yield "--env", {"env": plan.env}
    for given in option_values(plan, "--settings"):
        yield "--settings", parse_document(given.encode(errors="replace"))


def _found(
    where: str, settings: Document, overrides: tuple[Override, ...], obeyed: set[str]
) -> Iterator[str]:
    found: dict[str, list[str]] = {}
    for each in overrides:
        first, _, rest = each.key.partition(".")
        value = section(settings.get(first)).get(rest) if rest else settings.get(first)
        if value not in each.agrees and each.key not in obeyed:
            found.setdefault(each.instead, []).append(each.key.removeprefix("env."))
    for instead, keys in found.items():
        yield f"{', '.join(keys)} in {where}" + (f" ({instead})" if instead else "")
