"""A secret is blanked however a server escapes it, and whatever range of it is asked for."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.gateway.http.ranges import widen
from claude_box.gateway.http.redaction import Redaction
from claude_box.gateway.inspection.echoes import forms
from tests.support.inspection import VALUE, inspected  # noqa: F401

PAGE = b"." * 200 + VALUE.encode() + b"0123456789" * 20
BLANKED = PAGE.replace(VALUE.encode(), b"*" * len(VALUE))


@pytest.mark.parametrize(
    "echo",
    [
        rb"made+up/Key&(9)==",
        rb"made%2Bup%2FKey%26%289%29%3D%3D",
        rb"made%2Bup%2FKey%26(9)%3D%3D",
        rb"made%2bup%2fKey%26(9)%3d%3d",
        rb"made+up\/Key&(9)==",
        rb"made+up/Key\u0026(9)==",
        rb"made+up/Key\u0026(9)\u003d\u003d",
        rb"made\u002Bup/Key\u0026(9)==",
        rb"made+up/Key&amp;(9)==",
    ],
)
def test_escaped_echo_is_blanked(echo):
    redaction = Redaction(however_short=forms(b"made+up/Key&(9)=="))
    assert redaction.whole(b"made: " + echo) == b"made: " + b"*" * len(echo)


@given(st.lists(st.text("ab+", min_size=1, max_size=4), max_size=4), st.text("ab+", max_size=20))
def test_each_of_several_secrets_is_blanked_and_nothing_else(secrets, text):
    covered = {
        start + at
        for secret in secrets
        for start in range(len(text))
        if text.startswith(secret, start)
        for at in range(len(secret))
    }
    blanked = Redaction(however_short=[each.encode() for each in secrets]).whole(text.encode())
    assert blanked.decode() == "".join("*" if at in covered else c for at, c in enumerate(text))


def served(page, wanted):
    """Return the status, Content-Range and body with which a server answers a Range header."""
    first, last = re.fullmatch(r"bytes=(\d*)-(\d*)", wanted).groups()
    every = range(len(page))
    part = every[int(first) : int(last or len(page)) + 1] if first else every[-int(last) :]
    span = f"{part[0]}-{part[-1]}" if part else "*"
    return 206 if part else 416, f"bytes {span}/{len(page)}", page[part.start : part.stop]


async def test_range_is_that_of_the_blanked_page(inspected):  # noqa: F811
    await inspected.start("{}")
    client = server = None
    for span in ("0-0", "0-210", "205-209", "210-", "-205", "-900", "420-900", "427-", "900-"):
        client = await inspected.send(headers=f"Range: bytes={span}\r\n", client=client)
        server = server or await inspected.arrival()
        status, content_range, body = served(PAGE, (await server.head()).headers["range"])
        server.send(f"HTTP/1.1 {status} -\r\nContent-Range: {content_range}\r\n")
        server.send(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        answer = await client.message()
        got = answer.status, answer.headers["content-range"], answer.body
        assert got == served(BLANKED, f"bytes={span}")


@pytest.mark.parametrize("ranges", [[b"bytes=0-1,5-6"], [b"bytes=0-1"] * 2, [b"bytes=-"]])
def test_other_byte_ranges_ask_for_the_whole_page(ranges):
    assert widen([(b"Range", each) for each in ranges], 9) == ([], None)
    assert widen([(b"Range", b"items=0-9")], 9) == ([(b"Range", b"items=0-9")], None)
