"""Sets up git in a box, so that it commits and checks out what the host's git would, or fails.

The user's settings go in the box's `~/.gitconfig`. Where a mounted repository needs others, they
go in a file that is included for its git folder alone, and that outranks its own config.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping

from claude_box.guards import hostrun
from claude_box.guards.enforcement import gitview
from claude_box.guards.scan.signatures import has_git_login
from claude_box.guards.survey import Survey
from claude_box.host.editor import Editors
from claude_box.host.git import elsewhere, gitconfig, gitdrivers, gitlfs, gitsettings, signing
from claude_box.host.git.gitsettings import GitSetting, GitSettings
from claude_box.host.git.repoconfig import MOST_BYTES, as_path
from claude_box.host.git.repository import common_folder, git_folder_of, is_own_config
from claude_box.host.links import is_clear_of
from claude_box.host.untrusted import read_for_box, real_path
from claude_box.policy.layout import File, Grant, Placement
from claude_box.policy.mounts import routes, untrusted_folders
from claude_box.policy.places import real_routes
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Access
from claude_box.text import plain, tilde

_SYSTEM_ATTRIBUTES = "/etc/gitattributes"
_OPEN = ((Access.READ, None), (Access.WRITE, None))
"""The access and the label of a file that a box may read freely."""


def grants(
    plan: Plan, survey: Survey, environ: Mapping[str, str], uses_host_system: bool
) -> tuple[Grant, ...]:
    editors = Editors(environ, uses_host_system)
    git = _Builder(plan, survey, environ, editors).grant(uses_host_system)
    dot_gits = [path for path in survey.landmarks if path.endswith("/.git")]
    return git, editors.grant(), elsewhere.grant(plan, survey.policy.mounts, dot_gits, environ)


class _Builder:
    def __init__(
        self, plan: Plan, survey: Survey, environ: Mapping[str, str], editors: Editors
    ) -> None:
        self._editors, self._signs_commits = editors, False
        self._plan, self._survey, self._environ = plan, survey, environ
        self._home, self._mounts = str(plan.home), survey.policy.mounts
        hides = any(guard.access is Access.HIDE for guard in survey.tracked)
        self._drivers = gitdrivers.Drivers(
            self._can_read, environ.get("PATH", os.defpath), self._home, hides
        )
        self._lfs_program = gitlfs.host_program(self._mounts)
        self._has_lfs = self._lfs_program is not None
        self._placements: list[Placement] = []
        self._places: dict[object, str] = {}
        """Repositories that need the same file or folder share it, since each costs a mount."""
        self._notes: list[str] = []

    def grant(self, uses_host_system: bool) -> Grant:
        git_folder = gitsettings.workspace_git_folder(self._plan)
        users = gitsettings.of_user(self._plan, self._environ, git_folder)
        settings = gitconfig.DEFAULTS | self._for_box(users, {}, str(self._plan.workspace.tree))
        if settings.get("gpg.format") and (signers := self._allowed_signers(users)):
            settings["gpg.ssh.allowedsignersfile"] = signers
        if self._plan.env.keys() & {"GH_TOKEN", "GITHUB_TOKEN"}:
            settings |= gitconfig.TOKEN_HELPER
        self._add(File(f"{self._home}/.gitconfig", gitconfig.spelled(settings), writable=True))
        env = {name: self._environ[name] for name in gitconfig.VARIABLES if name in self._environ}
        given = [*_identity(settings, env), *self._lists(users)]

        includes = b"".join(
            include
            for git_folder, work_tree in self._repositories().items()
            for include in self._includes(git_folder, work_tree, settings)
        )
        given += ["signed through your ssh agent"] if self._signs_commits else []
        if includes:
            self._add(File(gitconfig.REPOSITORIES, includes))
            env |= gitconfig.ENV
        files = (each.content for each in self._placements if isinstance(each, File))
        if any(gitdrivers.SCRIPT.encode() in content for content in files):
            self._add(gitdrivers.script())
        if self._has_lfs and (lent := list(gitlfs.program(self._lfs_program, uses_host_system))):
            self._add(*lent)
            given += [f"git-lfs from {tilde(self._lfs_program)}"] if self._lfs_program else []
        notes = tuple(dict.fromkeys(self._notes))
        return Grant("git", ", ".join(given), tuple(self._placements), env, notes=notes)

    def _add(self, *placements: Placement) -> None:
        self._placements += placements

    def _for_box(self, settings: GitSettings, own: GitSettings, work_tree: str) -> dict[str, str]:
        made = gitconfig.kept(settings) | self._drivers.for_box(settings, own)
        signed = signing.for_box(settings, work_tree, self._home, has_agent=self._plan.ssh_agent)
        made |= signed.settings
        self._signs_commits |= signed.signs_commits
        # A repository may turn off what the user's own settings ask for.
        self._notes += [signed.note] if signed.note and (own or not self._repositories()) else []
        for key in ("core.editor", "sequence.editor"):
            if key in settings and (settings[key].is_trusted or self._can_read(settings[key])):
                made[key] = self._editors.for_box(settings[key].value)
        if "filter.lfs.required" in made:
            self._has_lfs = True
            made |= gitlfs.settings_for_box(settings, self._mounts)
        return made

    def _is_visible(self, host: str) -> bool:
        paths = routes(self._mounts, host)
        return any(self._survey.access(path)[:2] in _OPEN for path in paths)

    def _can_read(self, setting: GitSetting) -> bool:
        if is_own_config(setting.file) and routes(self._mounts, setting.file):
            # Its stand-in, if it has one, lacks only the logins.
            return not has_git_login(os.fsencode(f"\tvalue = {setting.value}\n"))
        return self._is_visible(setting.file)

    def _lists(self, users: GitSettings) -> Iterator[str]:
        """Places the user's ignore list and attributes, and yields a description of each."""
        if ignore := self._list(users, "core.excludesfile", "ignore"):
            self._add(File(f"{self._home}/.config/git/ignore", ignore, writable=True))
            yield "your ignore list"
        system = self._read(_SYSTEM_ATTRIBUTES, is_trusted=True)
        parts = (system, self._list(users, "core.attributesfile", "attributes"))
        if attributes := b"\n".join(part.removeprefix(b"\xef\xbb\xbf") for part in parts if part):
            self._add(File(f"{self._home}/.config/git/attributes", attributes, writable=True))
            yield "your attributes file"

    def _allowed_signers(self, users: GitSettings) -> str | None:
        """Places the list of public keys by which git checks signatures."""
        if setting := users.get("gpg.ssh.allowedsignersfile"):
            path = as_path(setting.value, str(self._plan.workspace.tree), self._home)
            if content := self._read(path, setting.is_trusted):
                self._add(File(target := f"{gitconfig.FOLDER}/allowed-signers", content))
                return target
        return None

    def _list(self, settings: GitSettings, key: str, name: str) -> bytes:
        usual = f"{gitsettings.config_home(self._plan, self._environ)}/git/{name}"
        value, _, is_trusted = settings.get(key, GitSetting(usual, "", True))
        return self._read(as_path(value, str(self._plan.workspace.tree), self._home), is_trusted)

    def _read(self, path: str, is_trusted: bool) -> bytes:
        """A file for the box. One that a box could have chosen must be in a mount already."""
        real = real_path(path)
        if real is None or not os.path.isfile(real):
            return b""
        is_clear = is_trusted and is_clear_of(path, untrusted_folders(self._mounts))
        if is_clear or self._is_visible(real):
            with contextlib.suppress(OSError):
                return read_for_box(real, MOST_BYTES)
        else:
            self._notes.append(
                f"git in the box does without {tilde(path)}, because a box could have chosen "
                "that file; so it may stage files differently from the host"
            )
        return b""

    def _repositories(self) -> dict[str, str]:
        """The git folders in the mounts, each with its work tree. A bare one is its own."""
        items = self._survey.host_run.values()
        found = {item.path: item.path for item in items if item.kind == hostrun.REPOSITORY}
        for top in (os.path.dirname(p) for p in self._survey.landmarks if p.endswith("/.git")):
            if (git_folder := git_folder_of(top)) in found:
                found[git_folder] = top
        return {folder: top for folder, top in found.items() if routes(self._mounts, folder)}

    def _includes(self, git_folder: str, work_tree: str, base: dict[str, str]) -> Iterator[bytes]:
        own = gitsettings.of_repository(self._plan, git_folder)
        users = gitsettings.of_user(self._plan, self._environ, git_folder)
        settings = users | own
        seen = base | {key: each.value for key, each in own.items() if self._can_read(each)}
        wanted = self._for_box(settings, own, work_tree)
        if changes := {key: value for key, value in wanted.items() if seen.get(key) != value}:
            yield from self._included(git_folder, self._config(changes))
        if attributes := own.get("core.attributesfile"):  # Read only for the note that it may give.
            self._read(as_path(attributes.value, work_tree, self._home), is_trusted=False)
        yield from self._hooks(git_folder, work_tree, settings)

    def _hooks(self, git_folder: str, work_tree: str, settings: GitSettings) -> Iterator[bytes]:
        common, chosen = common_folder(git_folder), settings.get("core.hookspath")
        folder = as_path(chosen.value, work_tree, self._home) if chosen else f"{common}/hooks"
        on_host = gitlfs.active_hooks(folder)
        inside = routes(self._mounts, real_path(folder) or folder)
        if not inside and (others := [name for name in on_host if name not in gitlfs.HOOKS]):
            self._notes.append(
                f"your git hooks in {tilde(folder)} ({', '.join(others)}) do not run in the box, "
                "since that folder is not mounted"
            )
        is_copied = inside and self._survey.is_copied(common)
        if not self._has_lfs or is_copied or (inside and "pre-push" in on_host):
            return
        is_used = gitlfs.is_used(work_tree, common)
        if is_used and "pre-push" not in on_host and work_tree != git_folder:
            self._notes.append(gitlfs.missing_hook(work_tree))
        if self._survey.own_git.has_hooks(folder):  # git-lfs can install its hooks there.
            return
        real, names = (inside[0], tuple(on_host)) if inside and on_host else ("", ())
        if (real, names) not in self._places:
            target = self._places[real, names] = f"{gitconfig.FOLDER}/hooks-{len(self._places)}"
            self._add(*gitlfs.hooks_folder(target, real, names))
        config = self._config({"core.hookspath": self._places[real, names]})
        if (
            not is_used
            and "lfs.storage" not in settings
            and (paths := real_routes(self._mounts, common))
        ):
            # git passes over an include that it cannot reach. This path leads through the folder
            # that git-lfs makes, so a repository keeps its usual hooks until it first uses LFS.
            config = f"{paths[0]}/lfs{'/..' * (paths[0].count('/') + 1)}{config}"
        yield from self._included(git_folder, config)

    def _config(self, settings: dict[str, str]) -> str:
        content = gitconfig.spelled(settings)
        if content not in self._places:
            self._places[content] = f"{gitconfig.FOLDER}/settings-{len(self._places)}"
            self._add(File(self._places[content], content))
        return self._places[content]

    def _included(self, git_folder: str, config: str) -> Iterator[bytes]:
        """Return the includes for the repository, and for the worktrees that a box adds."""
        for path in real_routes(self._mounts, git_folder):
            for pattern in (gitview.as_pattern(path), f"{gitview.as_pattern(path)}/worktrees/"):
                condition = gitview.quoted(f"gitdir:{pattern}")[1:-1]
                yield gitconfig.spelled({f"includeIf.{condition}.path": config})


def _identity(settings: dict[str, str], env: dict[str, str]) -> Iterator[str]:
    name = env.get("GIT_AUTHOR_NAME") or settings.get("author.name") or settings.get("user.name")
    email = env.get("GIT_AUTHOR_EMAIL") or settings.get("author.email", settings.get("user.email"))
    if name or email:
        unsigned = settings.get("commit.gpgsign") == "false"
        yield f"commits{', unsigned,' * unsigned} as {plain(name or '')} <{plain(email or '')}>"
