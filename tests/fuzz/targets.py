"""For each parser: what must hold for any bytes, inputs to start from, and words to try."""

import contextlib
import ipaddress
import json
import posixpath
import re
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from claude_box.agents.claude.hooks import parse_hook
from claude_box.config.amend import amended
from claude_box.config.document import comments, decode
from claude_box.config.schema import Layer, read_layer, write_layer
from claude_box.config.settings import SETTINGS
from claude_box.control import messages
from claude_box.errors import UsageError
from claude_box.folders import shipped
from claude_box.gateway.dns.messages import MAX_REPLY, encode_query
from claude_box.gateway.dns.names import NameTable
from claude_box.gateway.dns.server import NameServer
from claude_box.gateway.failures import Malformed
from claude_box.gateway.http.targets import parse_connect, parse_url
from claude_box.gateway.proxy import socks
from claude_box.gateway.proxy.client_hello import MAX_SIZE, Opening
from claude_box.host import dotenv
from claude_box.host.masking import mask
from claude_box.policy.hosts import canonical_host, is_address, join_host_port, parse_rule
from claude_box.policy.injection import placeholder
from claude_box.policy.profile import Profile
from tests.fuzz import github, inspection
from tests.support.gateway import client_hello, in_records

PROFILE = Path("/srv/profiles/shop.yaml")
ADDITION = Profile(allow=("*.b.test",), pids=7, env={"A": None}, settings={"a": {"b": [1]}})


@dataclass(frozen=True)
class Target:
    check: Callable[[bytes], None]
    seeds: tuple[bytes, ...]
    words: tuple[bytes, ...]


def assert_canonical(host):
    """It has one spelling, and the resolver takes it for an address exactly if the rules do."""
    assert canonical_host(host) == host
    assert re.fullmatch(r"[a-z0-9._:-]{1,253}", host)
    if is_address(host):
        assert str(ipaddress.ip_address(host)) == host
    else:
        with contextlib.suppress(OSError):
            raise AssertionError(f"the resolver reads {host} as {socket.inet_aton(host)!r}")


def check_dns(data):
    """Any bytes get silence or a small reply to them, and only a canonical name is remembered."""
    names = NameTable(4)
    reply = NameServer(names, (), lambda name, _: assert_canonical(name)).answer(data)
    if len(data) < 12 or data[2] & 0x80:
        assert reply == b""
        return
    assert 12 <= len(reply) <= MAX_REPLY and reply[:2] == data[:2] and reply[2] & 0x80
    if name := names.name_at("198.18.1.1"):
        assert_canonical(name)
        assert not is_address(name)
        assert data[12:].lower().startswith(encode_query(name, 1)[12:])
        assert reply.endswith(bytes([0, 4, 198, 18, 1, 1]))


def check_socks(data):
    try:
        request = socks.parse_greeting(data)
        if request is None:
            assert len(data) < 257
            return
        assert data[0] == 5 and data[2 + data[1] :] == request
        parsed = socks.parse_request(request)
    except socks.BadSocks as refusal:
        assert refusal.answer[0] == 5 and refusal.answer[1] != 0
        return
    if parsed is None:
        assert len(request) < 262
        return
    host, port, early = parsed
    assert_canonical(host)
    whole = request[: len(request) - len(early)]
    assert whole + early == request and whole[:2] == b"\5\1"
    assert port == int.from_bytes(whole[-2:]) > 0
    assert socks.parse_request(whole) == (host, port, b"")
    assert socks.parse_request(whole[:-1]) is None


def _opened(data, segment):
    opening = Opening()
    try:
        for at in range(0, len(data), segment):
            if opening.feed(data[at : at + segment]):
                assert data.startswith(opening.data)
                return "told", opening.server_name
    except Malformed:
        return "refused", None
    assert len(data) <= MAX_SIZE
    return "waiting", None


def check_client_hello(data):
    """How the bytes are cut never changes the name, and the name is one that was sent."""
    _, name = outcome = _opened(data, len(data) or 1)
    assert _opened(data, 1) == _opened(data, 7) == outcome
    if name is None:
        return
    assert_canonical(name)
    handshake, rest = b"", data
    while len(rest) >= 5:
        end = 5 + int.from_bytes(rest[3:5])
        handshake, rest = handshake + rest[5:end], rest[end:]
    assert is_address(name) or name.encode() in handshake.lower()
    assert _opened(in_records(data[:5] + handshake, 9), 100) == outcome


