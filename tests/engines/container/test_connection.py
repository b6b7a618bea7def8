"""The supervisor against a scripted entry point, which may have fallen to the box."""

import contextlib
import os
import socket
import struct

import pytest

from claude_box.engines.container.box import ContainerCommand, handed_socket
from claude_box.engines.container.connection import InitConnection
from claude_box.errors import BoxError


@pytest.fixture
def ends(tmp_path, monkeypatch):
    folder = tmp_path / ("long" * 30)
    folder.mkdir()
    monkeypatch.chdir(folder)
    with socket.create_server("socket", family=socket.AF_UNIX) as listener:
        connection = InitConnection(folder / "socket")
        with contextlib.closing(connection), listener.accept()[0] as inside:
            yield connection, inside


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (struct.pack("Ii", 1, 3), 3),
        (struct.pack("Ii", 1, 1 << 20), 125),
        (struct.pack("Ii", 2, 0), 137),
        (b"junk", 137),
    ],
    ids=["in order", "out of range", "unasked", "short"],
)
async def test_only_a_well_formed_reply_is_an_exit_status(ends, reply, status):
    connection, inside = ends
    command = ContainerCommand(connection, connection.call("run"))
    inside.send(reply)
    assert await command.wait() == status


def test_only_a_tcp_socket_is_taken_from_the_box(ends):
    connection, inside = ends

    def hand_over(descriptor):
        call = connection.call("socket")
        socket.send_fds(inside, [struct.pack("Ii", call.number, 0)], [descriptor])
        return handed_socket(connection.block_on(call), socket.AF_INET, "make a socket")

    with socket.socket() as tcp, hand_over(tcp.fileno()) as taken:
        assert os.path.sameopenfile(taken.fileno(), tcp.fileno())
    with socket.socket(socket.AF_UNIX) as unix, open(os.devnull) as file:
        for other in (unix, file):
            with pytest.raises(BoxError, match="something else"):
                hand_over(other.fileno())
