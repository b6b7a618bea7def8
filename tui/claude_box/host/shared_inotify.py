"""Shares one inotify instance among several users, each of which seems to have its own.

Linux gives a user 128 instances, so a session takes only one, and another for its tripwires.

- A subscription gets only the events that it asked for, from the time that it asked.
- A watch lasts until no subscription has it.
- Each subscription has a queue of its own, and one that is full costs the others nothing.
- The kernel's queue is common, so its overflow reaches all. A thread keeps it from filling while
  the event loop is busy.
"""

import asyncio
import os
import select
import threading
from collections import deque
from collections.abc import Callable

from claude_box.host import inotify
from claude_box.host.inotify import IGNORED, OVERFLOW, InotifyEvent, RawEvent

MOST_QUEUED = 1 << 15
"""Events, for each subscription. A guard handles them all in one turn, so more would stall it."""

_MOST_UNSORTED_BYTES = 1 << 20
"""Past this the thread leaves events with the kernel, which reports any that it drops."""
_THREAD_PAUSE_MS = 10
_REMOVED_AT_ONCE = 1000
_LOST: RawEvent = (-1, OVERFLOW, b"")


class Subscription:
    """One user's watches and queue."""

    def __init__(self, shared: "SharedInotify", on_events: Callable[[], None]) -> None:
        self.shared, self.on_events = shared, on_events
        self.queue: deque[RawEvent] = deque()

    def watch(self, path: str, mask: int) -> int:
        """As `Inotify.watch`. NOT_UNLINKED holds for all who watch that file, if one gives it."""
        return self.shared.watch(self, path, mask)

    def read(self, most: int | None = None) -> list[InotifyEvent]:
        """Return the events so far, or the first `most` of them, without waiting."""
        self.shared.sort_events()
        if not self.queue:
            return []
        count = min(len(self.queue), most or len(self.queue))
        return [InotifyEvent.of(self.queue.popleft()) for _ in range(count)]

    def put(self, event: RawEvent) -> None:
        """Queue an event as the kernel would: a repeat is dropped, and a loss is marked."""
        if len(self.queue) >= MOST_QUEUED:
            event = _LOST
        if not self.queue or self.queue[-1] != event:
            self.queue.append(event)


class SharedInotify:
    """The instance is made for the first watch. Call everything from one thread."""

    def __init__(self) -> None:
        self._inotify: inotify.Inotify | None = None
        self._subscriptions: list[Subscription] = []
        self._masks: dict[int, dict[Subscription, int]] = {}
        self._unsorted: list[bytes] = []
        self._lock = threading.Lock()
        """Keeps what the two threads read in the kernel's order."""
        self._loop: asyncio.AbstractEventLoop | None = None
        self._next_call: asyncio.Handle | None = None
        self._thread: threading.Thread | None = None
        self._stop = -1

    def subscribe(self, on_events: Callable[[], None]) -> Subscription:
        """The loop calls `on_events` while events are queued, for earlier subscribers first."""
        self._subscriptions.append(subscription := Subscription(self, on_events))
        return subscription

    def start(self) -> None:
        """Have the running event loop call the subscribers."""
        self._loop = asyncio.get_running_loop()
        if self._inotify:
            self._loop.add_reader(self._inotify, self._call_subscribers)
        self._call_soon()

    def expect_floods(self) -> None:
        """Start the thread, before adding watches that can be very busy. Raises OSError."""
        if self._thread:
            return
        instance, stop = self._instance(), os.eventfd(0)
        thread = threading.Thread(target=self._keep_empty, args=(instance, stop), daemon=True)
        try:
            thread.start()
        except RuntimeError as error:
            os.close(stop)
            raise inotify.LimitReached("no thread can be started: raise `ulimit -u`") from error
        self._thread, self._stop = thread, stop

    def watch(self, subscription: Subscription, path: str, mask: int) -> int:
        watch = self._instance().watch(path, mask)
        masks = self._masks.setdefault(watch, {})
        before = masks.setdefault(subscription, IGNORED)
        if len(masks) > 1 and mask & ~before:
            self.sort_events()  # What the others' masks have caught so far is not news to this one.
        masks[subscription] = before | mask
        return watch

    def unwatch(self, subscription: Subscription) -> None:
        """Take away a subscription's watches. The kernel gets back those that no other has."""
        held = [watch for watch, masks in self._masks.items() if masks.pop(subscription, 0)]
        for count, watch in enumerate(held):
            if count % _REMOVED_AT_ONCE == 0:
                self.sort_events()  # Each removal queues an event.
            if self._masks.get(watch) == {}:
                del self._masks[watch]
                self._instance().unwatch(watch)

    def sort_events(self) -> None:
        """Move every event so far to the queues of those who asked for it."""
        if self._inotify is None:
            return
        with self._lock:
            data = b"".join((*self._unsorted, self._inotify.read_bytes()))
            self._unsorted.clear()
        if not data:  # As it nearly always is before the gateway's sends.
            return
        for event in inotify.unpack(data):
            watch, mask, _ = event
            if mask & OVERFLOW:
                for subscription in self._subscriptions:
                    subscription.put(_LOST)
            elif masks := self._masks.get(watch):
                for subscription, wanted in masks.items():
                    if mask & wanted:
                        subscription.put(event)
                if mask & IGNORED:
                    del self._masks[watch]
        self._call_soon()

    def close(self) -> None:
        if self._thread:
            os.eventfd_write(self._stop, 1)
            self._thread.join()
            os.close(self._stop)
        if self._inotify:
            if self._loop:
                self._loop.remove_reader(self._inotify)
            self._inotify.close()
        self._inotify = self._thread = self._loop = None
        self._subscriptions.clear()
        self._masks.clear()

    def _instance(self) -> inotify.Inotify:
        if self._inotify is None:
            self._inotify = inotify.Inotify()
            if self._loop:
                self._loop.add_reader(self._inotify, self._call_subscribers)
        return self._inotify

    def _call_soon(self) -> None:
        if self._loop and self._next_call is None:
            self._next_call = self._loop.call_soon(self._call_subscribers)

    def _call_subscribers(self) -> None:
        self.sort_events()
        try:
            for subscription in self._subscriptions:
                if subscription.queue:
                    subscription.on_events()
        finally:
            if self._next_call:
                self._next_call.cancel()
                self._next_call = None
        if any(subscription.queue for subscription in self._subscriptions):
            self._call_soon()

    def _keep_empty(self, instance: inotify.Inotify, stop: int) -> None:
        """Take the events that the loop has left with the kernel for a moment."""
        events, pause = select.poll(), select.poll()
        events.register(instance, select.POLLIN)
        for each in (events, pause):
            each.register(stop, select.POLLIN)
        while events.poll() and not pause.poll(_THREAD_PAUSE_MS):
            with self._lock:
                has_room = sum(map(len, self._unsorted)) < _MOST_UNSORTED_BYTES
                if has_room and (data := instance.read_bytes()):
                    if self._loop and not self._unsorted:
                        self._loop.call_soon_threadsafe(self._call_soon)
                    self._unsorted.append(data)
