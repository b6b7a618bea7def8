import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.control import messages as m

NUMBERS = st.integers(0, 2**63 - 1)
WORDS = st.lists(st.text() | st.just("not-utf8-\udcff")).map(tuple)
MESSAGES = st.one_of(
    *(st.builds(kind) for kind in (m.Stdin, m.Stdout, m.Stderr, m.Stop, m.GetScreen, m.Done)),
    *(st.builds(kind) for kind in (m.Allow, m.Deny, m.Detached)),
    *(st.builds(kind, NUMBERS, NUMBERS) for kind in (m.Attach, m.Resize)),
    st.builds(m.Exec, WORDS, st.booleans(), NUMBERS, NUMBERS),
    st.builds(m.Failed, WORDS, NUMBERS),
    st.builds(m.Exited, NUMBERS, WORDS),
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=4,
)


def decode(frame):
    kind, length = m.parse_header(frame[: m.HEADER.size])
    return m.parse_body(kind, frame[m.HEADER.size :][:length])


@given(MESSAGES)
def test_every_message_arrives_as_it_was_sent(message):
    assert decode(m.encode(message)) == message


@given(st.integers(0, 20), st.binary())
def test_any_bytes_are_a_message_or_a_refusal(kind, body):
    try:
        message = decode(m.HEADER.pack(kind, len(body)) + body)
    except m.BadMessage as error:
        assert str(error)
    else:
        assert decode(m.encode(message)) == message


@given(
    st.sampled_from([m.Allow("a", True), m.Exec(("sh",), True, 1, 1)]),
    st.data(),
    JSON,
)
def test_a_field_never_gets_a_value_of_another_type(good, data, value):
    name = data.draw(st.sampled_from(sorted(vars(good))))
    try:
        message = m.parse_body(type(good), json.dumps({**vars(good), name: value}).encode())
    except m.BadMessage as error:
        assert name in str(error)
    else:
        assert type(getattr(message, name)) is type(getattr(good, name))


@pytest.mark.parametrize(
    "body",
    [b"[" * 100_000, b'{"rule": "a", "more": 1}', b"{}", b"9" * 10_000, b"\xff"],
    ids=["deep", "extra", "missing", "huge-number", "not-text"],
)
def test_a_malformed_body_is_refused(body):
    assert m.parse_body(m.Deny, b'{"rule": "a"}') == m.Deny("a")
    with pytest.raises(m.BadMessage):
        m.parse_body(m.Deny, body)


def test_an_oversized_message_is_refused_on_its_header_alone():
    assert m.parse_header(m.HEADER.pack(0, m.LONGEST_BODY)) == (m.Stdin, m.LONGEST_BODY)
    with pytest.raises(m.BadMessage):
        m.parse_header(m.HEADER.pack(0, m.LONGEST_BODY + 1))


def test_a_long_stream_is_sent_in_frames_that_fit():
    frames = m.encode(m.Stdout(b"x" * m.LONGEST_BODY + b"end"))
    assert decode(frames) == m.Stdout(b"x" * m.LONGEST_BODY)
    assert decode(frames[m.HEADER.size + m.LONGEST_BODY :]) == m.Stdout(b"end")
