"""The fresh configuration that Claude Code finds in a box.

Settings come in two layers, both read-only:

- the user's: preferences and the profile's `claude.settings`, which a project may override;
- the enforced one: hooks, the model API's address and whatever else would break a box if a
  project changed it.

The enforced layer is given twice, as the managed file and by `--settings`, because an
organisation's server-side settings replace the first. Claude Code runs equal hooks once.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

from claude_box.agents.claude.config.documents import Document, encoded, merged, section
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.policy.layout import TOOLS, Bind, File, Grant, Link, Scratch
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import HOOK_PORT, Plan
from claude_box.text import tilde

ENFORCED = "/etc/claude-code/managed-settings.json"

QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
    "DISABLE_AUTOUPDATER": "1",
}
"""With these, Claude Code contacts only the model API."""

# Each would send model requests somewhere other than the base URL.
OTHER_ROUTES = (
    "ANTHROPIC_UNIX_SOCKET",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_GATEWAY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_VERTEX",
)

_DEFAULTS: Document = {
    "skipDangerousModePermissionPrompt": True,
    "cleanupPeriodDays": 36500,  # By default it deletes conversations after 30 days.
}


def config_folder(plan: Plan) -> str:
    return f"{plan.home}/.claude"


def plugin_targets(plan: Plan) -> tuple[str, ...]:
    plugins = enumerate(plan.claude.plugins, 1)
    return tuple(f"{TOOLS}/plugins/{number}/{path.name}" for number, path in plugins)


def enforced_settings(hooks: Document, pinned: Mapping[str, str], memory: Document) -> Grant:
    """Make the layer that no project can override. `pinned` says where model requests go."""
    settings = {
        "hooks": hooks,
        "disableAllHooks": False,
        # A project's list could shut out our hook. Lists add up, and one with our URL alone would
        # shut out the project's hooks, so this allows any. The gateway still rules on each host.
        "allowedHttpHookUrls": [f"http://127.0.0.1:{HOOK_PORT}/", "*"],
        # Claude Code's own sandbox needs a user namespace, which a box cannot make.
        "sandbox": {"enabled": False, "failIfUnavailable": False},
        "env": {**dict.fromkeys(OTHER_ROUTES, ""), **pinned},
        # Its check of a domain goes straight to Anthropic's host, to which a box has no tunnel.
        "skipWebFetchPreflight": True,
        **memory,
    }
    return Grant("claude-rules", placements=(File(ENFORCED, encoded(settings)),))


def fresh_config(plan: Plan, preferences: Document, state: Document, key: str | None) -> Grant:
    """Make a config folder in which every first-run dialog is already answered.

    `state` is added to `.claude.json`, and `key` is the API key that the box is given.
    """
    folder = config_folder(plan)
    answered = {
        **state,
        "hasCompletedOnboarding": True,
        "projects": {mount.place: {"hasTrustDialogAccepted": True} for mount in plan.mounts},
        "customApiKeyResponses": {"approved": [key[-20:]] if key else [], "rejected": []},
        "mcpServers": {**section(state.get("mcpServers")), **plan.claude.mcp_servers},
    }
    settings = merged(merged(_DEFAULTS, preferences), plan.claude.settings)
    placements = (
        Scratch(folder),
        File(f"{folder}/settings.json", encoded(settings)),
        File(f"{plan.home}/.claude.json", encoded(answered), writable=True),
    )
    return Grant("claude-config", placements=placements)


def plugin_grants(plan: Plan, folders: Folders) -> Iterator[Grant]:
    private = (plan.home, *folders.all, *untrusted_folders(plan.mounts))
    for path, target in zip(plan.claude.plugins, plugin_targets(plan), strict=True):
        source = path.resolve()
        if mounted := path_in_box(plan, source):
            yield Grant("claude-plugin", placements=(Link(target, mounted),))
        elif inner := [each for each in private if each.resolve().is_relative_to(source)]:
            raise UsageError(
                f"the plugin {tilde(path)} holds {tilde(inner[0])}",
                "Name the plugin's own folder under claude.plugins.",
            )
        else:
            summary = f"the plugin {tilde(source)}, read-only"
            yield Grant("claude-plugin", summary, (Bind(source, target),))


def path_in_box(plan: Plan, source: Path) -> str | None:
    """Return the path in the box at which a mount shows this host path, if one does.

    Such a path must not be bound a second time, which would get round the mount's guards.
    """
    for mount in plan.mounts:
        if source.is_relative_to(mount.source):
            return str(mount.target / source.relative_to(mount.source))
    return None
