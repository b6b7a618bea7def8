"""The box's name server and its table, with no sockets."""

import socket
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.gateway.dns.messages import Code, Type, encode_name, encode_query, parse_query
from claude_box.gateway.dns.names import NameTable
from claude_box.gateway.dns.server import NameServer
from claude_box.policy.addresses import Reach, reach_of

LABELS = st.text("abcXYZ09-_", min_size=1, max_size=63)
NAMES = st.lists(LABELS, max_size=3).map(lambda labels: ".".join([*labels, "test"]))


def name_server(pinned=()):
    unserved = []
    server = NameServer(NameTable(100), pinned, lambda *query: unserved.append(query))
    return server, unserved


def ask(server, name, kind=Type.A):
    """The reply's code, and its record's data if it has one."""
    query = encode_query(name, kind)
    reply = server.answer(query)
    assert reply[12 : len(query)] == query[12:]
    return reply[3] & 15, reply[len(query) + 12 :] if reply[7] else None


@given(NAMES, st.integers(0, 65535), st.binary(max_size=20))
def test_a_query_is_read_as_it_was_written_whatever_follows_it(name, kind, rest):
    query = parse_query(encode_query(name, kind) + rest)
    assert (b".".join(query.labels).decode(), query.type) == (name, kind)


@given(NAMES, st.data())
def test_a_query_that_is_cut_short_is_never_given_an_address(name, data):
    query = encode_query(name, Type.A)
    reply = name_server()[0].answer(query[: data.draw(st.integers(0, len(query) - 1))])
    assert reply == b"" or (reply[3] & 15, len(reply)) == (Code.FORMAT_ERROR, 12)


@given(st.lists(NAMES, max_size=10))
def test_each_name_has_one_address_which_leads_back_to_it(names):
    server, _ = name_server()
    for name in names * 2:
        address = socket.inet_ntoa(ask(server, name)[1])
        assert reach_of(address) is Reach.PRIVATE
        assert server.names.name_at(address) == name.lower()
        reverse = ".".join(reversed(address.split("."))) + ".in-addr.arpa"
        assert ask(server, reverse, Type.PTR) == (Code.NO_ERROR, encode_name(name.lower()))


@pytest.mark.parametrize(
    ("name", "kind", "answer"),
    [
        ("shop.test", Type.AAAA, (Code.NO_ERROR, None)),
        ("shop.test", Type.HTTPS, (Code.NO_ERROR, None)),
        ("app.localhost", Type.A, (Code.NO_ERROR, b"\x7f\0\0\1")),
        ("nothing.invalid", Type.A, (Code.NO_SUCH_NAME, None)),
        ("pinned.invalid", Type.A, (Code.NO_ERROR, bytes([198, 18, 1, 1]))),
        ("9.9.18.198.in-addr.arpa", Type.PTR, (Code.NO_SUCH_NAME, None)),
        ("0x7f.1", Type.A, (Code.NO_SUCH_NAME, None)),
        ("a\x1b[2J.test", Type.A, (Code.NO_SUCH_NAME, None)),
        ("::1", Type.A, (Code.NO_SUCH_NAME, None)),
    ],
)
def test_special_names_and_types(name, kind, answer):
    server, unserved = name_server(pinned=("pinned.invalid",))
    assert (ask(server, name, kind), unserved) == (answer, [])


def test_a_record_that_cannot_be_served_is_an_error_and_is_reported():
    server, unserved = name_server()
    assert ask(server, "_db._tcp.shop.test", 33) == (Code.NOT_IMPLEMENTED, None)
    assert unserved == [("_db._tcp.shop.test", "SRV")]


@pytest.mark.parametrize("name", [b"\xc0\x0c", b"\x40" + b"a" * 64 + b"\0", b"\1a" * 128 + b"\0"])
def test_a_compressed_or_oversized_name_is_malformed(name):
    query = struct.pack("!6H", 1, 0, 1, 0, 0, 0) + name + b"\0\1\0\1"
    assert name_server()[0].answer(query)[3] & 15 == Code.FORMAT_ERROR


def test_a_flood_of_names_forgets_the_unused_and_never_takes_an_address_in_use():
    table = NameTable(10)
    used, unused = table.address_of("used.test"), table.address_of("unused.test")
    for number in range(140_000):  # More than the range holds.
        assert table.address_of(f"n{number}.test") != used
        assert table.name_at(used) == "used.test"
        if number == 1000:
            assert table.name_at(unused) is None
