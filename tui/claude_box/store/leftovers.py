"""Deletes the staged files of sessions that were killed together with their watchdog.

They include the copies of watched secrets, so every command does this first.
"""

import contextlib
import os

from claude_box.folders import Folders
from claude_box.store.folder_lock import delete_folder, is_locked


def delete_leftovers(folders: Folders) -> None:
    for parent in {folders.running, folders.runtime}:
        with contextlib.suppress(OSError):
            for name in os.listdir(parent):
                # A name with a dot is a folder that is being made, and may not be locked yet.
                if name[0] != "." and not is_locked(parent / name):
                    delete_folder(parent / name)
