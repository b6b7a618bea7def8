"""A console with a real pty, and the test as both the program and the client."""

import asyncio
import os
import re
import socket
import termios

import bittty
import pytest

from claude_box.control.messages import Exited, Stdout
from claude_box.control.server_connection import ServerConnection
from claude_box.session.console.console import Console
from claude_box.terminal.descriptors import write_all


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


async def write_flood(console, output):
    await asyncio.to_thread(write_all, console.slave, output + b"\nthe end")


@pytest.mark.parametrize("line", [b"\x1b[32m%d\x1b[m\n", b"\x1b[A%d\n\n"], ids=["scrolls", "moves"])
@pytest.mark.parametrize("notice", ["", "a notice"])
async def test_a_terminal_gets_all_of_a_flood_and_the_shadow_its_end(console, attach, line, notice):
    client = await attach()
    await client.receive()
    console.notify(notice)
    output = b"".join(line % number for number in range(9000))
    _, seen = await asyncio.gather(write_flood(console, output), read_until(client, b"the end"))
    # Whatever draws or erases the notice starts by leaving origin mode, and ends with the pen.
    banners = rb"\x1b\[\?6l.*?\x1b\)B"
    assert re.sub(banners, b"", seen, flags=re.DOTALL).translate(None, b"\r\n") == (
        output + b"the end"
    ).translate(None, b"\n")
    assert (b"a notice" in seen) == bool(notice)
    assert "8999" in console.lines()[-3] + console.lines()[-4]
    assert console.lines()[-1] == "the end"


async def test_a_flood_that_cannot_be_skipped_is_emulated_in_short_turns(console, monkeypatch):
    console.lines()
    turns, feed = [0], bittty.Parser.feed

    def counting(parser, text):
        turns[-1] += len(text)
        feed(parser, text)

    monkeypatch.setattr(bittty.Parser, "feed", counting)
    writing = asyncio.create_task(write_flood(console, b"\x1b[Hframe" * 20_000))
    while not writing.done():
        turns.append(0)
        await asyncio.sleep(0)
    assert sum(turns) > 50_000 and max(turns) < 16_000
    await console.finish(0, ())
    assert console.lines()[:2] == ["frame", "the end"]
