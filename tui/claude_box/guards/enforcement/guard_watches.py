"""The inotify watches that guard restoring needs: on folders, and on what is mounted."""

from collections.abc import Callable

from claude_box.host import inotify

FOLDER_MASK = inotify.ARRIVED | inotify.LEFT
READ = inotify.OPEN | inotify.ACCESS
WRITTEN = inotify.MODIFY | inotify.CLOSE_WRITE
FILE_MASK = FOLDER_MASK | READ | WRITTEN | inotify.CLOSE_NOWRITE


class GuardWatches:
    def __init__(self) -> None:
        self._inotify: inotify.Inotify | None = None
        self.folders: dict[int, str] = {}
        self.sources: dict[int, str] = {}
        """For each watch on a guard's source, the host path that the source stands for."""
        self._listeners: dict[int, Callable[[], None]] = {}
        self.blind: str | None = None
        """Why a watch could not be added, if so. Events are incomplete from then on."""

    def fileno(self) -> int | None:
        return self._inotify.fileno() if self._inotify else None

    def read(self) -> list[inotify.InotifyEvent]:
        events = self._inotify.read() if self._inotify else []
        for watch in self._listeners.keys() & {each[0] for each in events}:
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

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
            self._inotify = None

    def _add(self, path: str, mask: int) -> int | None:
        try:
            if self.blind is None:
                self._inotify = self._inotify or inotify.Inotify()
                return self._inotify.watch(path, mask)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            pass  # It is gone, or closed to this user and so to the box.
        except OSError as error:
            self.blind = str(error)
        return None
