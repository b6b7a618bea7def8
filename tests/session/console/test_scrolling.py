"""A shadow that skips what scrolls away, against an emulator that is fed every character."""

import dataclasses
import random
import tracemalloc
from types import SimpleNamespace

import bittty
import pytest

from claude_box.session.console import shadow as shadow_module
from claude_box.session.console.shadow import Shadow
from claude_box.session.console.shadow import _Replies as Replies
from claude_box.terminal.escape_filter import for_screen
from claude_box.terminal.modes import Modes

SIZE = (12, 5)
TEXT = (
    "a",
    "word ",
    "0123456789AB",
    "x" * 30,
    "漢字",
    "é",
    "e\u0301",
    "lqk",
    "\t",
    "\b",
    "\b" * 14,
)
ROW = ("\r", "\n", "\v", "\a", "\x1b[K", "\x1b[1K", "\x1b[4G", "\x1b[3C", "\x1b[20D", "\x1b[2P")
STYLES = ("0", "", "1", "22", "4:3", "24", "7", "31", "39", "44", "49", "0;32", "38;2;0;0;0")
SETTINGS = ("\x1b(0", "\x1b(B", "\x1b)0", "\x0e", "\x0f", "\x1b[?25l", "\x1b[?25h", "\x1b[?2004h")
TITLES = ("\x1b]0;one\x07", "\x1b]2;two\x1b\\", "\x1b]8;;https://a.test\x07")
SCROLLING = (*TEXT * 3, *ROW, *SETTINGS, *TITLES, *(f"\x1b[{s}m" for s in STYLES), "\x1b[2@\x1b[X")
OTHERS = (
    *("\x1b[H", "\x1b[5;3H", "\x1b[3H", "\x1b[2A", "\x1b[2J", "\x1b[L", "\x1bM", "\x1b7", "\x1b8"),
    *("\x1b[2;4r", "\x1b[1;3r\x1b[5H", "\x1b[3;5r", "\x1b[r", "\x1b[?69h\x1b[3;8s", "\x1b[?69l"),
    *(f"\x1b[?{mode}{state}" for mode in (6, 7, 45, 1000, 1049, 2027) for state in "hl"),
    *("\x1b[4h", "\x1b[4l", "x\x1b[5b", "\x1bc", "\x1b[!p", "\x1b[>1u"),
)
# On these screens a line takes fewer rows than it seems to.
TRAPS = (
    ("\x1b[?7l", "{}" + "x" * 30 + "\r\n"),
    ("\x1b[?45h" + "w" * 70, "\r\b{}\r\n"),
    ("\x1b[1;3r\x1b[5H", "\x1b[@{}\r\n"),
)
FRAMES = (
    "",
    "1",
    "22",
    "12 %",
    "x" * 11,
    "\x1b[K",
    "\x1b[1m",
    "\x1b[44m",
    "\x1b[m",
    "漢",
    "\x1b[3C",
)
QUERIES = "\x1b[6n\x1b[?25$p\x1b[?2004$p\x1b[?u"


def flood(chance):
    """Whole sequences, as the filter gives them. Each flood uses only a few kinds."""
    if chance.random() < 0.1:
        start, line = chance.choice(TRAPS)
        return [start, *(line.format("n" * chance.randrange(9) + str(n)) for n in range(30))]
    pieces = []
    for _ in range(chance.randrange(1, 4)):
        pieces += chance.choices(OTHERS, k=chance.randrange(4))
        for _ in range(chance.choice((0, 3, 3))):
            kinds = chance.sample(SCROLLING, 5)
            for _ in range(chance.randrange(14)):
                pieces += [*chance.choices(kinds, k=chance.randrange(5)), "\r\n"]
        if chance.random() < 0.4:
            kinds = chance.sample(FRAMES, 4)
            pieces += [piece for _ in range(25) for piece in ("\r", *chance.choices(kinds, k=2))]
        elif chance.random() < 0.2:
            pieces += ["\x1b[32m", *map(str, range(chance.randrange(170, 250)))]
    return pieces[: len(pieces) - chance.randrange(3)]