def check_hosts(data):
    """A host means the same in a rule, in a CONNECT and in a URL."""
    text = data.decode(errors="surrogateescape")
    with contextlib.suppress(Malformed):
        if connect := parse_connect(b"CONNECT %b HTTP/1.1\r\n\r\n" % data, 1 << 16):
            assert_canonical(connect[0])
    with contextlib.suppress(Malformed):
        assert_canonical(parse_url(b"http://" + data).host)
    try:
        rule = parse_rule(text)
    except ValueError as error:
        assert type(error) is ValueError  # Its own reason, and not a library's.
        return
    assert_canonical(rule.host)
    assert parse_rule(str(rule)) == rule
    port = rule.port or 443
    assert rule.allows(rule.host, port) == rule.denies(rule.host, port) == (not rule.wildcard)
    authority = join_host_port(rule.host, port).encode()
    connect = parse_connect(b"CONNECT %b HTTP/1.1\r\n\r\n" % authority, 1 << 16)
    url = parse_url(b"https://%b/" % authority)
    assert connect[:2] == (url.host, url.port) == (rule.host, port)


def _framed(frame):
    kind, length = messages.parse_header(frame[: messages.HEADER.size])
    assert length == len(frame) - messages.HEADER.size
    return messages.parse_body(kind, frame[messages.HEADER.size :])


def check_messages(data):
    """The first byte is the kind. What is accepted has its declared types and reads back."""
    body = data[1:]
    try:
        message = _framed(messages.HEADER.pack(data[0] if data else 0, len(body)) + body)
    except messages.BadMessage as error:
        assert str(error).isprintable()
        return
    assert _framed(messages.encode(message)) == message
    for name, value in vars(message).items():
        if type(message).__annotations__[name] == tuple[str, ...]:
            assert type(value) is tuple and all(type(word) is str for word in value)
        else:
            assert type(value) is type(message).__annotations__[name]


def check_hooks(data):
    try:
        hook = parse_hook(data, "/home/ada")
    except ValueError:
        return
    payload = json.loads(data)
    assert hook.event == payload["hook_event_name"]
    assert all(len(text) <= 200 for text in (hook.tool, hook.conversation, hook.call_id))
    assert all(path.startswith("/") for path in hook.paths)
    assert len({posixpath.normpath(path) for path in hook.paths}) <= 1
    if hook.tool in ("Read", "Write", "Edit", "Glob"):
        assert hook.paths and hook.writes == (hook.tool in ("Write", "Edit"))
    assert hook.host is None or (len(hook.host) <= 253 and not set(hook.host) & set("@/?#"))


def check_profiles(data):
    """A file is refused with its name and line, or it loads, and saving it loses nothing."""
    try:
        layer = read_layer(decode(data, PROFILE), PROFILE)
    except UsageError as error:
        assert re.match(rf"{PROFILE}:[1-9]\d*: .", str(error), re.DOTALL)
        return
    assert read_layer(decode(write_layer(layer).encode(), PROFILE), PROFILE) == layer
    text, wanted = decode(data, PROFILE), Layer(layer.profile.merged(ADDITION), "review")
    changed = amended(text, PROFILE, wanted)
    assert read_layer(changed, PROFILE) == wanted
    assert set(comments(changed)) >= set(comments(text.lstrip("\ufeff")))


def check_dotenv(data):
    """The parts come in order. The masked text parses whole, and holds no other value."""
    text, end = dotenv.decode(data), 0
    for part in dotenv.parse(text):
        assert end <= part.start <= part.end <= len(text)
        end = part.end
    masked = mask(text)
    masked.text.encode()
    values = {getattr(part, "value", None) for part in dotenv.parse(text)}
    for part in dotenv.parse(masked.text):
        if isinstance(part, dotenv.Assignment):
            assert part.value in values or part.value == placeholder(part.key)
            assert re.fullmatch(r"[\w:/.@+?=${}\[\]-]*", part.value)
        else:
            assert part.is_comment
    again = mask(masked.text)
    assert again.keys == masked.keys
    assert dotenv.assignments(again.text).keys() == dotenv.assignments(masked.text).keys()


def _hook(tool, **arguments):
    payload = {"hook_event_name": "PreToolUse", "session_id": "a", "tool_use_id": "b"}
    payload |= {"cwd": "/workspace", "tool_name": tool, "tool_input": arguments}
    return json.dumps(payload).encode()


def _words(text):
    return tuple(word.encode() for word in text.split())


