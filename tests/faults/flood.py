"""Many requests of every kind through one session, which is killed at the end."""

import contextlib
import json
import os
import signal
import socket
import threading
import time
from collections import Counter
from pathlib import Path

from claude_box.store.bounded_log import ALLOWANCES, BYTES_AN_HOUR, Sort
from claude_box.ui.monitor.model.history import EventHistory
from tests.bench.processes import peak_memory
from tests.faults.host import Fault, Host, enter_own_mounts, require
from tests.support.model import Model
from tests.support.servers import wait_for

_STEPS = 10
_MOST_GROWTH = 10
"""Megabytes, from the end of the first step."""
_ANSWER = b"HTTP/1.1 200 OK\r\ncontent-length: 5\r\nconnection: close\r\n\r\nhello"


def run_flood(count):
    """Returns lines of figures, and what went wrong. Call it in a process of its own."""
    enter_own_mounts()
    figures = []
    with (
        contextlib.closing(Host(None)) as host,
        contextlib.closing(Model()) as model,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        threading.Thread(target=_serve, args=(listener,), daemon=True).start()
        try:
            _flood(host, model, listener.getsockname()[1], count, figures)
        except Fault as error:
            print(f"FAULT in the flood: {error}", flush=True)
            return figures, [f"in the flood: {error}"]
    return figures, []


def _serve(listener):
    with contextlib.suppress(OSError):
        while True:
            with listener.accept()[0] as sock:
                sock.recv(4096)
                sock.sendall(_ANSWER)


def _flood(host, model, port, count, figures):
    began, machine = time.monotonic(), host.machine
    machine.write(
        host.project / "client.py", Path(__file__).with_name("flood_client.py").read_text()
    )
    hosts = (f"--add-host={name}.test:127.0.0.1" for name in ("shop", "docs"))
    rules = (f"--allow=shop.test:{port}", f"--allow=GET docs.test:{port}/api/*")
    # Only an agent's session has a broker. This agent waits at its prompt throughout.
    machine.run(
        *hosts, *rules, "--label=flood", "--no-ask", "--detach", host.project, env=model.env
    )
    wait_for(lambda: "bypass permissions" in machine.run("logs", "flood", "--output").stdout, 300)
    [log] = machine.state.glob("sessions/*/events.jsonl")
    supervisor = json.loads(log.with_name("session.json").read_text())["pid"]
    client = machine.spawn("exec", "flood", "python3", "client.py", port)
    before, samples = _totals(machine.events()), []
    for step in range(_STEPS):
        print(len(range(step, count, _STEPS)), file=client.stdin, flush=True)
        if not (line := client.stdout.readline()):
            raise Fault(f"a request failed: {client.stderr.read()}")
        time.sleep(0.2)  # For the last connections to close.
        samples.append((peak_memory(supervisor), len(os.listdir(f"/proc/{supervisor}/fd"))))
        figures.append(
            f"{(step + 1) * count // _STEPS:9,}: {samples[-1][0]:5.1f} MB of memory, "
            f"{samples[-1][1]} descriptors, {log.stat().st_size / 1e6:5.2f} MB of log, "
            f"{time.monotonic() - began:.0f} s"
        )
    os.kill(supervisor, signal.SIGKILL)
    host.finish(client)

    require(samples[-1][0] < samples[0][0] + _MOST_GROWTH, "the memory grows")
    require(samples[-1][1] <= samples[0][1] + 7, "descriptors pile up")  # One for each client.
    sorts, hours = (Sort.CONNECTION, Sort.DENIED_CONNECTION), (time.monotonic() - began) / 3600
    most = sum(ALLOWANCES[sort] + hours * BYTES_AN_HOUR for sort in sorts)
    require(log.stat().st_size < most + 4096, "the log outgrows its bound")
    _require_exact(
        machine,
        log,
        Counter(json.loads(line)),
        before,
        sum(each.method == "POST" for each in model.requests),
    )
    figures.append(f"after a SIGKILL, ls, logs, usage and the monitor have {line.strip()}")


def _totals(events):
    totals = Counter()
    for event in events:
        if event["kind"] == "egress":
            totals["allowed" if event["verdict"] == "allow" else "denied"] += event.get("count", 1)
        elif event.get("host") == "shop.test":
            totals.update(sent=event["sent"], received=event["received"])
    return totals


def _require_exact(machine, log, made, before, answers):
    """`before` has the agent's own requests."""
    del made["model"]
    wanted = made + before
    logged = _totals(map(json.loads, machine.run("logs", "--json", "flood").stdout.splitlines()))
    require(logged == wanted, f"logs has {logged}, and not {wanted}")

    [listed], history = machine.sessions(), EventHistory(log)
    while history.behind:
        history.read()
    [shop] = (each for each in history.traffic.hosts if each.name == "shop.test")
    shown = Counter(allowed=history.traffic.allowed, denied=history.traffic.denied)
    shown.update(sent=shop.sent, received=shop.received)
    require(shown == wanted, f"the monitor has {shown}, and not {wanted}")
    counts = [listed[key] for key in ("allowed", "denied")]
    require(counts == [wanted["allowed"], wanted["denied"]], f"ls has {counts}, and not {wanted}")

    days = json.loads(machine.run("usage", "--json").stdout)
    tokens = listed["usage"]["output_tokens"], sum(day["output_tokens"] for day in days)
    require(tokens == (10 * answers,) * 2, f"{answers} answers of 10 tokens count as {tokens}")
