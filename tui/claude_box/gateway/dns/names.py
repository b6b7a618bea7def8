"""Gives each name that a box asks for an address, by which its connections are known again."""

import socket
from collections import OrderedDict

from claude_box.policy.box_network import FIRST_FOR_NAMES, LAST_FOR_NAMES

_FIRST, _LAST = (
    int.from_bytes(socket.inet_aton(each)) for each in (FIRST_FOR_NAMES, LAST_FOR_NAMES)
)


class NameTable:
    """Holds the `size` names that were used last.

    Addresses are given out in turn, so one that a program has cached leads nowhere, and not to
    another name, until the whole range has gone round.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._addresses: OrderedDict[str, str] = OrderedDict()
        self._names: dict[str, str] = {}
        self._last = _LAST

    def address_of(self, name: str) -> str:
        if name not in self._addresses:
            if len(self._addresses) >= self._size:
                del self._names[self._addresses.popitem(last=False)[1]]
            address = self._addresses[name] = self._free_address()
            self._names[address] = name
        self._addresses.move_to_end(name)
        return self._addresses[name]

    def name_at(self, address: str) -> str | None:
        if name := self._names.get(address):
            self._addresses.move_to_end(name)
        return name

    def _free_address(self) -> str:
        while True:
            self._last = self._last + 1 if self._last < _LAST else _FIRST
            address = socket.inet_ntoa(self._last.to_bytes(4))
            # Some programs take an address that ends in 0 or 255 for a whole network's.
            if address not in self._names and self._last & 255 not in (0, 255):
                return address