_JSON = _words(r'null true [] {} "" -1 1e999 NaN \ud800 \u0000 9223372036854775808')
_HELLO = client_hello("Shop.Test")
_MESSAGES = (
    messages.Stdin(b"ls\n"),
    messages.Stop(),
    messages.Allow("shop.test:22", True),
    messages.Attach(80, 24),
    messages.Exec(("sh", "-c", "é"), False, 80, 24),
    messages.Failed(("no",), 2),
    messages.Exited(0, ("done",)),
)
_PROFILES = (
    b"version: 1\nextends: dev\nworkspace: {path: ~/shop, mode: rw}\n",
    b"# a\nmounts: # b\n  - {path: ../docs, mode: ro, name: docs}\n",
    b"paths:\n  - {path: '/mnt/**/[a-z]*.csv', label: secret}\n  - {path: a/, access: hide}\n",
    b"network:\r\n  allow: [github, '*.a.test:22']\r\n  hosts: {a.test: '::1'}\r\n  publish: 80",
    b"limits: {memory: 4GiB, pids: none, timeout: 1h30m}\npolicy: {tools: {mcp__*: ask}}\n",
    b"env: {A: &a no, B: *a, C: } # a\nclaude:\n  settings: {a: [1, 2.5, null, {b: true}]}\n",
    "description: |\n  Café\n".encode("utf-16"),
    *(file.read_bytes() for file in sorted(shipped("profiles").glob("*.yaml"))),
)

TARGETS = {
    "socks": Target(
        check_socks,
        (
            b"\5\1\0\5\1\0\3\x09Shop.Test\1\xbbearly",
            b"\5\2\2\0\5\1\0\1\x7f\0\0\1\0\x50",
            b"\5\1\0\5\1\0\4" + bytes(10) + b"\xff\xff\x0a\0\0\1\0\x16",
        ),
        _words("0x7f ::ffff: . ü 。"),
    ),
    "client-hello": Target(
        check_client_hello,
        (_HELLO, in_records(_HELLO, 100), client_hello(None), b"SSH-2.0-x\r\n"),
        (b"\x16\3\1", b"\0\0\0\6\0\4\0\0\1a"),
    ),
    "dns": Target(
        check_dns,
        (
            encode_query("Shop.Test", 1),
            encode_query("_db._tcp.shop.test", 33),
            encode_query("1.1.18.198.in-addr.arpa", 12),
            encode_query(".".join(["a" * 63] * 3 + ["a" * 61]), 1) + b"\0\0\x29\x10" + bytes(7),
        ),
        (b"\xc0\x0c", b"\0", b"\1.", b"\x3f", b"\x40", b"\x09localhost", b"\7invalid", b"\0\x1c"),
    ),
    **{name: Target(*row) for name, row in (inspection.ROWS | github.ROWS).items()},
    "hosts": Target(
        check_hosts,
        _words("GitHub.COM. *.a.test:22 Bücher.example 0x7f.1 [::ffff:1.2.3.4]:80 １.０"),
        _words("*. xn-- 0x :: ::ffff: [ ]: %lo 。 ． ： ß İ \u00ad \u200d ⒈ א"),
    ),
    "messages": Target(
        check_messages,
        tuple(frame[:1] + frame[5:] for frame in map(messages.encode, _MESSAGES)),
        _JSON,
    ),
    "hooks": Target(
        check_hooks,
        (
            _hook("Read", file_path="link/../a"),
            _hook("Write", file_path="~/.bashrc"),
            _hook("Glob", path="src", pattern="../**/*.{a,b}"),
            _hook("WebFetch", url="https://ada@[::1]:8/a?b#c"),
            b'{"hook_event_name": "Stop", "background_tasks": [1]}',
        ),
        _JSON + _words("// /../ ~/ Edit Grep mcp__"),
    ),
    "dotenv": Target(
        check_dotenv,
        (
            b"# The server\nexport PORT=3000 # web\nURL='http://localhost/a'\n# OLD_KEY=a1\n",
            b'\xef\xbb\xbfPEM="-----BEGIN\r\nabc=\r\n\\""\r\nA: `b`\r\nB = ${A}',
            "A=\nb c\n".encode("utf-16"),
        ),
        (*_words("' \" ` \\ # = << ${ } true localhost"), b"\n", b"\r", b"export "),
    ),
    "profiles": Target(
        check_profiles,
        _PROFILES,
        tuple(f"{part}: ".encode() for setting in SETTINGS for part in setting.key.split("."))
        + _words(r"&a *a << !!int !!null !%ff %TAG --- \ud800 \U \0 ~ .. 1e999 none"),
    ),
}
