"""A method and path rule holds however a server reads the path."""

import posixpath
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.policy.egress import Egress
from claude_box.policy.hosts import RequestLine, parse_rule
from claude_box.policy.plan import Network
from claude_box.policy.profile import NetworkMode
from claude_box.policy.url_paths import read_path


@pytest.mark.parametrize(
    ("pattern", "path", "is_allowed", "is_denied"),
    [
        ("/api/*", "/api/a/b", True, True),
        ("/api/*", "/%61pi/x/../a", True, True),
        ("/api/*", "/api/@scope%2fname", True, True),
        ("/api/*", "/api", False, True),
        ("/api/*", "//api/a", False, True),
        ("/api/*", "/API;x/a", False, True),
        ("/api/*", "/x/../api/a", False, True),
        ("/api/*", "/%2561pi%5ca", False, True),
        ("/api/*", "/apiary", False, False),
        ("/p/a%2Fb/*", "/p/a%2fb/c", True, True),
        ("/r/*/issues", "/r/a/issues", True, True),
        ("/r/*/issues", "/r/a%2Fb/issues", False, True),
        ("/r/*/issues", "/r/a/b/issues", False, False),
        ("/a%2A", "/ab", False, False),
    ],
)
def test_allow_needs_every_reading_and_deny_any(pattern, path, is_allowed, is_denied):
    read = read_path(path)
    assert (read.is_within(pattern), read.may_be_within(pattern)) == (is_allowed, is_denied)


def test_what_servers_read_differently_is_ambiguous():
    paths = [
        "/%2e%2e/b",
        "/..;/b",
        "/..%2fb",
        "/..\\b",
        "//../b",
        "/../../b",
        "/%252e.",
        "/%00",
        "/%zz",
        "/%c0%ae",
        "/a#b",
        "/...",
    ]
    for path in (*paths, "/%EF%BC%8E%EF%BC%8E/b", "/%252561", "/" + "a" * 9000):
        assert read_path("/a" + path).ambiguity, path


@given(
    st.lists(
        st.sampled_from(["/", "/", "a", "api", ".", "..", "%2e", "%2F", "%25", "2e", ";", "\\"]),
        max_size=8,
    )
)
def test_allowed_path_stays_inside_on_a_server_that_decodes_and_resolves(parts):
    path = "/api/" + "".join(parts)
    if read_path(path).is_within("/api/*"):
        for seen in (path, unquote(path), unquote(unquote(path)).replace("\\", "/")):
            assert (posixpath.normpath(seen) + "/").startswith("/api/")


def test_rule_is_read_and_spelled_again():
    assert str(parse_rule("get, post  A.test:8/x/*")) == "GET,POST a.test:8/x/*"
    for bad in ("GTE a.test", "a.test/", "a.test/a?b", "a.test/../b", "a.test/**/b", "10.0.0.0/8"):
        with pytest.raises(ValueError):
            parse_rule(bad)


def test_unrestricted_network_does_not_widen_a_credential():
    egress = Egress(Network(NetworkMode.UNRESTRICTED, (parse_rule("GET a.test"),)))
    post = RequestLine("POST", read_path("/"))
    assert egress.decide("a.test", 443, post).verdict == "allow"
    with_token = egress._replace(credentialed=(parse_rule("a.test"),))
    assert with_token.decide("a.test", 443, post).verdict == "deny"
