"""Chooses the settings of the host's git that a box gets, and writes them in git's syntax."""

import os
import re
from collections.abc import Mapping

from claude_box.host.git.gitsettings import GitSettings
from claude_box.policy.layout import TOOLS

FOLDER = f"{TOOLS}/git"
REPOSITORIES = f"{FOLDER}/repositories"
"""Holds the settings for single repositories that differ from the user's."""
STAND_INS = f"{FOLDER}/config"
"""Holds the settings that make git overlook stand-ins."""
# This is how `git -c` reaches git's children, so these two outrank a repository's own config.
# It leaves GIT_CONFIG_COUNT to the user, and git passes over a file that is missing.
ENV = {"GIT_CONFIG_PARAMETERS": f"'include.path={REPOSITORIES}' 'include.path={STAND_INS}'"}

DEFAULTS = {
    # Files of other users all have one owner in a box, and it is the box that confines git.
    "safe.directory": "*",
}
TOKEN_HELPER = {
    "credential.https://github.com.helper": (
        '!f() { echo username=x-access-token; echo "password=${GH_TOKEN:-$GITHUB_TOKEN}"; }; f'
    )
}
VARIABLES = (
    *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
    *("EMAIL", "GIT_LFS_SKIP_SMUDGE"),
)

# Each decides what is committed, checked out or pushed. None runs a program or holds a secret.
_KEPT = {
    "user": "name email",
    "author": "name email",
    "committer": "name email",
    "core": "autocrlf eol safecrlf checkroundtripencoding filemode symlinks ignorecase "
    "precomposeunicode whitespace commentchar commentstring sharedrepository",
    "i18n": "commitencoding logoutputencoding",
    "init": "defaultbranch defaultobjectformat",
    "apply": "whitespace ignorewhitespace",
    "am": "keepcr threeway",
    "commit": "cleanup",
    "diff": "algorithm renames renamelimit",
    "merge": "conflictstyle default ff log renormalize renames renamelimit directoryrenames "
    "autostash",
    "rebase": "autostash autosquash updaterefs rebasemerges",
    "rerere": "enabled autoupdate",
    "pull": "rebase ff twohead",
    "push": "default followtags recursesubmodules autosetupremote",
    "branch": "autosetupmerge autosetuprebase sort",
    "checkout": "defaultremote guess",
    "remote": "pushdefault",
    "tag": "sort",
    "fetch": "prune prunetags",
    "submodule": "recurse",
}
_KEPT_KEYS = {f"{section}.{name}" for section, names in _KEPT.items() for name in names.split()}


def kept(settings: GitSettings) -> dict[str, str]:
    return {
        key: each.value
        for key, each in settings.items()
        if key in _KEPT_KEYS
        or (key.startswith("merge.") and key.endswith(".recursive"))
        or (key == "core.hookspath" and not each.value.startswith(("/", "~")))
    }


def spelled(settings: Mapping[str, str]) -> bytes:
    parts = ((*key.rpartition("."), value) for key, value in settings.items())
    lines = (spelled_header(section) + spelled_value(name, v) for section, _, name, v in parts)
    return os.fsencode("".join(lines))


def spelled_header(section: str) -> str:
    section, _, subsection = section.partition(".")
    return f'[{section} "{subsection}"]\n' if subsection else f"[{section}]\n"


def spelled_value(name: str, value: str) -> str:
    if re.fullmatch(r"[\w.:/@*+~-]+", value):
        return f"\t{name} = {value}\n"
    escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'\t{name} = "{escaped}"\n'
