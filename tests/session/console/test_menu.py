import bittty
import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.policy.verdict import Answer, Question
from claude_box.session.console.keys import Keys
from claude_box.session.console.menu import PAUSE, Menu

DOCS = Question(7, "docs.example.org", 443, "not on the allowlist", 0)
OTHER = Question(8, "other.example.org", 443, "not on the allowlist", 0)


class Desk:
    def __init__(self, *questions):
        self.keys, self.menu, self.now = Keys(), Menu(), 100.0
        self.menu.questions = questions
        self.to_box, self.answers, self.detached = b"", [], False

    def send(self, *reads, gap=PAUSE * 2):
        for data in reads:
            self.now += gap
            for key in self.keys.feed(data):
                outcome = self.menu.press(key, self.now)
                self.to_box += outcome.to_box
                self.answers += filter(None, [outcome.answer])
                self.detached |= outcome.detach
        return self


@pytest.mark.parametrize(
    ("letter", "answer"), [(b"y", Answer.ONCE), (b"a", Answer.SESSION), (b"n", Answer.DENY)]
)
def test_a_letter_answers_only_after_the_prefix(letter, answer):
    desk = Desk(DOCS).send(letter)
    assert (desk.answers, desk.to_box) == ([], letter)
    assert desk.send(b"\x1c", letter).answers == [(7, answer)]
    assert desk.to_box == letter


@pytest.mark.parametrize(
    "reads",
    [
        [b"\x1cd"],
        [b"\x1b[92;5u", b"d"],
        [b"\x1b[92;", b"5u", b"d"],
        [b"\x1b[92;133u", b"\x1b[100;129u"],  # Num Lock is on.
        [b"\x1b[57442;5u", b"\x1b[92;5:1u", b"\x1b[92;5:3u", b"\x1b[57442;1:3u", b"\x1b[100;;100u"],
        [b"\x1b[1105::92;5u", b"\x1b[1074::100u"],  # A Russian layout.
        [b"\x1b[27;5;92~", b"d"],
        [b"\x1c", b"\x1b[<35;4;5M", b"\x1b[O", b"\x1b[3;1R", b"d"],
    ],
)
def test_the_detach_key_works_in_every_keyboard_protocol(reads):
    assert Desk().send(*reads).detached


@pytest.mark.parametrize("key", [b"\x1b[92u", b"\x1b[92;7u", b"\x1b[92;5:3u", b"\x1b[M \x1c!"])
def test_what_only_looks_like_the_prefix_goes_to_the_box(key):
    desk = Desk().send(key, b"d")
    assert (desk.detached, desk.to_box) == (False, key + b"d")


def test_the_prefix_twice_sends_it_once():
    assert Desk().send(b"\x1c", b"\x1c", b"d").to_box == b"\x1cd"


@pytest.mark.parametrize(
    "reads",
    [
        [b"\x1b[200~", b"\x1c", b"y", b"\x1b[201~"],
        [b"\x1c", b"\x1b[200~", b"y", b"\x1b[201~"],
        [b"\x1b[200~\x1b[201~\x1cy\x1b[201~"],
        [b"\x1cy"],
        [b"\x1b[92;5u\x1b[121u"],
    ],
)
def test_a_paste_cannot_answer(reads):
    assert Desk(DOCS).send(*reads).answers == []


def test_a_long_paste_without_brackets_cannot_answer_by_lasting():
    desk = Desk(DOCS).send(b"\x1c", *[b"y"] * 100, gap=PAUSE / 10)
    assert desk.answers == []
    assert desk.send(b"y").answers == [(7, Answer.ONCE)]


def test_no_report_of_a_terminal_can_answer():
    board = bittty.Board()
    board.host.attach(line := bittty.MemoryConnection())
    replies = []
    line.write = replies.append
    board.parser.feed("\x1b[5n\x1b[6n\x1b[c\x1b[>c\x1b[?25$p\x1b[?u\x1b[>q\x1b[18t\x1b]11;?\x07")
    reports = "".join(replies).encode()
    assert b"$y" in reports and b"0n" in reports
    desk = Desk(DOCS).send(b"\x1c", *(bytes([byte]) for byte in reports))
    assert (desk.answers, desk.to_box) == ([], reports)
    assert desk.send(b"y").answers == [(7, Answer.ONCE)]


def test_the_answer_is_never_given_to_a_question_that_took_the_place_of_the_one_shown():
    desk = Desk(DOCS).send(b"\x1c")
    desk.menu.questions = (OTHER,)
    assert "docs.example.org:443 is no longer waiting" in desk.menu.text()[0]
    assert desk.send(b"y").answers == []
    assert desk.send(b"\x1c", b"y").answers == [(8, Answer.ONCE)]


SCRAPS = [b"\x1b", b"[", b"]", b"M", b"y", b"a", b"d", b"\x07", b"1;5", b"u", b"\xc3", b"\x1b[200~"]


@given(st.lists(st.sampled_from([*SCRAPS, b"\x1b[201~"]) | st.binary(max_size=4)))
def test_typing_without_the_prefix_reaches_the_box_byte_for_byte(reads):
    reads = [data.replace(b"\x1c", b"") for data in reads]
    desk = Desk(DOCS).send(*reads)
    held = b"".join(key.data for key in desk.keys.give_up())
    assert (desk.to_box + held, desk.answers, desk.detached) == (b"".join(reads), [], False)
