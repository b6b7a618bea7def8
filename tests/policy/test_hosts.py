import contextlib
import ipaddress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.policy.hosts import HostRule, canonical_host, is_address, parse_rule

labels = st.from_regex(r"[a-w][a-z0-9-]{0,8}", fullmatch=True)
names = st.lists(labels, min_size=1, max_size=4).map(".".join)
ports = st.integers(1, 65535)
hosts = names | st.ip_addresses().map(lambda address: canonical_host(str(address)))
host_like = st.text() | st.text("0123456789abfxX.:[]%*-_ \0\n。ßİ１", max_size=24)


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("GitHub.COM.", "github.com"),
        ("Bücher.example", "xn--bcher-kva.example"),
        ("faß.example", "xn--fa-hia.example"),
        ("ｅxample。org", "example.org"),
        ("my_host.example", "my_host.example"),
        *((text, "127.0.0.1") for text in ("2130706433", "0x7f.1", "0177.0.0.1", "127.1.")),
        ("１２７.０.０.１", "127.0.0.1"),
        ("[::FFFF:7f00:1]", "127.0.0.1"),
        ("[0:0:0:0:0:0:0:1]", "::1"),
    ],
)
def test_every_spelling_of_a_host_becomes_one(text, canonical):
    assert canonical_host(text) == canonical


@pytest.mark.parametrize(
    "text",
    [
        *("", ".", "a..b", "a.b..", ".a", "a b", "a/b", "user@a", "a%2eb", "a\\b", "[a.b]"),
        *("evil.test\0.shop.test", "shop.test\n", "shop.test\r\nX: y", "\x1b[2J", "a\u202eb"),
        *("1.2.3.4.5", "256.1.1.1", "shop.1", "09.1.1.1", "4294967296", "1.2.3.4 x"),
        *("fe80::1%lo", "::g", "a" * 64, "a." * 127 + "a"),
    ],
)
def test_what_is_no_host_is_refused_with_a_reason(text):
    with pytest.raises(ValueError, match=r"\w+ \w+"):
        canonical_host(text)


@pytest.mark.parametrize(
    "text",
    ["*", "*.", "a.*.b", "*a.b", "*.*.b", "*.1.2.3.4", "a:0", "a:65536", "a:", "a:+1", "a:１"],
)
def test_bad_rule_is_refused(text):
    with pytest.raises(ValueError):
        parse_rule(text)


def test_url_or_range_as_a_rule_is_told_the_right_form():
    for text in ("https://github.com", "10.0.0.0/8"):
        with pytest.raises(ValueError, match=r"HOST\[:PORT\]"):
            parse_rule(text)


@given(host_like)
def test_any_text_is_refused_or_gives_a_stable_and_harmless_spelling(text):
    try:
        host = canonical_host(text)
    except ValueError:
        return
    assert canonical_host(host) == host
    assert set(host) <= set("abcdefghijklmnopqrstuvwxyz0123456789._-:")
    if is_address(host):
        assert str(ipaddress.ip_address(host)) == host


@given(host_like)
def test_any_text_is_refused_or_gives_a_rule_that_reads_back(text):
    with contextlib.suppress(ValueError):
        rule = parse_rule(text)
        assert parse_rule(str(rule)) == rule


@given(st.ip_addresses(v=4))
def test_numeric_spellings_of_an_address_agree(address):
    number, (first, *_) = int(address), address.packed
    octal = ".".join(f"0{byte:o}" for byte in address.packed)
    spellings = [str(number), hex(number), octal, f"{first}.{number % 2**24}", f"::ffff:{address}"]
    assert {canonical_host(text) for text in spellings} == {str(address)}


@given(hosts, st.none() | ports)
def test_rule_reads_back_from_its_spelling(host, port):
    assert parse_rule(str(HostRule(host, port)).upper()) == HostRule(host, port)


@given(names, labels)
def test_wildcard_covers_what_is_below_a_domain_and_nothing_else(domain, label):
    rule = parse_rule(f"*.{domain}")
    assert rule.allows(f"{label}.{domain}", 443)
    assert rule.allows(f"{label}.{label}.{domain}", 443)
    assert not rule.allows(domain, 443)
    assert not rule.allows(f"x{domain}", 443)
    assert not rule.allows(f"{label}.{domain}.x", 443)


@given(hosts, ports)
def test_rule_with_no_port_allows_the_web_ports_and_denies_all(host, port):
    assert HostRule(host).allows(host, port) == (port in (80, 443))
    assert HostRule(host).denies(host, port)
    assert HostRule(host, 22).allows(host, port) == HostRule(host, 22).denies(host, port)
    assert HostRule(host, 22).allows(host, port) == (port == 22)
