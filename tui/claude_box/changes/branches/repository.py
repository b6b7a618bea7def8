"""Runs git on the refs and objects of the user's repository, with configuration of our own.

A box may have written that repository's config or hooks. So git is given a scratch git folder that
links to the refs and borrows the objects. New objects land in the scratch folder.
"""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from claude_box.changes.snapshots import nofollow
from claude_box.changes.timeline import Move
from claude_box.errors import ClaudeBoxError, UsageError
from claude_box.host.git import gitconfig
from claude_box.host.git.repository import pointer, settings_of
from claude_box.host.programs import find_program
from claude_box.host.untrusted import names_in
from claude_box.text import tilde

GIT_SECONDS = 900
"""The longest that one git command may take."""

_LINKED = ("refs", "packed-refs", "logs", "reftable", "shallow", "worktrees")
_FORMATS = {"extensions.objectformat": "sha256", "extensions.refstorage": "reftable"}
_UNDER_WAY = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
_ENVIRONMENT = {
    "GIT_DIR": ".",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_REF_PARANOIA": "0",
}


def format_settings(git_folder: Path) -> dict[str, str]:
    """Returns the settings without which git cannot read the repository's refs and objects."""
    own = settings_of(str(git_folder))
    formats = {key: value for key, value in _FORMATS.items() if own.get(key) == value}
    return {"core.repositoryformatversion": "1", **formats}


@contextlib.contextmanager
def opened(git_folder: Path, scratch: Path, untrusted: Sequence[Path]) -> Iterator["Repository"]:
    """`git_folder` is the one that all worktrees share. No program in `untrusted` is run."""
    program = find_program("git", untrusted)
    if program is None:
        raise ClaudeBoxError("reading a repository needs git", "Install it on the host.")
    with tempfile.TemporaryDirectory(prefix="git-", dir=scratch) as name:
        folder = Path(name)
        for linked in _LINKED:
            (folder / linked).symlink_to(git_folder / linked)
        (folder / "borrowed").symlink_to(git_folder / "objects")
        (folder / "objects/info").mkdir(parents=True)
        (folder / "objects/info/alternates").write_text("../borrowed\n")
        head = pointer(f"{git_folder}/HEAD") or f"ref: {os.readlink(git_folder / 'HEAD')}"
        (folder / "HEAD").write_bytes(os.fsencode(f"{head}\n"))
        settings = format_settings(git_folder) | {"core.bare": "true"}
        if shared := settings_of(str(git_folder)).get("core.sharedrepository"):
            settings["core.sharedrepository"] = shared
        (folder / "config").write_bytes(gitconfig.spelled(settings))
        yield Repository(git_folder, folder, program)


