"""Has git make diffs and merges, in a scratch repository that holds only what it is handed.

git sees nothing of a workspace but a repository's objects, so no configuration, attribute, filter
or hook of a project applies. Nor does any of the user's own.
"""

import contextlib
import os
import re
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Sequence, Set
from pathlib import Path
from typing import BinaryIO

from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.trees import Change, Entry
from claude_box.errors import ClaudeBoxError
from claude_box.host.programs import find_program

LARGEST_TEXT = 8 << 20
"""A larger file is compared as a binary one."""

_CONFIG = f"""[core]
bare = true
compression = 1
protectNTFS = false
commitGraph = false
fsync = none
logAllRefUpdates = false
bigFileThreshold = {LARGEST_TEXT}
[pack]
compression = 0
[fastimport]
unpackLimit = 0
"""
_SHA1_DIGITS = 40
_SHA256 = "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"
_BORROWING_SECONDS = 20
"""A box can put a named pipe among a repository's objects, on which git would wait for ever."""
_DIFF = ("diff-tree", "-r", "--no-renames", "old", "new")


class Git:
    def __init__(self, objects: Objects, scratch: Path, untrusted: Sequence[Path]) -> None:
        """`scratch` is a folder that no box can reach. No program in `untrusted` is run."""
        self._objects, self._scratch, self._untrusted = objects, scratch, untrusted

    def count_lines(self, changes: Sequence[Change]) -> dict[str, tuple[int, int]]:
        """Returns the lines added and removed, by path. A binary file is left out."""
        if not changes:
            return {}
        with self._repository() as repository:
            self._load(repository, changes)
            rows = self._run(repository, *_DIFF, "--numstat", "-z").stdout.split(b"\0")[:-1]
        counts = (os.fsdecode(row).split("\t", 2) for row in rows)
        return {path: (int(added), int(removed)) for added, removed, path in counts if added != "-"}

    def patch(self, changes: Sequence[Change], *, binary: bool = True) -> bytes:
        """Returns a patch that `git apply` takes. Without `binary`, such files are only named."""
        if not changes:
            return b""
        with self._repository() as repository:
            self._load(repository, changes)
            return self._run(repository, *_DIFF, "--binary" if binary else "--patch").stdout

    def renames(self, changes: Sequence[Change]) -> dict[str, str]:
        """Returns the new path of each deleted file that an added one resembles."""
        with self._repository() as repository:
            self._load(repository, changes)
            options = ("-r", "-z", "-M", "--diff-filter=R", "--name-status")
            done = self._run(repository, "diff-tree", *options, "old", "new")
        words = os.fsdecode(done.stdout).split("\0")
        return dict(zip(words[1::3], words[2::3], strict=True))

    def commits(
        self, object_folder: Path, shallow: bytes, tips: Set[str], but_not: Set[str] = frozenset()
    ) -> list[str] | None:
        """Lists the commits that `tips` lead to and `but_not` do not, each as its author and date.

        It borrows a repository's objects and nothing else. None means that one of them is missing
        or damaged.
        """
        if not tips:
            return []
        with self._repository() as repository, open(repository / "tips", "w+b") as stream:
            if len(min(tips)) > _SHA1_DIGITS:
                (repository / "config").write_text(_CONFIG + _SHA256)
            (repository / "shallow").write_bytes(shallow)
            stream.write("".join(f"{t}\n" for t in (*tips, *(f"^{t}" for t in but_not))).encode())
            stream.seek(0)
            done = self._run(
                repository,
                *("rev-list", "--stdin", "--format= %at %ae"),
                stdin=stream,
                check=False,
                borrowed=object_folder,
            )
        lines = done.stdout.decode(errors="replace").split("\n")
        return None if done.returncode else [line for line in lines if line.startswith(" ")]

    def merge(self, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
        """Merges two versions of a file. None if they conflict, or one is binary."""
        with self._repository() as repository:
            for name, content in (("ours", ours), ("base", base), ("theirs", theirs)):
                (repository / name).write_bytes(content)
            done = self._run(repository, "merge-file", "-p", "ours", "base", "theirs", check=False)
        return None if done.returncode else done.stdout

    @contextlib.contextmanager
    def _repository(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="git-", dir=self._scratch) as name:
            repository = Path(name)
            for folder in ("objects", "refs"):
                (repository / folder).mkdir()
            (repository / "HEAD").write_text("ref: refs/heads/none\n")
            (repository / "config").write_text(_CONFIG)
            yield repository

    def _load(self, repository: Path, changes: Sequence[Change]) -> None:
        """Makes two commits, `old` and `new`, that hold only the changed files."""
        with open(repository / "stream", "w+b") as stream:
            for branch, side in ((b"old", 1), (b"new", 2)):
                stream.write(b"commit refs/heads/%b\ncommitter <> 0 +0000\ndata 0\n" % branch)
                for change in changes:
                    if isinstance(entry := change[side], Entry) and not entry.is_folder:
                        mode, path = _git_mode(entry), _quoted(change.path)
                        stream.write(b"M %o inline %b\ndata %d\n" % (mode, path, entry.size))
                        stream.writelines(self._objects.chunks(entry.id))
            stream.seek(0)
            self._run(repository, "fast-import", "--quiet", "--depth=0", stdin=stream)

    def _run(
        self,
        repository: Path,
        *arguments: str,
        stdin: BinaryIO | None = None,
        check: bool = True,
        borrowed: Path | None = None,
    ) -> subprocess.CompletedProcess[bytes]:
        program = find_program("git", self._untrusted)
        if program is None:
            raise ClaudeBoxError("comparing and merging files needs git", "Install it on the host.")
        env = {"GIT_DIR": ".", "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
        done = subprocess.run(
            [program, *arguments],
            stdin=stdin or subprocess.DEVNULL,
            capture_output=True,
            cwd=repository,
            env={**env, "GIT_OBJECT_DIRECTORY": str(borrowed or "objects")},
            timeout=_BORROWING_SECONDS if borrowed else None,
            check=False,
        )
        if check and done.returncode:
            said = done.stderr.decode(errors="replace").splitlines()
            raise ClaudeBoxError(f"git {arguments[0]} failed", *said[:5])
        return done


def _git_mode(entry: Entry) -> int:
    if not entry.is_file:
        return stat.S_IFLNK
    return stat.S_IFREG | (0o755 if entry.mode & stat.S_IXUSR else 0o644)


def _quoted(path: str) -> bytes:
    return b'"%b"' % re.sub(rb'["\\\n]', lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
