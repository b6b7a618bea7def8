"""Gives a box, read-only, the tools on the user's PATH that live in the home or in /opt."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from claude_box.folders import Folders
from claude_box.host.installations import matching
from claude_box.host.toolfinder import MAX_PARTS, ToolFinder
from claude_box.policy.layout import Bind, File, Grant, Placement, is_within
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import Plan
from claude_box.text import plain, tilde

_HOMES = """PYENV_ROOT RBENV_ROOT NODENV_ROOT ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR VOLTA_HOME
    RUSTUP_HOME JAVA_HOME GOROOT CONDA_PREFIX VIRTUAL_ENV"""
"""Each is passed on if the folder that it names is in the box."""
_VERSIONS = "PYENV_VERSION RBENV_VERSION NODENV_VERSION RUSTUP_TOOLCHAIN"


def found(plan: Plan, folders: Folders, environ: Mapping[str, str]) -> Grant:
    own = (Path(os.path.realpath(folder)) for folder in folders.all)
    named = tuple(str(toolchain.resolve()) for toolchain in plan.toolchains)
    finder = ToolFinder(plan.home, (*untrusted_folders(plan.mounts), *own), named)
    entries = {entry: finder.add_entry(entry) for entry in dict.fromkeys(os.get_exec_path(environ))}
    mounted = [entry for entry in entries if _is_mounted(entry, plan)]
    entries |= {entry: entry for entry in mounted}
    path = tuple(dict.fromkeys(filter(None, entries.values())))
    env, files = _companions(finder, path, str(plan.home), environ)
    env |= _variables(finder, mounted, environ)
    while path and os.path.dirname(path[-1]) in ("/", "/usr", "/usr/local"):
        path = path[:-1]  # The engine adds these after ours.

    roots = [r for r in finder.roots if not any(r != o and is_within(r, o) for o in finder.roots)]
    summary = []
    if roots:
        summary.append(f"programs and libraries, read-only, from {', '.join(map(tilde, roots))}")
    if mounted:
        summary.append(f"{', '.join(map(tilde, mounted))} on PATH, as on the host")
    if projects := finder.projects:
        summary.append(f"no tools from the projects {', '.join(map(tilde, projects))}")
    notes = []
    if finder.is_full:
        notes.append(
            f"PATH leads to more than {MAX_PARTS} separate files and folders, so some tools are "
            "missing; name a whole folder with --toolchain"
        )
    return Grant(
        "toolchains",
        "; ".join(summary),
        (*finder.placements, *files),
        env,
        path,
        briefing="The user's toolchains are read-only: install into the project." if roots else "",
        notes=tuple(notes),
    )


def named(plan: Plan) -> Grant:
    """The folders that the profile adds, each whole."""
    folders = [toolchain.resolve() for toolchain in plan.toolchains]
    return Grant(
        "named-toolchains",
        f"all of {', '.join(map(tilde, folders))}, read-only",
        tuple(Bind(folder, str(folder)) for folder in folders),
        path=tuple(str(each / "bin" if (each / "bin").is_dir() else each) for each in folders),
    )


def virtualenvs(plan: Plan) -> Grant:
    """A script that starts with `#!/workspace/...` would not run on the host."""
    if plan.workspace.at_host_path:
        return Grant("virtualenvs")
    workspace = plain(plan.workspace.source)
    briefing = (
        f"{workspace} is the workspace too, here and on the host. Make and activate a virtualenv "
        "by that path (or make it with `uv venv`), so that its scripts also run on the host."
    )
    if plan.copies:
        briefing = f"{workspace} leads to the workspace too, so the user's virtualenvs work here."
    return Grant(
        "virtualenvs",
        env={"UV_VENV_RELOCATABLE": "1"},
        briefing=briefing if plan.workspace.writable else "",
    )


def _is_mounted(entry: str, plan: Plan) -> bool:
    """Tell whether a path is in a mount, as a virtualenv may be. A link in the box leads there."""
    spellings = (path for mount in plan.mounts for path in (mount.source, mount.spelled) if path)
    return any(is_within(os.path.normpath(entry), str(path)) for path in spellings)


def _variables(
    finder: ToolFinder, mounted: list[str], environ: Mapping[str, str]
) -> dict[str, str]:
    env = {name: environ[name] for name in _VERSIONS.split() if name in environ}
    for name in filter(environ.get, _HOMES.split()):
        given, folder = environ[name], os.path.realpath(environ[name])
        if given in finder.roots or f"{given}/bin" in mounted:
            env[name] = given
        elif finder.has(folder) or folder in map(os.path.realpath, finder.roots):
            env[name] = folder
    return env


def _companions(
    finder: ToolFinder, path: tuple[str, ...], home: str, environ: Mapping[str, str]
) -> tuple[dict[str, str], list[Placement]]:
    """Take what some tools keep far from their programs."""

    def on_path(program: str) -> bool:
        return any(os.path.exists(f"{folder}/{program}") for folder in path)

    def take(root: str, patterns: str) -> None:
        for part in matching(root, patterns):
            finder.add_part(part, root)

    env: dict[str, str] = {}
    files: list[Placement] = []
    if f"{home}/.local/bin" in path:  # What `pip install --user` and `npm install -g` put there.
        take(f"{home}/.local/lib", "python3* node_modules")
    if on_path("rustup"):
        take(environ.get("RUSTUP_HOME") or f"{home}/.rustup", "toolchains settings.toml")
    if on_path("uv"):
        # A workspace's virtualenv may be built on any of them, and has no say in what is mounted.
        data = environ.get("XDG_DATA_HOME") or f"{home}/.local/share"
        pythons = environ.get("UV_PYTHON_INSTALL_DIR") or f"{data}/uv/python"
        take(pythons, "*python* pypy* graalpy*")
        if pythons in finder.roots:
            env["UV_PYTHON_INSTALL_DIR"] = pythons
    if on_path("asdf") or on_path("mise"):
        if versions := finder.read(f"{home}/.tool-versions"):
            files.append(File(f"{home}/.tool-versions", versions, writable=True))
        config = environ.get("XDG_CONFIG_HOME") or f"{home}/.config"
        if tools := _mise_tools(finder.read(f"{config}/mise/config.toml")):
            files.append(File(f"{home}/.config/mise/config.toml", tools, writable=True))
    return env, files


def _mise_tools(config: bytes) -> bytes:
    """The versions alone: the same file has an `[env]` table, where people keep tokens."""
    import tomllib

    try:
        tools = dict(tomllib.loads(config.decode()).get("tools", {}))
    except (ValueError, TypeError):
        return b""
    lines = []
    for name, given in tools.items():
        each = given if isinstance(given, list) else [given]
        versions = [str(one.get("version") if isinstance(one, dict) else one) for one in each]
        lines.append(f"{json.dumps(name)} = {json.dumps(versions)}\n")
    return "".join(["[tools]\n", *lines]).encode() if lines else b""