class Repository:
    def __init__(self, git_folder: Path, scratch: Path, program: Path) -> None:
        self.git_folder, self.scratch, self._program = git_folder, scratch, program

    def run(
        self, *arguments: str, given: Iterable[str] = (), file: BinaryIO | None = None
    ) -> bytes:
        """Returns git's output. Its input is the `file`, or else the `given` lines."""
        done = self._run(arguments, given, file)
        if done.returncode:
            said = done.stderr.decode(errors="replace").splitlines()
            raise ClaudeBoxError(f"git {arguments[0]} failed for {self.name}", *said[:5])
        return done.stdout

    def lines(self, *arguments: str, given: Iterable[str] = ()) -> list[str]:
        return os.fsdecode(self.run(*arguments, given=given)).split("\n")[:-1]

    def ask(self, *arguments: str) -> str | None:
        """Returns git's one-line answer, or None if its exit status says no."""
        done = self._run(arguments)
        return None if done.returncode else os.fsdecode(done.stdout).rstrip("\n")

    @property
    def name(self) -> str:
        return tilde(str(self.git_folder).removesuffix("/.git"))

    def check_branch_name(self, branch: str) -> None:
        is_valid = self.ask("check-ref-format", f"refs/heads/{branch}") is not None
        if not is_valid or branch.startswith("-") or branch in ("HEAD", "@"):
            raise UsageError(f"git does not allow {branch!r} as the name of a branch")

    def tip(self, branch: str) -> str | None:
        return self.ask("show-ref", "--verify", "--hash", f"refs/heads/{branch}")

    def tips(self) -> list[str]:
        return self.lines("rev-list", "--no-walk", "--all")

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", older, newer) is not None

    def commits(self, ids: Iterable[str]) -> dict[str, str]:
        """Returns the commit that each id is or tags, if the repository has it."""
        asked = list(ids)
        answers = self.lines(
            "cat-file", "--batch-check=%(objectname)", given=(f"{x}^{{commit}}" for x in asked)
        )
        return {x: found for x, found in zip(asked, answers, strict=True) if " " not in found}

    def reached(self, ids: Iterable[str], also_from: Iterable[str] = ()) -> set[str]:
        """Returns the ids that the repository's refs, or the commits `also_from`, lead to."""
        commits = self.commits(ids)
        given = (*commits.values(), *(f"^{each}" for each in self.commits(also_from).values()))
        beyond = set(self.lines("rev-list", "--stdin", "--not", "--all", given=given))
        return {each for each, commit in commits.items() if commit not in beyond}

    def obstacle(self, move: Move) -> str | None:
        """Says why the branch may not be moved now."""
        ref = f"refs/heads/{move.branch}"
        if self.tip(move.branch) != move.old:
            return "the branch has been moved since"
        for worktree in (
            "",
            *(f"worktrees/{x}/" for x in names_in(f"{self.git_folder}/worktrees")),
        ):
            if self.ask("symbolic-ref", "-q", f"{worktree}HEAD") == ref:
                return "the branch is checked out"
            under_way = (pointer(f"{self.git_folder}/{worktree}{name}") for name in _UNDER_WAY)
            if {ref, move.branch} & set(under_way):
                return "the branch is being rebased or bisected"
        if self.ask("symbolic-ref", "-q", ref) or any(map(os.path.islink, self._files_of(ref))):
            return "the branch is a link to something else"
        for other in self.lines("for-each-ref", "--format=%(refname)", "refs/heads"):
            if other.startswith(f"{ref}/") or ref.startswith(f"{other}/"):
                return f"git cannot have it beside the branch {other.removeprefix('refs/heads/')}"
        return None

    def move(self, move: Move) -> bool:
        """Makes, moves or deletes a branch. Returns False if there is an obstacle."""
        ref = f"refs/heads/{move.branch}"
        if self.tip(move.branch) != move.new:
            if self.obstacle(move):
                return False
            change = (ref, move.new) if move.new else ("-d", ref)
            self.run("update-ref", "--no-deref", *change, move.old or "")
        self._give_to_owner(ref)
        return True

    def _files_of(self, ref: str) -> list[Path]:
        """Returns the files and folders that git may write for a ref."""
        paths = (Path(ref), Path("logs", ref))
        tables = (Path("reftable", name) for name in names_in(f"{self.git_folder}/reftable"))
        above = (folder for path in paths for folder in path.parents[:-1])
        return [self.git_folder / path for path in (*above, *paths, *tables, Path("packed-refs"))]

    def _give_to_owner(self, ref: str) -> None:
        """Keeps root from leaving files of its own in another user's repository."""
        owner = self.git_folder.stat()
        if os.geteuid() == 0 != owner.st_uid:
            for path in self._files_of(ref):
                with contextlib.suppress(OSError), nofollow.top_folder(path.parent) as parent:
                    os.chown(
                        path.name, owner.st_uid, owner.st_gid, dir_fd=parent, follow_symlinks=False
                    )

    def _run(
        self, arguments: Sequence[str], given: Iterable[str] = (), file: BinaryIO | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                [self._program, *arguments],
                stdin=file,
                input=None if file else os.fsencode("".join(f"{line}\n" for line in given)),
                capture_output=True,
                cwd=self.scratch,
                env=_ENVIRONMENT,
                timeout=GIT_SECONDS,
                # A kill of our process group must not leave a lock on the user's ref.
                start_new_session=arguments[0] == "update-ref",
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise ClaudeBoxError(f"git {arguments[0]} took more than {GIT_SECONDS} s") from None
