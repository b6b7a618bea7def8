"""A console with a real pty, and the test as both the program and the client."""

import asyncio
import os
import socket
import termios

import pytest

from claude_box.control.messages import Exited, Stdout
from claude_box.control.server_connection import ServerConnection
from claude_box.session.console.console import Console


@pytest.fixture
async def console():
    console = Console((80, 24), lambda *_: None)
    console.start()
    yield console
    await console.finish(0, ())


@pytest.fixture
async def attach(console):
    channels, serving = [], []

    async def attach():
        for end in socket.socketpair():
            channels.append(ServerConnection(*await asyncio.open_unix_connection(sock=end)))
        serving.append(asyncio.create_task(console.serve(channels[-2], (80, 24))))
        return channels[-1]

    yield attach
    for channel in channels:
        await channel.close(0.1)
    await asyncio.gather(*serving)


async def read_until(client, wanted):
    seen = b""
    while wanted not in seen:
        seen += (await client.receive()).data
    return seen


async def test_an_attach_between_the_end_and_the_close_gets_everything(console, attach):
    os.write(console.slave, b"all of it\a")
    await console.finish(3, ["summary"])
    client = await attach()
    assert await client.receive() == Stdout(b"all of it")
    assert await client.receive() == Exited(3, ("summary",))


async def test_an_alert_is_shown_as_plain_text(console, attach):
    client = await attach()
    await client.receive()
    console.notify("alert: a\x1b[2Jb")
    assert b"\x1b[2J" not in await read_until(client, rb"alert: a\x1b[2Jb")


async def test_output_flows_while_the_shadow_screen_fails(console, attach, monkeypatch):
    def fail(*_):
        raise IndexError

    monkeypatch.setattr("bittty.Parser.feed", fail)
    os.write(console.slave, b"before")
    while not console.backlog:
        await asyncio.sleep(0.01)
    assert not any(console.lines())
    client = await attach()
    await client.receive()
    assert termios.tcgetwinsize(console.slave) == (24, 79)  # So that the program redraws.
    console.notify("alert")
    os.write(console.slave, b"after")
    await read_until(client, b"after")
    while termios.tcgetwinsize(console.slave) != (24, 80):
        await asyncio.sleep(0.01)
