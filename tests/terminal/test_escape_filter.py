import base64
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.terminal.escape_filter import (
    LONGEST_SEQUENCE,
    EscapeFilter,
    _filter_sequence,
    for_replay,
)


def copy(text):
    return f"\x1b]52;c;{base64.b64encode(text.encode()).decode()}\x07"


def sifted(text):
    return EscapeFilter().feed(text.encode())


PASSES = {
    "text": "naïve 漢字\t\r\n\b\a",
    "colours": "\x1b[1;38;2;1;2;3m\x1b[4:3m\x1b[m",
    "movement": "\x1b[2J\x1b[10;20H\x1b[3A\x1b7\x1b8\x1b[2;9r\x1bM",
    "modes": "\x1b[?1049h\x1b[?25l\x1b[?2004h\x1b[?1006h",
    "keyboard": "\x1b[>1u\x1b[<u\x1b[>4;2m",
    "line drawing": "\x1b(0q\x1b(B",
    "title": "\x1b]0;✳ Claude Code\x07",
    "link": "\x1b]8;id=a-1;https://example.org/\x1b\\text\x1b]8;;\x1b\\",
    "notification": "\x1b]9;Done\x07\x1b]777;notify;Claude;Done\x07\x1b]99;i=7:p=title;Hi\x1b\\",
    "copy": copy("two\nlines"),
    "queries": "\x1b[c\x1b[6n\x1b[>0q\x1b[?u\x1b[?2026$p\x1b]11;?\x07",
}
DROPPED = {
    "clipboard read": "\x1b]52;c;?\x07",
    "kitty clipboard read": "\x1b]5522;type=read;dGV4dC9wbGFpbg==\x1b\\",
    "copy with the prefix": copy("\x1cy"),
    "copy that ends a paste": copy("\x1b[201~id\n"),
    "copy that is not base64": "\x1b]52;c;A=A=\x07",
    "kitty image from a file": "\x1b_Ga=T,t=f;L2V0Yy9wYXNzd2Q=\x1b\\",
    "kitty file transfer": "\x1b]5113;ac=receive;id=1\x1b\\",
    "kitty remote control": '\x1bP@kitty-cmd{"cmd":"ls"}\x1b\\',
    "iTerm2 upload": "\x1b]1337;RequestUpload=format=tgz\x07",
    "ConEmu command": '\x1b]9;7;"calc"\x1b\\',
    "notification that reports back": "\x1b]99;i=yes:a=report;Hi\x1b\\",
    "working directory": "\x1b]7;file:///etc\x07",
    "title report": "\x1b[21t\x1b[20t",
    "window change": "\x1b[8;5;5t\x1b[3;0;0t",
    "answerback": "\x05",
    "DECRQSS": "\x1bP$qy\x1b\\",
    "XTGETTCAP": "\x1bP+q79\x1b\\",
    "key definition": "\x1bP0;1|17/1c79\x1b\\",
    "screen checksum": "\x1b[1;1;1;1;1;1*y",
    "font query": "\x1b]50;?\x07",
    "palette change": "\x1b]4;1;#000\x07\x1b]10;#000\x07",
    "printing": "\x1b[5i",
    "keyboard lock": "\x1b[2h",
    "another key encoding": "\x1b[?9001h",
    "query of an unlisted mode": "\x1b[?9001$p",
    "eight-bit controls": "\x1b G\x9b\x9d\x90",
    "tmux window name": "\x1bkname\x1b\\",
    "tmux passthrough": "\x1bPtmux;\x1b\x1b]52;c;?\x07\x1b\\",
}


@pytest.mark.parametrize("name", PASSES)
def test_what_programs_need_passes_unchanged(name):
    assert sifted(PASSES[name]) == PASSES[name]


@pytest.mark.parametrize("name", DROPPED)
def test_what_could_act_on_the_host_is_dropped(name):
    assert sifted(f"before{DROPPED[name]}after") == "beforeafter"


def test_an_unlisted_mode_cannot_ride_with_a_listed_one():
    assert sifted("\x1b[?1000;9001;1006h") == "\x1b[?1000h\x1b[?1006h"


