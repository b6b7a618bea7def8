"""The routes and nftables rules that turn a box's connections to the outside to its gateway.

They are in the box's own network namespace, which still has no interface but loopback. So they
only add a way to the gateway: without them, nothing leaves. For IPv4, as `ip` and `nft` put it:

    address add OWN dev lo;  route add default dev lo src OWN
    raw:     ip daddr 127.0.0.0/8 notrack
    nat:     ip daddr OWN accept
             meta l4proto tcp redirect to :PROXY_PORT
             ip daddr RESOLVER udp dport 53 redirect to :PROXY_PORT
    filter:  ip daddr != 127.0.0.0/8 ip daddr != OWN drop

All three chains are on the output hook, where a drop fails the sender's call at once. `notrack`
keeps the box's connections to its own servers out of the kernel's connection table.
"""

import contextlib
import socket
import struct
from typing import NamedTuple

from claude_box.engines import netlink
from claude_box.engines.interface import Shortfall, no_redirect
from claude_box.engines.netlink import APPEND, CREATE, NETFILTER, ROUTE, attribute, message, nested
from claude_box.policy.box_network import DNS_PORT, OWN_IPV4, OWN_IPV6, RESOLVER
from claude_box.policy.plan import PROXY_PORT

# The numbers are those of linux/rtnetlink.h and linux/netfilter/nf_tables.h.
_NEW_ADDRESS, _NEW_ROUTE = 20, 24
_IFA_LOCAL, _IFA_F_NODAD, _RTA_OIF, _RTA_PREFSRC = 2, 2, 4, 7
_LOOPBACK_INDEX, _MAIN_TABLE, _STATIC, _UNICAST, _LOCAL = 1, 254, 4, 1, 2
_BATCH_BEGIN, _BATCH_END, _NFTABLES = 16, 17, 10
_NEW_TABLE, _NEW_CHAIN, _NEW_RULE = (_NFTABLES << 8 | each for each in (0, 3, 6))
_OUTPUT_HOOK = 3
_VERDICT_REGISTER, _REGISTER = 0, 1
_NETWORK_HEADER, _TRANSPORT_HEADER, _L4PROTO = 1, 2, 16
_DROP, _ACCEPT = 0, 1
_TABLE = b"claude-box\0"


class _Family(NamedTuple):
    number: socket.AddressFamily
    own: bytes
    loopback_prefix: bytes
    destination_offset: int
    """Where the destination is in a packet's header."""
    route_type: int


_IPV4 = _Family(socket.AF_INET, socket.inet_aton(OWN_IPV4), b"\x7f", 16, _UNICAST)
# IPv6 takes a unicast route through loopback for an order to reject.
_IPV6 = _Family(
    socket.AF_INET6, socket.inet_pton(socket.AF_INET6, OWN_IPV6), bytes(15) + b"\1", 24, _LOCAL
)


def requests(*, ipv6: bool) -> list[tuple[int, bytes]]:
    """Return what to send, for `netlink.send`. No route is added unless the rules were taken."""
    families = (_IPV4, _IPV6) if ipv6 else (_IPV4,)
    batch = struct.pack("!BxH", socket.AF_UNSPEC, _NFTABLES)
    tables = b"".join(map(_table, families))
    return [
        (NETFILTER, message(_BATCH_BEGIN, 0, batch) + tables + message(_BATCH_END, 0, batch)),
        (ROUTE, b"".join(map(_routing, families))),
    ]


def set_up() -> list[socket.socket]:
    """Redirect this process's network, and return the sockets of its `Redirect`.

    There are none if the kernel refuses.
    """
    sockets = [socket.socket(type=socket.SOCK_DGRAM)]
    sockets[0].bind(("127.0.0.1", PROXY_PORT))
    with contextlib.suppress(OSError):  # The host has turned IPv6 off.
        sockets.append(socket.create_server(("::1", PROXY_PORT), family=socket.AF_INET6))
    try:
        netlink.send(requests(ipv6=len(sockets) > 1))
    except OSError:
        return []
    return sockets


