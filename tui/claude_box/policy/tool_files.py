"""The table of project files that agents, editors and direnv load when they run on the host.

Supporting another tool takes only rows here. git's files depend on its config, so the guards
work those out themselves.
"""

from enum import Enum, auto
from typing import NamedTuple


class Guarding(Enum):
    PROTECT = auto()
    """The file is read-only, or, if git tracks it or it is new, a change raises an alert."""
    ALERT = auto()
    """The file stays writable, and a change raises an alert."""
    NONE = auto()
    """The tool does not load the file."""


class FileKind(NamedTuple):
    name: str
    advice: str
    """What an alert tells the user to check."""
    names_files: bool = False
    """The tool also loads the scripts and `@` imports that such a file names."""


class ToolFile(NamedTuple):
    kind: FileKind
    guarding: Guarding
    entries: str = ""
    """A regular expression for entries of the named folder. Empty means the named file itself."""
    beside: bool = False
    """The entries are next to the named folder, not in it."""


_BEFORE_CLAUDE = "before running Claude Code there outside a box"
_DIRENV = FileKind("direnv script", "read it before `direnv allow`")
PROJECT_SETTINGS = FileKind(
    "claude-box project settings", "read it before `claude-box trust`", True
)
_EDITOR = FileKind("editor tasks", "check its commands before opening the folder in an editor")
_MCP = FileKind("MCP server list", f"check its commands {_BEFORE_CLAUDE}", True)
_INSTRUCTIONS = FileKind(
    "agent instructions", "read it before running an agent there outside a box", True
)
_CLAUDE_SETTINGS = FileKind(
    "Claude Code settings", "check its hooks and env before running Claude Code outside a box", True
)
_CLAUDE_FILE = FileKind("Claude Code project file", f"read it {_BEFORE_CLAUDE}", True)
_CLAUDE_PLUGIN = FileKind("Claude Code plugin", f"read it {_BEFORE_CLAUDE}", True)
NAMED_FILE = FileKind(
    "script or import that an agent's files name",
    "read it before running that agent there outside a box",
)

NAMED_SETTINGS = FileKind("file that claude-box's project settings name", PROJECT_SETTINGS.advice)
NAMED_KINDS = (NAMED_FILE.name, NAMED_SETTINGS.name)

_GENERAL: dict[str, tuple[ToolFile, ...]] = {
    ".claude-box.yaml": (ToolFile(PROJECT_SETTINGS, Guarding.PROTECT),),
    ".envrc": (ToolFile(_DIRENV, Guarding.PROTECT),),
    ".vscode": (ToolFile(_EDITOR, Guarding.PROTECT, r"(tasks|launch|settings|mcp)\.json"),),
    ".zed": (ToolFile(_EDITOR, Guarding.PROTECT, r"(tasks|debug|settings)\.json"),),
    # Vendored packages hold these too, and a mount on one would stop its folder being rebuilt.
    "AGENTS.md": (ToolFile(_INSTRUCTIONS, Guarding.ALERT),),
}

_CLAUDE_CODE: dict[str, tuple[ToolFile, ...]] = {
    "CLAUDE.md": (ToolFile(_INSTRUCTIONS, Guarding.ALERT),),
    "CLAUDE.local.md": (ToolFile(_INSTRUCTIONS, Guarding.PROTECT),),
    ".mcp.json": (ToolFile(_MCP, Guarding.PROTECT),),
    ".claude": (
        ToolFile(_CLAUDE_SETTINGS, Guarding.PROTECT, r"settings.*\.json|hooks"),
        ToolFile(
            _CLAUDE_FILE,
            Guarding.PROTECT,
            r"commands|skills|agents|rules|output-styles|workflows|launch\.json|loop\.md",
        ),
        # A worktree is a project of its own, whose files these rows cover in turn.
        ToolFile(
            _CLAUDE_FILE,
            Guarding.NONE,
            r"worktrees|checkpoints|plans|logs|first-run|\.gitignore|\.DS_Store"
            r"|.*\.(lock|log)|.*\.tmp\.\d[\w.]*",
        ),
        # This covers what a later version adds. It stays writable, since Claude Code and a
        # project's hooks keep state here: scheduled tasks, subagents' memory, caches.
        ToolFile(_CLAUDE_FILE, Guarding.ALERT, r".*"),
    ),
    ".claude-plugin": (
        ToolFile(_CLAUDE_PLUGIN, Guarding.ALERT),
        ToolFile(
            _CLAUDE_PLUGIN,
            Guarding.ALERT,
            r"commands|skills|agents|hooks|output-styles|workflows|monitors|bin"
            r"|SKILL\.md|settings\.json|\.lsp\.json",
            beside=True,
        ),
    ),
}

