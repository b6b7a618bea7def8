"""Names the files that hold one workspace's settings. It reads none of them."""

import os
from enum import Enum, auto
from pathlib import Path

from claude_box.folders import Folders

PROJECT_FILE = ".claude-box.yaml"


class Standing(Enum):
    """Whether a workspace's `.claude-box.yaml` applies. Only a trusted one does."""

    ABSENT = auto()
    UNTRUSTED = auto()
    TRUSTED = auto()
    CHANGED = auto()
    REMOVED = auto()


class ProjectFiles:
    def __init__(self, folders: Folders, workspace: Path) -> None:
        self.folders = folders
        self.workspace = Path(os.path.realpath(workspace))
        state = folders.workspace_state(self.workspace)
        self.shared_file = self.workspace / PROJECT_FILE
        self.saved_file = folders.config / "projects" / f"{state.name}.yaml"
        self.trust_file = state / "trust.json"

    def any_exist(self) -> bool:
        return any(map(os.path.lexists, (self.shared_file, self.saved_file, self.trust_file)))
