"""A dev server's WebSocket, through `--publish`."""

import socket
from pathlib import Path

import websockets
from websockets.sync.client import connect

SERVER = """
from websockets.sync.server import serve

def greet(client):
    client.send("reload")
    for message in client:
        client.send(message.upper())

with serve(greet, "localhost", {port}) as server:
    print("ready", flush=True)
    server.serve_forever()
"""


def test_websocket_works_both_ways_through_a_published_port(one_machine):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    shop = one_machine.folder("shop", {"server.py": SERVER.format(port=port)})
    library = ("--ro", Path(websockets.__file__).parent, "--env", "PYTHONPATH=/mnt")
    child = one_machine.spawn(shop, *library, "--publish", port, "--exec", "python3 server.py")
    assert child.stdout.readline() == "ready\n"
    with connect(f"ws://127.0.0.1:{port}") as client:
        assert client.recv(60) == "reload"
        client.send("saved" * 100_000)
        assert client.recv(60) == "SAVED" * 100_000
    assert "publish" in [event.get("via") for event in one_machine.events()]