def state_of(board):
    screen, cursor = board.blitter, board.cursor
    cells = [
        ([page.get_cell(x, y) for x in range(page.width)], page.is_line_wrapped(y))
        for page in screen.videos
        for y in range(page.height)
    ]
    return (
        cells,
        (cursor.x, cursor.y, cursor.wrap_pending, cursor.saved),
        (screen.in_alt_screen, screen.scroll_top, screen.scroll_bottom),
        (board.modes.restorable_states(), board.style.current, board.charset.save()),
    )


@pytest.fixture
def emulated(monkeypatch):
    """The length of each piece that any emulator is fed.

    The shadow's clock counts a microsecond a character, so that a slow machine changes no result.
    """
    lengths, feed, clock = [], bittty.Parser.feed, SimpleNamespace(seconds=0.0)

    def counted(parser, text):
        lengths.append(len(text))
        clock.seconds += len(text) / 1e6
        feed(parser, text)

    monkeypatch.setattr(bittty.Parser, "feed", counted)
    monkeypatch.setattr(shadow_module, "time", SimpleNamespace(thread_time=lambda: clock.seconds))
    return lengths


def test_skipping_leaves_the_screen_modes_and_answers_that_every_character_would(
    monkeypatch, emulated
):
    monkeypatch.setattr(shadow_module, "_MOST_SCROLLING", 700)
    model, shortened = dataclasses.replace(bittty.BITTTY, reflows=True), 0
    for seed in range(300):
        chance, shadow = random.Random(seed), Shadow(SIZE)
        pieces = flood(chance)
        output = "".join(pieces)
        emulated.clear()
        while pieces:
            count = chance.choice((1, 7, 100))
            shadow.feed("".join(pieces[:count]))
            del pieces[:count]
            if shadow.has_work and chance.random() < 0.3:
                shadow.work()
            if chance.random() < 0.02:
                shadow.lines()
        answers = shadow.feed(QUERIES, answer=True)
        shortened += sum(emulated) < len(for_screen(output))

        board, replies, modes = bittty.Board(width=12, height=5, model=model), Replies(), Modes()
        board.host.attach(replies)
        board.parser.feed(for_screen(output) + QUERIES)
        modes.follow(output)
        assert state_of(shadow._board) == state_of(board), seed
        assert (answers, shadow.modes.enter()) == (replies.data, modes.enter()), seed
        assert answers and not shadow.damaged
    assert shortened > 150


@pytest.mark.parametrize(
    ("start", "line"),
    [
        ("", "\x1b[32mok\x1b[0m {}\r\n"),
        ("", "\x1b[1m\x1b[31mno reset\x1b[39m {}\x1b(B\x0f\r\n"),
        ("", "{} " + "long " * 900 + "\r\n"),
        ("\x1b[?1049h\x1b[2;20r", "in a region {}\r\n"),
        ("", "{}"),
        ("", "\r\x1b[K\x1b[1m{}\x1b[m [====>     ] some way to go"),
    ],
    ids=["coloured", "without a reset", "long lines", "in a region", "one line", "a bar"],
)
def test_a_flood_is_neither_emulated_nor_kept(emulated, start, line):
    shadow, piece = Shadow((80, 24)), line.format("early") * (4096 // len(line) + 1)
    shadow.feed(start)
    tracemalloc.start()
    for _ in range(300):
        shadow.feed(piece.replace("early", "later"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    shadow.feed("the end")
    assert "the end" in "".join(shadow.lines()) and not shadow.damaged
    assert sum(emulated) < 20_000 and peak < 1 << 20


@pytest.mark.parametrize(
    ("start", "line"),
    [("", "y\n"), ("\x1b[4h", "y\r\n"), ("\x1b[?7l", "y\r\n")],
    ids=["no carriage return", "insert mode", "no wrapping"],
)
def test_lines_that_cannot_be_skipped_hold_the_box_back_and_do_not_pile_up(emulated, start, line):
    shadow = Shadow((80, 24))
    shadow.feed(start)
    for _ in range(20):
        while shadow.is_behind:
            shadow.work()
        shadow.feed(line * 1000)
    shadow.feed("\rthe end")
    emulated.clear()
    assert "the end" in shadow.lines() and not shadow.damaged
    assert sum(emulated) < 25_000
