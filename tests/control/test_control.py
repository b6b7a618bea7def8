"""The control socket, with a supervisor that only takes notes."""

import asyncio
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claude_box.control import client, messages
from claude_box.control.address import short_address
from claude_box.errors import ClaudeBoxError, UsageError
from claude_box.session.clients import dispatch, server
from claude_box.store.record import Record


class Notes(list):
    @property
    def rules(self):
        return self

    def stop(self):
        self.append("stop")

    async def allow(self, rule, once):
        self.append((rule, once))

    async def deny(self, rule):
        raise UsageError(f"{rule} is no rule", "Try another.")


@pytest.fixture
async def session(tmp_path):
    folder = tmp_path / ("longer-than-an-address-" * 6)
    folder.mkdir()
    record, notes = Record("k3v9qa", folder, folder), Notes()
    control = server.ControlServer(record, notes, None)
    control.start()
    yield record, notes
    await control.close()


async def connect(record):
    with short_address(record.control) as address:
        return await asyncio.open_unix_connection(address)


async def test_requests_reach_the_supervisor_through_a_private_socket(session):
    record, notes = session
    await asyncio.to_thread(client.allow, record, "a.test", True)
    await asyncio.to_thread(client.stop, record)
    assert notes == [("a.test", True), "stop"]
    assert stat.S_IMODE(record.control.stat().st_mode) == 0o600


async def test_a_refusal_reaches_the_client_with_its_status(session):
    with pytest.raises(ClaudeBoxError) as refusal:
        await asyncio.to_thread(client.deny, session[0], "?")
    assert (refusal.value.lines, refusal.value.exit_status) == (("? is no rule", "Try another."), 2)


@settings(max_examples=40)
@given(garbage=st.binary() | st.builds(messages.HEADER.pack, st.integers(0, 16), st.just(2**31)))
async def test_garbage_disturbs_nothing(session, garbage):
    record, notes = session
    notes.clear()
    reader, writer = await connect(record)
    writer.write(garbage)
    writer.write_eof()
    await reader.read()
    writer.close()
    await asyncio.to_thread(client.stop, record)
    assert notes == ["stop"]


async def test_a_silent_client_holds_nobody_up_and_is_dropped(session, monkeypatch):
    record, notes = session
    monkeypatch.setattr(dispatch, "REQUEST_TIME", 0.5)
    reader, writer = await connect(record)
    writer.write(messages.encode(messages.Stop())[:-1])
    await asyncio.to_thread(client.allow, record, "a.test")
    assert b"TimeoutError" in await reader.read()
    writer.close()
    assert notes == [("a.test", False)]
