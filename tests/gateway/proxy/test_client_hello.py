import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.gateway.failures import Malformed
from claude_box.gateway.proxy.client_hello import MAX_SIZE, Opening
from claude_box.policy.hosts import canonical_host
from tests.support.gateway import client_hello, in_records

REAL = client_hello("Shop.Test")


def vector(size, content):
    return len(content).to_bytes(size) + content


def server_names(*names):
    return b"\0\0" + vector(2, vector(2, b"".join(b"\0" + vector(2, name) for name in names)))


def hello_with(extensions):
    body = b"\3\3" + bytes(32) + b"\0" + vector(2, b"\x13\1") + b"\1\0" + vector(2, extensions)
    return b"\x16\3\1" + vector(2, b"\1" + vector(3, body))


def read(data):
    opening = Opening()
    assert opening.feed(data)
    return opening.server_name


@given(st.integers(1, 600), st.integers(1, 600))
def test_name_is_found_however_the_hello_is_cut(record_size, segment_size):
    data, opening = in_records(REAL, record_size), Opening()
    *first, last = (data[at : at + segment_size] for at in range(0, len(data), segment_size))
    assert not any(opening.feed(segment) for segment in first)
    assert opening.feed(last)
    assert (opening.server_name, opening.data) == ("shop.test", data)


@given(st.lists(st.tuples(st.integers(0, len(REAL) - 1), st.integers(0, 255)), max_size=6))
def test_damaged_hello_gives_a_canonical_name_a_wait_or_a_refusal(changes):
    data, opening = bytearray(REAL), Opening()
    for position, value in changes:
        data[position] = value
    with contextlib.suppress(Malformed):
        opening.feed(bytes(data))
        assert opening.server_name is None or canonical_host(opening.server_name)
    assert opening.data == data


@given(st.binary(max_size=80))
def test_any_extensions_give_a_name_that_is_in_them_or_a_refusal(extensions):
    with contextlib.suppress(Malformed):
        assert read(hello_with(extensions + server_names(b"shop.test"))) in ("shop.test", None)


@pytest.mark.parametrize("data", [b"SSH-2.0-x\r\n", b"G", b"\0", b"\x16\0\0\0\0\0", b"\x14\1"])
def test_other_protocols_pass_at_once(data):
    assert read(data) is None


def test_hello_without_a_name_has_none():
    assert read(client_hello(None)) is None


def test_odd_record_version_does_not_hide_the_name():
    assert read(b"\x16\0\0" + REAL[3:]) == "shop.test"


@pytest.mark.parametrize(
    "data",
    [
        hello_with(server_names(b"shop.test") + server_names(b"evil.test")),
        hello_with(server_names(b"shop.test", b"evil.test")),
        hello_with(server_names(b"evil.test\0.shop.test")),
        hello_with(server_names("ｓhop.test".encode())),
        hello_with(server_names(b"")),
        b"\x15\3\3\0\2\1\x5a" + REAL,
        b"\x16\3\1\0\0" + REAL,
        in_records(REAL, 100)[:105] + b"\x14\3\3\0\1\1" + in_records(REAL, 100)[105:],
        in_records(b"\x16\3\1..\1\xff\xff\xff" + bytes(MAX_SIZE), 1000),
    ],
    ids=range(9),
)
def test_hello_that_could_be_read_in_two_ways_or_is_too_large_is_refused(data):
    assert read(hello_with(server_names(b"shop.test"))) == "shop.test"
    with pytest.raises(Malformed):
        read(data)
