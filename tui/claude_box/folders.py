"""Where claude-box keeps its own files, and how it writes them."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

import platformdirs

SHIPPED = ("profiles", "container")
"""The data folders that a wheel has inside the package, and a checkout beside it."""

_NAME = "claude-box"


class Folders(NamedTuple):
    """claude-box's own folders. None of them is ever visible in a box."""

    config: Path
    state: Path
    cache: Path
    runtime: Path
    """In memory on most hosts. A logout deletes it, so a session must be able to do without it."""

    @classmethod
    def of_user(cls) -> "Folders":
        state = platformdirs.user_state_path(_NAME)
        # platformdirs would fall back to a guessable name in the shared /tmp.
        runtime = os.environ.get("XDG_RUNTIME_DIR", "")
        has_runtime = os.path.isabs(runtime) and os.access(runtime, os.W_OK)
        return cls(
            config=platformdirs.user_config_path(_NAME),
            state=state,
            cache=platformdirs.user_cache_path(_NAME),
            runtime=Path(runtime, _NAME) if has_runtime else state / "run",
        )

    @property
    def all(self) -> tuple[Path, ...]:
        return (self.config, self.state, self.cache, self.runtime)

    @property
    def profiles(self) -> Path:
        return self.config / "profiles"

    @property
    def sessions(self) -> Path:
        return self.state / "sessions"

    @property
    def running(self) -> Path:
        """Holds each running session's control socket and staged files. It survives a logout."""
        return self.state / "run"

    @property
    def code(self) -> Path:
        """Holds the copies of claude-box's own code that sessions run on."""
        return self.state / "code"

    def workspace_state(self, workspace: Path) -> Path:
        """What is kept for one host workspace and never pruned, such as its conversations."""
        return self.state / "workspaces" / _workspace_key(workspace)

    def workspace_cache(self, workspace: Path) -> Path:
        return self.cache / "workspaces" / _workspace_key(workspace)


def _workspace_key(workspace: Path) -> str:
    return hashlib.sha256(os.fsencode(workspace)).hexdigest()[:24]


def shipped(name: str) -> Path:
    """Find one of the SHIPPED folders."""
    package = Path(__file__).resolve().parent
    return package / name if (package / name).is_dir() else package.parents[1] / name


def is_noexec(folder: Path) -> bool:
    """Whether the folder's file system is mounted so that no program in it can be run."""
    return bool(os.statvfs(folder).f_flag & os.ST_NOEXEC)


def private_folder(path: Path) -> Path:
    """Make the folder and its missing parents, for this user alone."""
    if not path.parent.exists():
        private_folder(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)
    return path


def write_atomically(path: Path, content: bytes, *, sync: bool = True, mode: int = 0o600) -> None:
    """Replace a file, private by default, so that a reader sees the old content or the new."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
