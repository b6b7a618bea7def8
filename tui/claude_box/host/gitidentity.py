"""The box's git configuration: the user's name, email and ignore list, and nothing that runs."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from claude_box.host.links import is_clear_of, read_if_clear
from claude_box.host.repoconfig import MOST_BYTES, as_path, parse
from claude_box.host.repository import git_folder_of, settings_of
from claude_box.host.untrusted import read_start
from claude_box.policy.layout import File, Grant
from claude_box.policy.plan import Plan
from claude_box.text import plain

_IDENTITY = [
    f"{who}.{what}" for who in ("user", "author", "committer") for what in ("name", "email")
]
_HABITS = [
    *("init.defaultbranch", "core.autocrlf", "core.eol", "merge.conflictstyle"),
    *("pull.rebase", "pull.ff", "push.default", "rebase.autostash", "fetch.prune"),
]
_VARIABLES = [f"GIT_{key.upper().replace('.', '_')}" for key in _IDENTITY[2:]] + ["EMAIL"]
_MOST_INCLUDES = 10  # As in git.

_DEFAULTS = {
    # A repository's config is read-only, so a branch cannot be given an upstream.
    "push.default": "current",
    # Files of other users all have one owner in a box, and it is the box that confines git.
    "safe.directory": "*",
}
_TOKEN_HELPER = (
    '!f() { echo username=x-access-token; echo "password=${GH_TOKEN:-$GITHUB_TOKEN}"; }; f'
)


def grant(plan: Plan, environ: Mapping[str, str]) -> Grant:
    home, mounts = str(plan.home), tuple(mount.host for mount in plan.mounts)
    config_home = environ.get("XDG_CONFIG_HOME") or f"{home}/.config"
    files = [environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig")]
    if "GIT_CONFIG_GLOBAL" in environ:
        files.append(environ["GIT_CONFIG_GLOBAL"])
    else:
        files += [f"{config_home}/git/config", f"{home}/.gitconfig"]
    users = {key: value for file in files for key, value in _settings(file, plan, mounts)}

    kept = _DEFAULTS | {key: users[key] for key in (*_IDENTITY, *_HABITS) if key in users}
    if plan.env.keys() & {"GH_TOKEN", "GITHUB_TOKEN"}:
        kept["credential.https://github.com.helper"] = _TOKEN_HELPER
    env = {name: environ[name] for name in _VARIABLES if name in environ}
    placements = [File(f"{home}/.gitconfig", _spelled(kept), writable=True)]
    name = env.get("GIT_AUTHOR_NAME") or kept.get("author.name") or kept.get("user.name")
    email = env.get("GIT_AUTHOR_EMAIL") or kept.get("author.email") or kept.get("user.email")
    given = [f"commits as {plain(name or '')} <{plain(email or '')}>"] if name or email else []

    # Without it, `git add -A` in the box would stage what the host's git leaves alone.
    ignore = as_path(users.get("core.excludesfile", f"{config_home}/git/ignore"), home, home)
    if patterns := read_if_clear(ignore, mounts, MOST_BYTES):
        placements.append(File(f"{home}/.config/git/ignore", patterns, writable=True))
        given.append("your ignore list")
    return Grant("git", ", ".join(given), tuple(placements), env)


def _settings(
    file: str, plan: Plan, mounts: tuple[Path, ...], depth: int = 0
) -> Iterator[tuple[str, str]]:
    """In the order in which git reads them, with the includes that apply to the workspace."""
    is_trusted = is_clear_of(file, mounts)
    for key, value in parse(read_start(os.path.realpath(file), MOST_BYTES) or b""):
        if not is_trusted:
            # A box may have written it, and so it may not name a file to be read.
            if key in _IDENTITY:
                yield key, value
        elif key == "include.path" or _holds(key, file, plan):
            if depth < _MOST_INCLUDES:
                included = as_path(value, os.path.dirname(file), str(plan.home))
                yield from _settings(included, plan, mounts, depth + 1)
        else:
            yield key, value


def _holds(key: str, file: str, plan: Plan) -> bool:
    """Whether the key is an `includeIf` on the git folder or on a remote, and its test passes."""
    test = re.fullmatch(r"includeif\.(gitdir|gitdir/i|hasconfig:remote\.\*\.url):(.+)\.path", key)
    if test is None:
        return False
    kind, pattern = test.groups()
    workspace = plan.workspace
    above = (git_folder_of(str(each)) for each in (workspace.host, *workspace.host.parents))
    git_folder = next(filter(None, above), f"{workspace.host}/.git")
    if kind.startswith("hasconfig"):
        settings = settings_of(git_folder).items()
        subjects = [value for name, value in settings if re.fullmatch(r"remote\..+\.url", name)]
    else:
        subjects = [git_folder, f"{workspace.spelled or workspace.host}/.git"]
        if pattern.startswith(("~/", "./")):
            start = plan.home if pattern[0] == "~" else os.path.dirname(file)
            pattern = os.path.realpath(start) + pattern[1:]
        pattern = (
            ("" if pattern.startswith("/") else "**/") + pattern + "**" * pattern.endswith("/")
        )
    wildcards = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    pieces = re.split(r"(\*\*/?|\*|\?)", pattern)
    expression = "".join(wildcards.get(piece) or re.escape(piece) for piece in pieces)
    flags = re.I if kind == "gitdir/i" else re.NOFLAG
    return any(re.fullmatch(expression, subject, flags) for subject in subjects)


def _spelled(settings: Mapping[str, str]) -> bytes:
    lines = []
    for key, value in settings.items():
        section, _, name = key.rpartition(".")
        section, _, subsection = section.partition(".")
        escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        header = f'{section} "{subsection}"' if subsection else section
        lines.append(f'[{header}]\n\t{name} = "{escaped}"\n')
    return os.fsencode("".join(lines))
