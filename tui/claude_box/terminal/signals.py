"""Handles the signals that would end a process at once, and leave its terminal as it is."""

import contextlib
import signal
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import NoReturn

ENDINGS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)

Handler = Callable[[int, FrameType | None], object]


class Ended(SystemExit):
    """A signal ends the process, with the status that a shell would give."""

    code: int


def raise_ended(number: int, _: object) -> NoReturn:
    raise Ended(128 + number)


def on_first_ending(handler: Handler) -> None:
    """From now on the first such signal goes to `handler`, and later ones are dropped.

    They must not cut the exit short, and closing a window often sends two.
    """

    def once(number: int, frame: FrameType | None) -> None:
        for each in ENDINGS:
            signal.signal(each, lambda *_: None)  # A child process would inherit SIG_IGN.
        handler(number, frame)

    for each in ENDINGS:
        signal.signal(each, once)


@contextlib.contextmanager
def handling(handlers: Mapping[signal.Signals, Handler | signal.Handlers]) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
