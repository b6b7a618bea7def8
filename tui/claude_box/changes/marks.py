"""Tells by its path whether a changed file runs outside the box, so that a listing can mark it."""

import re

from claude_box.policy.tool_files import TOOL_FILES, Guarding

_RUN_BY_THE_USER_OR_CI = re.compile(
    r"""(?:^|/)(?:
        \.github/(?:workflows|actions)/.* | \.gitlab-ci\.yml
      | \.(?:circleci|buildkite|gitea|forgejo)/.*
      | \.(?:travis|drone|woodpecker)\.ya?ml | (?:azure|bitbucket)-pipelines\.ya?ml | Jenkinsfile
      | (?:GNU)?Makefile | [^/]*\.(?:mk|cmake|gradle|gradle\.kts) | CMakeLists\.txt | meson\.build
      | \.?justfile | Taskfile\.ya?ml | Rakefile | Gemfile | Vagrantfile | configure
      | package\.json | \.npmrc | \.yarnrc(?:\.yml)? | \.pnpmfile\.cjs | composer\.json
      | pyproject\.toml | setup\.(?:py|cfg) | tox\.ini | noxfile\.py | conftest\.py | [^/]*\.pth
      | build\.rs | \.cargo/config(?:\.toml)? | pom\.xml | gradlew | mvnw
      | (?:Docker|Container)file[^/]* | (?:docker-)?compose[^/]*\.ya?ml | \.devcontainer/.*
      | \.?mise\.toml | (?:flake|shell)\.nix | \.git(?:attributes|modules) | \.lfsconfig
    )\Z""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_HOOKS = re.compile(
    r"(?:^|/)(?:\.(?:husky|githooks)(?:/.*)?|\.pre-commit-config\.ya?ml|\.?lefthook[^/]*)\Z",
    re.IGNORECASE | re.DOTALL,
)
# In any letter case, since some file systems ignore it.
_TOOL_FILES = {name.casefold(): rows for name, rows in TOOL_FILES.items()}


def runs_by_itself(path: str) -> bool:
    """Says whether git, an editor, direnv or an agent loads the file without being asked to."""
    names = path.casefold().split("/")
    if names[-1] in _TOOL_FILES:  # A symlink can stand for a tool's whole folder.
        return True
    for name, inner in zip(names, (*names[1:], ""), strict=True):
        for row in _TOOL_FILES.get(name, ()):
            if not row.beside and re.fullmatch(row.entries or ".*", inner, re.DOTALL | re.I):
                if row.guarding is not Guarding.NONE:
                    return True
                break
    return _HOOKS.search(path) is not None


def runs_outside(path: str) -> bool:
    return runs_by_itself(path) or _RUN_BY_THE_USER_OR_CI.search(path) is not None
