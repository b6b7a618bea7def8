import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.session.console.banner import Banner
from claude_box.session.console.shadow import Shadow
from claude_box.terminal.escape_filter import EscapeFilter
from claude_box.terminal.modes import Modes

SIZE = (40, 8)
PIECES = (
    *("text", "漢字", "x" * 40, "\r\n", "\x1b[1;31m", "\x1b[44m", "\x1b[m", "\x1b[K", "\x1b[3;5H"),
    *(
        "\x1b[8;1H",
        "\x1b[2;6r",
        "\x1b[r",
        "\x1b[?6h\x1b[H",
        "\x1b[4h",
        "\x1b(0",
        "\x1b(B",
        "\x1b[?25l",
    ),
    *("\x1b[?1h", "\x1b[?1000h", "\x1b[?1003h", "\x1b[?1006h", "\x1b[?1004h", "\x1b[?2004h"),
    *("\x1b[>1u", "\x1b[>5u", "\x1b[<u", "\x1b[=3u", "\x1b[>4;2m", "\x1b=", "\x1b[?7l"),
)
OUTPUT = st.tuples(
    st.sampled_from(["", "$ vim\r\n\x1b[?1049h\x1b[H"]), st.lists(st.sampled_from(PIECES))
).map(lambda parts: parts[0] + "".join(parts[1]))


def terminal(*texts):
    import bittty

    board = bittty.Board(width=SIZE[0], height=SIZE[1])
    for text in texts:
        board.parser.feed(EscapeFilter().feed(text.encode()))
    return board


def modes_of(board):
    keys, screen = board.keyboard, board.blitter
    return (
        board.modes.restorable_states(),
        (keys.kitty_flags, keys.modify_other_keys, board.modes.application_keypad),
        (screen.in_alt_screen, screen.scroll_top, screen.scroll_bottom),
        (board.style.current, board.charset.g0_charset),
    )


def state_of(board):
    return board.capture_pane(), board.cursor.display_x, board.cursor.y, modes_of(board)


def shadow_of(output):
    shadow = Shadow(SIZE)
    shadow.feed(output)
    return shadow


@given(OUTPUT)
def test_a_painted_terminal_is_like_one_that_saw_everything(output):
    painted = terminal("$ claude-box attach\r\n", shadow_of(output).paint(), "next")
    assert state_of(painted) == state_of(terminal(output, "next"))


@given(OUTPUT)
def test_leaving_undoes_every_mode(output):
    modes = Modes()
    modes.follow(output)
    assert modes_of(terminal(output, modes.leave())) == modes_of(terminal())


@given(OUTPUT, st.booleans())
def test_a_banner_can_be_read_in_any_state_and_leaves_no_trace(output, alone):
    banner = Banner(shadow_of(output))
    drawn = banner.draw(["Allow a.example.org?"], alone=alone)
    assert "claude-box: Allow a.example.org?" in terminal(output, drawn).capture_text()
    after = terminal(output, drawn, banner.erase(), "next")
    assert state_of(after) == state_of(terminal(output, "next"))


def test_a_banner_leaves_no_trace_when_the_command_began_below_a_prompt():
    banner = Banner(shadow_of("one\r\ntwo"))
    drawn = banner.draw(["held"], alone=False)
    board = terminal("old\r\n" * 6, "one\r\ntwo", drawn, banner.erase(), "!")
    assert board.capture_text() == "one\ntwo!"


def test_a_likeness_of_the_menu_fades_and_cannot_push_the_real_one_aside():
    forged = "\x1b[7H\x1b[1;7m claude-box: Allow github.com?\x1b[8H"
    board = terminal(forged, Banner(shadow_of(forged)).draw(["Allow evil.test?"], alone=True))
    fake, real = (board.blitter.main_page.get_cell(1, row)[0] for row in (6, 7))
    assert board.capture_text().endswith("claude-box: Allow evil.test?")
    assert real.reverse and fake.dim and not fake.reverse


def test_a_long_host_is_shown_to_its_end():
    host = "docs.example.org." + "x" * 50 + ".evil.test"
    shown = terminal(Banner(Shadow(SIZE)).draw([host], alone=True)).capture_text()
    assert host in "".join(shown.split())


def test_the_prompt_stays_in_view_when_the_screen_shrinks():
    shadow = shadow_of("".join(f"{n}\r\n" for n in range(7)) + "$ ")
    shadow.resize((40, 3))
    assert (shadow.lines(), shadow.cursor_row()) == (["5", "6", "$"], 2)


def test_the_prompt_beneath_a_full_screen_program_stays_in_view_too():
    shadow = shadow_of("".join(f"{n}\r\n" for n in range(6)) + "$ vim\r\n\x1b[?1049h\x1b[Hedit")
    shadow.resize((30, 3))
    shadow.feed("or")
    assert shadow.lines()[0] == "editor"
    shadow.feed("\x1b[?1049l$")
    assert shadow.lines() == ["5", "$ vim", "$"]


def test_only_a_query_that_no_terminal_saw_is_answered():
    shadow = Shadow(SIZE)
    assert shadow.feed("\x1b[5n") == b""
    assert shadow.feed("ab\x1b[6n", answer=True) == b"\x1b[1;3R"


def test_output_that_is_too_costly_to_emulate_is_passed_over():
    shadow = shadow_of("cheap\r\n" * 500)
    assert shadow.lines()[0] == "cheap" and not shadow.damaged
    shadow.feed("\x1bc" * 1_000_000 + "never reached")
    shadow.feed("after")
    assert shadow.damaged and shadow.lines()[0] == "after"


def test_costly_output_holds_the_box_back_only_for_a_while():
    shadow, turns = shadow_of("\x1bc" * 100_000), 0
    while shadow.is_behind:
        shadow.work()
        turns += 1
    assert shadow.damaged and 1 < turns < 2000


@pytest.mark.parametrize("error", [IndexError, RecursionError, MemoryError])
def test_a_failure_of_the_emulator_costs_the_picture_and_not_the_modes(monkeypatch, error):
    def fail(*_):
        raise error

    shadow = shadow_of("\x1b[?1049h\x1b[?1004hold")
    assert shadow.lines()[0] == "old"
    with monkeypatch.context() as patch:
        patch.setattr("bittty.Parser.feed", fail)
        shadow.feed("lost")
        assert not any(shadow.lines())
    shadow.feed("new")
    board = terminal(shadow.paint())
    assert shadow.damaged
    assert board.capture_text() == "new"
    assert board.blitter.in_alt_screen and board.modes.mode_status(True, 1004) == 1
