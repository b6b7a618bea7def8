"""What must hold, for any bytes, of the parsers that read an inspected connection."""

import contextlib
import gzip
import posixpath
import re
from urllib.parse import unquote

import h11

from claude_box.gateway.failures import Unreachable
from claude_box.gateway.http import ranges
from claude_box.gateway.http.content_coding import body_filter
from claude_box.gateway.http.redaction import Redaction
from claude_box.gateway.http.targets import Url
from claude_box.gateway.http.websocket import MessageFilter
from claude_box.gateway.inspection.credentials import inject, read_secrets, used_in
from claude_box.gateway.inspection.request import Request, host_agrees
from claude_box.policy.injection import Credential, placeholder
from claude_box.policy.url_paths import read_path

VALUE, TOKEN = b"made-up-secret", placeholder("KEY").encode()
SECRETS = list(read_secrets([Credential("KEY", (), VALUE.decode)]))


def check_path(data):
    path = read_path(text := data.decode("latin-1"))
    assert bool(path.readings) != bool(path.ambiguity)
    if path.is_within("/api/*"):
        assert path.may_be_within("/api/*")
        for seen in (text, unquote(text), unquote(unquote(text)).replace("\\", "/")):
            assert (posixpath.normpath(seen) + "/").startswith("/api/")


def check_request(data):
    """With the value in it, a request is still valid, and has the same headers."""
    connection = h11.Connection(h11.SERVER)
    connection.receive_data(data)
    head = None
    with contextlib.suppress(h11.RemoteProtocolError):
        head = connection.next_event()
    if not isinstance(head, h11.Request):
        return
    url = Url(True, "a.test", 443, head.target)
    request = Request(None, head, url, None)
    assert "?" not in request.line.path.text and request.line.path.text.isascii()
    assert not host_agrees(head, url) or b"host" in dict(head.headers)
    headers, _ = inject(request.headers, used_in(request.headers, SECRETS))
    assert [name for name, _ in headers] == [name for name, _ in request.headers]
    h11.Request(method=head.method, target=head.target, headers=headers, http_version="1.0")


def check_frames(data):
    """Frames come out the same however they are cut, and differ only by blanks."""
    with contextlib.suppress(Unreachable):
        whole, cut = (MessageFilter(Redaction(VALUE)) for _ in range(2))
        passed = whole.feed(data)
        assert passed == b"".join(cut.feed(bytes([byte])) for byte in data)
        assert all(new in (old, ord("*")) for new, old in zip(passed, data, strict=False))


def check_body(data):
    body = body_filter(b"gzip", Redaction(VALUE))
    with contextlib.suppress(Unreachable):
        pieces = [out for at in range(0, len(data), 7) for out in body.feed(data[at : at + 7])]
        passed = gzip.decompress(b"".join(pieces) + body.finish())
        assert passed == gzip.decompress(data).replace(VALUE, b"*" * len(VALUE))


def check_range(data):
    """A client gets the bytes that it asked for, blanked as in the whole file.

    The first line is its Range. A second is the Content-Range of a server that answers otherwise.
    """
    asked, _, claimed = data.partition(b"\n")
    headers, wanted = ranges.widen([(b"Range", asked)], len(VALUE))
    if wanted is None:
        assert not any(value.lower().startswith(b"bytes") for _, value in headers)
        return
    [(_, widened)] = headers
    sent = range(len(_FILE))[_slice(widened)]
    truthful = b"bytes %d-%d/%d" % (sent.start, sent.stop - 1, len(_FILE))
    try:
        head = h11.Response(status_code=206, headers=[("Content-Range", claimed or truthful)])
        head, body = ranges.cut_back(head, body_filter(b"", Redaction(VALUE)), wanted)
        passed = b"".join(out for at in sent for out in body.feed(_FILE[at : at + 1]))
        passed += body.finish()
    except (Unreachable, h11.LocalProtocolError):
        assert claimed or not sent
        return
    assert len(passed) == int(dict(head.headers)[b"content-length"])
    assert head.status_code == (206 if passed else 416)
    assert claimed or passed == _FILE.replace(VALUE, b"*" * len(VALUE))[_slice(asked)]


def _slice(value):
    """A range of bytes, as RFC 9110 has a server read it."""
    first, last = re.findall(rb"(\d*)-(\d*)", value)[0]
    if not first:
        return slice(max(len(_FILE) - int(last), 0), None)
    return slice(int(first), int(last) + 1 if last else None)


_FILE = VALUE + bytes(range(32)) + VALUE * 2 + b"-made-up-" + VALUE
_PATH_WORDS = tuple(rb"/ .. %2e %2F %25 ; \ %EF%BC%8E ? #".split())
_HEAD = b"GET /api/a?b HTTP/1.1\r\nHost: a.test\r\nAuthorization: Basic YTpi\r\nX: %s\r\n\r\n"
ROWS = {
    "url-paths": (check_path, (b"/api/a/../b", b"/api/%40a%2Fb;c"), _PATH_WORDS),
    "inspected-requests": (
        check_request,
        (_HEAD % TOKEN,),
        (*_PATH_WORDS, TOKEN, b"\r\n ", b"Upgrade: websocket\r\n", b"Connection: x\r\n"),
    ),
    "websocket-frames": (
        check_frames,
        (b"\x01\x04made\x89\x00\x80\x7e\x00\x0a-up-secret",),
        (VALUE, b"\x81\x0e", b"\x00\x00", b"\x82\x7f"),
    ),
    "ranges": (
        check_range,
        (b"bytes=3-50", b"Bytes=-9", b"bytes=60-", b"bytes=20-29\nbytes 6-43/*"),
        (b"bytes=", b"-", b",", b"0", b"99", b"9" * 18, b"\nbytes 0-9/10", b"items="),
    ),
    "compressed-bodies": (
        check_body,
        (gzip.compress(VALUE[:4], mtime=0) + gzip.compress(VALUE[4:] + bytes(99), mtime=0),),
        (gzip.compress(VALUE, mtime=0), b"\x1f\x8b"),
    ),
}