def test_a_link_to_a_host_file_is_only_text():
    assert sifted("\x1b]8;;file:///etc/passwd\x07text") == "\x1b]8;;\x1b\\text"


def test_a_byte_that_is_not_utf8_cannot_be_an_eight_bit_control():
    assert EscapeFilter().feed(b"\x9b21t") == "\ufffd21t"


def test_a_sequence_without_end_is_not_held_for_ever():
    escape_filter = EscapeFilter()
    assert escape_filter.feed(b"\x1b]0;" + b"x" * LONGEST_SEQUENCE) == ""
    assert escape_filter.feed(b"shown") == "shown"


def test_a_replay_asks_nothing_and_rings_nothing():
    once = PASSES["queries"] + PASSES["notification"] + PASSES["copy"] + "\a"
    assert for_replay(f"a{once}{PASSES['title']}b") == f"a{PASSES['title']}b"


SCRAPS = ("\x1b", "[", "]", "\\", "\x07", "\x18", "\x00", "\n", "52;c;?", "21t", "P", "é")
STREAMS = st.lists(st.sampled_from([*PASSES.values(), *DROPPED.values(), *SCRAPS * 4])).map("".join)


@given(STREAMS, st.integers(1, 9))
def test_where_reads_are_split_changes_nothing(stream, step):
    escape_filter, data = EscapeFilter(), stream.encode()
    pieces = [escape_filter.feed(data[at : at + step]) for at in range(0, len(data), step)]
    assert "".join(pieces) == sifted(stream)


@given(STREAMS)
def test_dropping_one_sequence_never_joins_up_another(stream):
    once = sifted(stream)
    assert sifted(once) == once
    assert not any(sequence in once for sequence in DROPPED.values())


def plainly_sifted(text):
    """The filter with no short cuts: it walks the characters, and has every sequence judged."""

    def past(at, low, high):
        while at < len(text) and low <= text[at] <= high:
            at += 1
        return at

    def end_of_sequence(start):
        """None if the text ends before the sequence does."""
        if text[start + 1 : start + 2] in tuple("]PX^_k"):
            at = start + 2
            while at < len(text) and text[at] not in "\x07\x18\x1a\x1b":
                at += 1
            if text[at:] in ("", "\x1b"):
                return None
            return at + (1 if text[at] == "\x07" else 2 if text[at : at + 2] == "\x1b\\" else 0)
        is_csi = text.startswith("[", start + 1)
        at = past(past(start + 2, "0", "?") if is_csi else start + 1, " ", "/")
        if at == len(text):
            return None
        return at + 1 if ("@" if is_csi else "0") <= text[at] <= "~" else start + 1 + is_csi

    kept, at = [], 0
    while at < len(text):
        character, end = text[at], at + 1
        if character == "\x1b":
            if (end := end_of_sequence(at)) is None:
                break
            kept.append(_filter_sequence([text[at:end]]))
        elif "\x07" <= character <= "\x0f" or " " <= character <= "~" or character >= "\xa0":
            kept.append(character)
        at = end
    return "".join(kept)


def test_the_filter_agrees_with_a_plain_one_however_the_stream_is_damaged_and_split():
    chance = random.Random(0)
    limits = [f"\x1b[{'1' * n}{end}" for n in (3, 4, 24, 25, 128, 129) for end in "mbH"]
    whole = [text.encode() for text in (*PASSES.values(), *DROPPED.values(), *limits)]
    scraps = [bytes([byte]) for byte in b"\x1b\x1b\x1b[[]\\\x07\x18\x1a\x00\n0;:? !(mKcq\x9b\xc2"]
    for _ in range(3000):
        data = bytearray(b"".join(chance.choices(whole, k=4) + chance.choices(scraps, k=6)))
        for _ in range(chance.randrange(6)):
            at = chance.randrange(len(data))
            data[at : at + chance.randrange(2)] = chance.choice([b"", *scraps])
        data += b"."  # So that no character is unfinished.
        cuts = sorted(chance.choices(range(len(data)), k=chance.choice((0, 1, 5, 60))))
        escape_filter = EscapeFilter()
        pieces = [data[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        filtered = "".join(escape_filter.feed(bytes(piece)) for piece in pieces)
        assert filtered == plainly_sifted(data.decode(errors="replace")), pieces
