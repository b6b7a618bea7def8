"""Asks the host's system about names and addresses."""

import asyncio
import contextlib
import itertools
import socket
import struct
import threading

from claude_box.gateway.failures import Unreachable
from claude_box.policy.hosts import canonical_host

_THREADS = 16
DESCRIPTORS = 4 * _THREADS
"""The most that lookups hold: each may have a file and three name servers' sockets open."""
_RTM_NEWROUTE, _RTM_GETROUTE, _NLM_F_REQUEST, _RTA_DST, _RTN_LOCAL = 24, 26, 1, 1, 2


class Resolver:
    """Lookups run in daemon threads: one that hangs cannot be cancelled, and must hold up
    neither the session's end nor other users of the loop's executor."""

    def __init__(self) -> None:
        self._threads = asyncio.Semaphore(_THREADS)

    async def look_up(self, name: str, seconds: float) -> tuple[str, ...]:
        """Return canonical addresses, with IPv4 and IPv6 in turn. Raises Unreachable."""
        loop = asyncio.get_running_loop()
        result: asyncio.Future[tuple[str, ...] | Exception] = loop.create_future()

        def deliver(outcome: tuple[str, ...] | Exception) -> None:
            self._threads.release()
            if not result.done():
                result.set_result(outcome)

        def work() -> None:
            try:
                outcome: tuple[str, ...] | Exception = _addresses(name)
            except Exception as error:
                outcome = error
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(deliver, outcome)

        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._threads.acquire()
                try:
                    threading.Thread(target=work, daemon=True).start()
                except RuntimeError:  # The user's limit on processes counts threads too.
                    self._threads.release()
                    raise Unreachable("the host has no thread to spare for the lookup") from None
                if isinstance(outcome := await result, Exception):
                    raise outcome
                if outcome:
                    return outcome
        raise Unreachable("its name could not be resolved")


def _addresses(name: str) -> tuple[str, ...]:
    try:
        # As bytes, so that Python does not apply its own, older IDNA to it.
        found = socket.getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM)
    except OSError:
        return ()
    unique = list(dict.fromkeys(canonical_host(str(e[4][0]).partition("%")[0]) for e in found))
    first = [address for address in unique if (":" in address) == (":" in unique[0])]
    second = [address for address in unique if address not in first]
    return tuple(filter(None, itertools.chain(*itertools.zip_longest(first, second))))


def is_own(address: str) -> bool:
    """Tell whether an address is this machine's, as `ip route get` does. It sends nothing."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    packed = socket.inet_pton(family, address)
    route = struct.pack("=BB10xHH", family, 8 * len(packed), 4 + len(packed), _RTA_DST) + packed
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(struct.pack("=IHH8x", 16 + len(route), _RTM_GETROUTE, _NLM_F_REQUEST) + route)
        kind, route_type = struct.unpack_from("=4xH10x7xB", kernel.recv(4096))
    return bool(kind == _RTM_NEWROUTE and route_type == _RTN_LOCAL)
