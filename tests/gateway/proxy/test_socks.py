import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.gateway.proxy.socks import BadSocks, Reply, parse_greeting, parse_request
from claude_box.policy.hosts import canonical_host

names = st.from_regex(r"[a-zA-W]{1,20}(\.[a-zA-W]{1,20}){0,3}", fullmatch=True)
addresses = names.map(lambda name: (name, b"\3" + bytes([len(name)]) + name.encode())) | (
    st.ip_addresses().map(lambda ip: (str(ip), (b"\1" if ip.version == 4 else b"\4") + ip.packed))
)


@given(addresses, st.integers(1, 65535), st.binary(max_size=20))
def test_request_is_read_once_all_of_it_has_come(address, port, early):
    host, encoded = address
    request = b"\5\1\0" + encoded + port.to_bytes(2)
    assert parse_request(request + early) == (canonical_host(host), port, early)
    assert all(parse_request(request[:size]) is None for size in range(len(request)))


@given(st.sampled_from([b"", b"\5", b"\5\1\0\1", b"\5\1\0\3\4", b"\5\1\0\4"]), st.binary())
def test_any_bytes_give_a_canonical_host_a_wait_or_a_refusal(start, rest):
    data = start + rest
    with contextlib.suppress(BadSocks):
        following = parse_greeting(data)
        assert len(data) < 257 if following is None else data.endswith(following)
    with contextlib.suppress(BadSocks):
        request = parse_request(data)
        assert len(data) < 262 if request is None else canonical_host(request[0]) == request[0]


@pytest.mark.parametrize(
    ("request_bytes", "reply"),
    [
        (b"\5\2\0\1\1\1\1\1\0\x50", Reply.BAD_COMMAND),
        (b"\5\3\0\1\1\1\1\1\0\x50", Reply.BAD_COMMAND),
        (b"\5\1\0\2\1\1\1\1\0\x50", Reply.BAD_ADDRESS_TYPE),
        (b"\5\1\0\1\1\1\1\1\0\0", Reply.FAILED),
        (b"\5\1\0\3\0\0\x50", Reply.NOT_ALLOWED),
        (b"\5\1\0\3\x0ba\0.shop.org\0\x50", Reply.NOT_ALLOWED),
    ],
)
def test_bind_udp_and_bad_addresses_are_refused(request_bytes, reply):
    with pytest.raises(BadSocks) as refusal:
        parse_request(request_bytes)
    assert refusal.value.answer == reply.message


def test_client_must_offer_to_go_without_authentication():
    assert parse_greeting(b"\5\2\2\0more") == b"more"
    with pytest.raises(BadSocks):
        parse_greeting(b"\5\1\2")
