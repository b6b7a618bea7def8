"""How far an IP address reaches: this machine, its private networks, or the internet.

The tables are spelled out because `ipaddress.is_global` differs between Python releases, and
does not look inside an IPv6 address that carries an IPv4 one.
"""

from enum import IntEnum
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network


class Reach(IntEnum):
    """In rising order of what it takes to be allowed."""

    PUBLIC = 0
    PRIVATE = 1
    LOCAL = 2


_LOCAL = (
    "0.0.0.0/8",  # Linux connects 0.0.0.0 to this machine.
    "127.0.0.0/8",
    "169.254.0.0/16",
    "224.0.0.0/3",  # Multicast, reserved and broadcast.
    "::/127",
    "fe80::/10",
    "ff00::/8",
    # Cloud metadata services that are not link-local.
    "100.100.100.200/32",
    "168.63.129.16/32",
    "192.0.0.192/32",
    "fd00:ec2::/32",
    "fd20:ce::254/128",
)
_PRIVATE = (
    "10.0.0.0/8",
    "100.64.0.0/10",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.0.2.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "198.51.100.0/24",
    "203.0.113.0/24",
    "2001::/23",
    "2001:db8::/32",
    # All that is outside the global unicast range, 2000::/3.
    "::/3",
    "4000::/2",
    "8000::/1",
)
_RANGES = tuple(
    (ip_network(text), reach)
    for reach, texts in ((Reach.LOCAL, _LOCAL), (Reach.PRIVATE, _PRIVATE))
    for text in texts
)
# Mapped, translated and NAT64 addresses: each ends in the IPv4 address that it leads to.
_CARRIERS = tuple(map(ip_network, ("::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96")))


def destination(address: str) -> str:
    """Where an address leads: the IPv4 address that an IPv6 one carries, or else itself."""
    parsed = ip_address(address)
    if isinstance(parsed, IPv4Address):
        return address
    return str(_carried(parsed) or parsed)


def reach_of(address: str) -> Reach:
    parsed = ip_address(destination(address))
    return next((reach for network, reach in _RANGES if parsed in network), Reach.PUBLIC)


def _carried(address: IPv6Address) -> IPv4Address | None:
    compatible = 1 < int(address) < 1 << 32
    if compatible or any(address in network for network in _CARRIERS):
        return IPv4Address(address.packed[-4:])
    return address.teredo[1] if address.teredo else address.sixtofour