def shortfall(problem: str = "the kernel refused the rules that redirect them") -> Shortfall:
    return no_redirect(f"{problem}; they need its nf_tables, nft_ct, nft_chain_nat and nft_redir")


def _routing(family: _Family) -> bytes:
    address = struct.pack(
        "=BBBxI", family.number, 8 * len(family.own), _IFA_F_NODAD, _LOOPBACK_INDEX
    )
    route = struct.pack("=B3xBBxB4x", family.number, _MAIN_TABLE, _STATIC, family.route_type)
    device = attribute(_RTA_OIF, struct.pack("=I", _LOOPBACK_INDEX))
    # IPv6 picks the source by itself, and would refuse an address that is not yet in use.
    source = attribute(_RTA_PREFSRC, family.own) if family is _IPV4 else b""
    return message(_NEW_ADDRESS, CREATE, address, attribute(_IFA_LOCAL, family.own)) + message(
        _NEW_ROUTE, CREATE, route, device, source
    )


def _table(family: _Family) -> bytes:
    def goes_to(prefix: bytes) -> bytes:
        return _payload_is(_NETWORK_HEADER, family.destination_offset, prefix)

    port = _expression(b"immediate", _number(1, _REGISTER), _data(2, PROXY_PORT.to_bytes(2)))
    redirect = port + _expression(b"redir", _number(1, _REGISTER))
    to_loopback = goes_to(family.loopback_prefix)
    stays = goes_to(family.own) + _verdict(_ACCEPT)
    nat = [stays, _protocol_is(socket.IPPROTO_TCP) + redirect]
    if family is _IPV4:
        query = _protocol_is(socket.IPPROTO_UDP) + goes_to(socket.inet_aton(RESOLVER))
        nat.append(query + _payload_is(_TRANSPORT_HEADER, 2, DNS_PORT.to_bytes(2)) + redirect)
    # name, type, priority, rules
    chains = (
        (b"raw\0", b"filter\0", -300, [to_loopback + _expression(b"notrack")]),
        (b"nat\0", b"nat\0", -100, nat),
        (b"filter\0", b"filter\0", 0, [to_loopback + _verdict(_ACCEPT), stays, _verdict(_DROP)]),
    )
    table = struct.pack("B3x", family.number) + attribute(1, _TABLE)
    messages = [message(_NEW_TABLE, CREATE, table)]
    for name, kind, priority, rules in chains:
        hook = nested(4, _number(1, _OUTPUT_HOOK), _number(2, priority))
        messages.append(
            message(_NEW_CHAIN, CREATE, table, attribute(3, name), hook, attribute(7, kind))
        )
        messages += [
            message(_NEW_RULE, CREATE | APPEND, table, attribute(2, name), nested(4, rule))
            for rule in rules
        ]
    return b"".join(messages)


def _payload_is(header: int, offset: int, value: bytes) -> bytes:
    place = (_number(2, header), _number(3, offset), _number(4, len(value)))
    return _expression(b"payload", _number(1, _REGISTER), *place) + _equals(value)


def _protocol_is(protocol: int) -> bytes:
    load = _expression(b"meta", _number(1, _REGISTER), _number(2, _L4PROTO))
    return load + _equals(bytes([protocol]))


def _equals(value: bytes) -> bytes:
    return _expression(b"cmp", _number(1, _REGISTER), _number(2, 0), _data(3, value))


def _verdict(code: int) -> bytes:
    verdict = nested(2, nested(2, _number(1, code)))
    return _expression(b"immediate", _number(1, _VERDICT_REGISTER), verdict)


def _expression(name: bytes, *attributes: bytes) -> bytes:
    return nested(1, attribute(1, name + b"\0"), nested(2, *attributes))


def _data(kind: int, value: bytes) -> bytes:
    return nested(kind, attribute(1, value))


def _number(kind: int, value: int) -> bytes:
    return attribute(kind, value.to_bytes(4, signed=True))
