"""How the monitor words a session's end and its taint, and that odd stored values do no harm."""

from dataclasses import replace

import pytest

from claude_box.policy.events import Event, Kind
from claude_box.policy.profile import Label
from claude_box.policy.taint import Taint
from claude_box.store.record import EndReason, State
from claude_box.ui.monitor import words
from claude_box.ui.theme import BAD
from tests.support.monitor import egress, egress_end, monitoring, stamp


def test_a_session_that_the_user_stopped_is_not_shown_as_a_failure(stage):
    killed = stage.session("aaaaaa", state=State.EXITED, exit_code=143)
    failed, stopped = (
        words.state(killed),
        words.state(replace(killed, end_reason=EndReason.STOPPED)),
    )
    assert (failed.plain, failed.spans[0].style) == ("exit 143", BAD)
    assert stopped.plain == "stopped"
    assert stopped.spans[0].style != BAD


async def test_possible_taint_is_worded_as_possible(stage):
    stage.session("aaaaaa", taint=(Taint(Label.SECRET, "/workspace/.env", certain=False),))
    async with monitoring(stage.folders, "aaaaaa") as user:
        await user.see("secret? /workspace/.env may have been read")


async def test_odd_times_and_numbers_in_a_log_leave_the_monitor_working(stage):
    times = ("0001-01-01T00:00:00Z", "0001-01-01T00:00:00", "9999-12-31T23:59:59-23:00")
    odd = [replace(egress(n, f"odd{n}.test"), time=time) for n, time in enumerate(times, 1)]
    huge = (egress(7, "huge.test", count=10**400), egress_end(7, 10**400, -1))
    last = (Event(Kind.ALERT, stamp(1), reason="the last one"), egress(9, "usual.test"))
    stage.session("aaaaaa", *odd, egress_end(1, 1, 1), *huge, *last)
    async with monitoring(stage.folders, "aaaaaa") as user:
        await user.see("usual.test")


@pytest.mark.parametrize("width", [80, 100, 120])
async def test_a_long_state_and_the_kind_of_taint_are_never_cut(stage, width):
    doubt = (Taint(Label.UNTRUSTED, "WebFetch", certain=False),)
    ended = {"state": State.EXITED, "exit_code": 137, "end_reason": EndReason.OUT_OF_MEMORY}
    stage.session("aaaaaa", label="a-rather-long-label", taint=doubt, **ended)
    async with monitoring(stage.folders, size=(width, 24)) as viewer:
        await viewer.see_row("a-rather", "out of memory", "untrusted?")
