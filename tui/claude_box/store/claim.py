"""The former names of `folder_lock`, until every importer has moved."""

from claude_box.store.folder_lock import LockedFolder as Claim
from claude_box.store.folder_lock import delete_folder
from claude_box.store.folder_lock import is_locked as is_claimed

__all__ = ["Claim", "delete_folder", "is_claimed"]
