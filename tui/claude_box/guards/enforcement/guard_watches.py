"""The inotify watches that guard restoring needs: on folders, and on what is mounted."""

from collections.abc import Callable

from claude_box.host import inotify
from claude_box.host.shared_inotify import Subscription

FOLDER_MASK = inotify.ARRIVED | inotify.LEFT
READ = inotify.OPEN | inotify.ACCESS
WRITTEN = inotify.MODIFY | inotify.CLOSE_WRITE
FILE_MASK = FOLDER_MASK | READ | WRITTEN | inotify.CLOSE_NOWRITE


class GuardWatches:
    def __init__(self, subscription: Subscription) -> None:
        self._subscription = subscription
        self.folders: dict[int, str] = {}
        self.sources: dict[int, str] = {}
        """For each watch on a guard's source, the host path that the source stands for."""
        self._listeners: dict[int, Callable[[], None]] = {}
        self.blind: str | None = None
        """Why a watch could not be added, if so. Events are incomplete from then on."""

    def read(self) -> list[inotify.InotifyEvent]:
        if not (events := self._subscription.read()):
            return []
        changed = {each.watch for each in events}
        if any(each.mask & inotify.OVERFLOW for each in events):
            changed.update(self._listeners)
        for watch in self._listeners.keys() & changed:
            self._listeners[watch]()
        return events

    def on_change(self, folder: str, listener: Callable[[], None]) -> None:
        """Have `read` call the listener when an entry of this folder has changed."""
        mask = FOLDER_MASK | inotify.CLOSE_WRITE | inotify.ATTRIB
        if (watch := self._add(folder, mask)) is not None:
            self._listeners[watch] = listener

    def add_folder(self, folder: str, mask: int) -> None:
        if (watch := self._add(folder, mask)) is not None:
            self.folders[watch] = folder

    def add_source(self, source: str, host: str) -> None:
        if (watch := self._add(source, inotify.OPEN)) is not None:
            self.sources[watch] = host

    def _add(self, path: str, mask: int) -> int | None:
        try:
            if self.blind is None:
                return self._subscription.watch(path, mask | inotify.NOT_UNLINKED)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            pass  # It is gone, or closed to this user and so to the box.
        except OSError as error:
            self.blind = str(error)
        return None