_CODEX_FILE, _GEMINI_FILE, _OPENCODE_FILE = (
    FileKind(f"{name} project file", f"read it before running {name} there outside a box", True)
    for name in ("Codex", "Gemini CLI", "opencode")
)
_SHARED_SKILL = FileKind("agent skill or plugin", _INSTRUCTIONS.advice, True)
_INERT = r"worktrees|plans|\.gitignore|\.DS_Store|.*\.log"


def _folder(kind: FileKind, protected: str) -> tuple[ToolFile, ...]:
    """Make the rows of an agent's folder. The last covers what a later version adds."""
    return (
        ToolFile(kind, Guarding.PROTECT, protected),
        ToolFile(kind, Guarding.NONE, _INERT),
        ToolFile(kind, Guarding.ALERT, r".*"),
    )


_OTHER_AGENTS: dict[str, tuple[ToolFile, ...]] = {
    ".agents": _folder(_SHARED_SKILL, r"skills|plugins"),
    "AGENTS.override.md": (ToolFile(_INSTRUCTIONS, Guarding.PROTECT),),
    ".codex": _folder(_CODEX_FILE, r".*\.toml|hooks(\.json)?|rules|skills|agents|environments"),
    ".codex-plugin": (
        ToolFile(_CODEX_FILE, Guarding.ALERT),
        ToolFile(_CODEX_FILE, Guarding.ALERT, r"skills|hooks(\.json)?|\.app\.json", beside=True),
    ),
    "GEMINI.md": (ToolFile(_INSTRUCTIONS, Guarding.ALERT),),
    ".gemini": _folder(
        _GEMINI_FILE,
        r"settings\.json|\.env|system\.md|sandbox.*"
        r"|hooks|commands|skills|agents|policies|extensions",
    ),
    "gemini-extension.json": (
        ToolFile(_GEMINI_FILE, Guarding.ALERT),
        ToolFile(_GEMINI_FILE, Guarding.ALERT, r"hooks|commands|skills|agents", beside=True),
    ),
    "CONTEXT.md": (ToolFile(_INSTRUCTIONS, Guarding.ALERT),),
    "opencode.json": (ToolFile(_OPENCODE_FILE, Guarding.PROTECT),),
    "opencode.jsonc": (ToolFile(_OPENCODE_FILE, Guarding.PROTECT),),
    "tui.json": (ToolFile(_OPENCODE_FILE, Guarding.ALERT),),
    "tui.jsonc": (ToolFile(_OPENCODE_FILE, Guarding.ALERT),),
    ".opencode": _folder(
        _OPENCODE_FILE,
        r"(opencode|tui)\.jsonc?|(plugin|tool|command|agent|mode|skill)s?"
        r"|package(-lock)?\.json|node_modules",
    ),
}

TOOL_FILES = _GENERAL | _CLAUDE_CODE | _OTHER_AGENTS
"""The rows for each name, in any folder. The first row that matches an entry decides."""
KINDS = frozenset(
    {NAMED_FILE, NAMED_SETTINGS, *(row.kind for rows in TOOL_FILES.values() for row in rows)}
)
