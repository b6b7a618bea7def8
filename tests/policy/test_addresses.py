from ipaddress import IPv6Address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.policy.addresses import Reach, destination, reach_of

EXAMPLES = {
    Reach.LOCAL: "127.0.0.1 127.9.9.9 0.0.0.0 169.254.169.254 100.100.100.200 168.63.129.16 "
    "224.0.0.1 255.255.255.255 :: ::1 fe80::1 ff02::1 fd00:ec2::254",
    Reach.PRIVATE: "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 198.18.0.1 "
    "fd12::1 fec0::1 64:ff9b:1::1",
    Reach.PUBLIC: "1.1.1.1 172.32.0.1 100.128.0.1 223.255.255.255 2606:4700::1",
}


@pytest.mark.parametrize("reach", Reach)
def test_addresses_are_told_apart(reach):
    addresses = EXAMPLES[reach].split()
    assert {address: reach_of(address) for address in addresses} == dict.fromkeys(addresses, reach)


@given(st.ip_addresses(v=4) | st.ip_addresses(network="169.254.0.0/16"))
def test_ipv6_address_that_carries_an_ipv4_one_is_judged_as_that(address):
    six_to_four = IPv6Address(0x2002 << 112 | int(address) << 80 | 1)
    teredo = IPv6Address(0x2001 << 112 | int(address) ^ 0xFFFFFFFF)
    for carrier in (f"::ffff:{address}", f"64:ff9b::{address}", str(six_to_four), str(teredo)):
        assert destination(carrier) == str(address)
        assert reach_of(carrier) == reach_of(str(address))
