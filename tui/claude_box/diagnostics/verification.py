"""Starts the planned box with the probe script as its command, and compares it with the plan."""

import asyncio
import contextlib
import os
import socket
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import partial

from claude_box.agents.choice import choose_workload
from claude_box.diagnostics.expectations import Expectations
from claude_box.diagnostics.inspection import check_inspection
from claude_box.diagnostics.probes import script
from claude_box.diagnostics.results import Check, Verification
from claude_box.diagnostics.transparent import DENIED, connect, try_without_proxy
from claude_box.diagnostics.why import explain_connection
from claude_box.engines.interface import Box, Stdio, shortfalls_of
from claude_box.errors import BoxError
from claude_box.gateway.inspection.setup import inspected
from claude_box.launch.assembly import assemble
from claude_box.launch.blueprint import Blueprint
from claude_box.launch.box_gateway import gateway_for
from claude_box.launch.copying import copied
from claude_box.launch.retry import with_retries
from claude_box.policy.hosts import HostRule
from claude_box.policy.layout import TOOLS, File, Grant
from claude_box.policy.plan import PROXY_PORT, Runs
from claude_box.policy.profile import NetworkMode
from claude_box.policy.verdict import Verdict
from claude_box.store.sessions import new_id
from claude_box.text import size

PROBE_SECONDS = 120
_SCRIPT = f"{TOOLS}/probe"
_UNLISTED = "claude-box-verify.invalid"


def verify(blueprint: Blueprint, reach: Sequence[HostRule] = ()) -> Verification:
    """Measure the box. It contacts no outside host but those in `reach`, and leaves no session."""

    def attempt(planned: Blueprint) -> Verification:
        with copied(planned, whole=False) as ready:
            return asyncio.run(_verify(ready, reach))

    return with_retries(blueprint, attempt)


async def _verify(blueprint: Blueprint, reach: Sequence[HostRule]) -> Verification:
    expected, plan = Expectations(blueprint), blueprint.plan
    # No connection may wait for the user's answer. No port is published: a session may have it.
    mode = NetworkMode.ALLOWLIST if plan.network.mode is NetworkMode.ASK else plan.network.mode
    network = plan.network._replace(
        mode=mode, publish=(), deny=(*plan.network.deny, HostRule(DENIED))
    )
    command = ("/bin/sh", _SCRIPT)
    plan = replace(plan, runs=Runs.EXEC, command=command, terminal=False, network=network)
    probing = replace(
        blueprint,
        plan=plan,
        workload=choose_workload(plan, blueprint.folders, blueprint.environ),
        grants=(*blueprint.grants, Grant("probe", "", (File(_SCRIPT, script(expected.probes)),))),
    )
    async with contextlib.AsyncExitStack() as cleanup:
        assembly = cleanup.enter_context(assemble(probing, new_id()))
        output = cleanup.enter_context(os.fdopen(os.memfd_create("answers"), errors="replace"))
        reader, writer = os.pipe()
        cleanup.callback(os.close, reader)
        keep_waiting = cleanup.enter_context(os.fdopen(writer, "wb"))
        box = assembly.start(Stdio(reader, output.fileno(), output.fileno()))
        cleanup.callback(box.close)
        assembly.guard_set.confirm()
        assembly.guard_set.complete(box)
        gateway = gateway_for(assembly, lambda questions: None)
        cleanup.push_async_callback(gateway.close)
        await gateway.start(box.listeners, box.new_socket, box.redirect)
        box.release()
        try:
            async with asyncio.timeout(PROBE_SECONDS):
                tried = [check async for check in _try_network(box, probing, reach)]
                open_proxy = partial(connect, box, "127.0.0.1", PROXY_PORT)
                inspecting = check_inspection(probing, assembly.inspection, open_proxy)
                tried += [check async for check in inspecting]
                keep_waiting.close()
                status = await box.wait()
        except TimeoutError:
            raise BoxError(f"the probe did not finish in {PROBE_SECONDS} s") from None
        output.seek(0)
        lines = output.read().splitlines()
    if status or len(lines) != len(expected.probes):
        raise BoxError(f"the probe failed in the box, with status {status}", *lines[-3:])
    answers = dict(zip(expected.probes, lines, strict=True))
    memory, pids = plan.limits.memory, plan.limits.pids
    limits = {
        "memory-limit": memory and f"memory is limited to {size(memory)}",
        "pids-limit": pids and f"processes and threads are limited to {pids:,}",
    }
    checks = (
        *expected.checks(answers),
        *tried,
        *(Check(name, True, reason) for name, reason in limits.items() if reason),
    )
    lacking = {shortfall.name for shortfall in shortfalls_of(box)}
    return Verification(
        tuple(expected.mounts(answers)),
        tuple(expected.secrets(answers)),
        tuple(check for check in checks if check.name not in lacking),
        shortfalls_of(box),
    )


async def _try_network(
    box: Box, blueprint: Blueprint, reach: Sequence[HostRule]
) -> AsyncIterator[Check]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with contextlib.suppress(ConnectionRefusedError):
            (await connect(box, "127.0.0.1", port)).close()
        await _ask_gateway(box, "localhost", port)
        await _ask_gateway(box, "127.0.0.1", port)
        listener.setblocking(False)
        try:
            listener.accept()[0].close()
            reached = True
        except BlockingIOError:
            reached = False
    yield Check("host-loopback", not reached, "a listener on the host's loopback is out of reach")
    if blueprint.plan.network.mode is not NetworkMode.UNRESTRICTED:
        refused = await _ask_gateway(box, _UNLISTED, 443) == "403"
        yield Check("unlisted-host", refused, "an unlisted name is refused")
    if box.redirect:
        yield await try_without_proxy(box)
    seen = inspected(blueprint.plan.network, blueprint.grants)
    for rule in reach:
        host, port = rule.host, rule.port or 443
        allowed = explain_connection(blueprint, host, port).verdict is Verdict.ALLOW
        status = await _ask_gateway(box, host, port)
        reason = f"{host}:{port} is {'reached' if allowed else 'refused'} (answer: {status})"
        if allowed and any(each.reaches(host, port) for each in seen):
            reason = f"{host}:{port} is allowed, and is dialled only for a request"
        yield Check("reach", status == ("200" if allowed else "403"), reason)


async def _ask_gateway(box: Box, host: str, port: int) -> str:
    """Ask the gateway for a tunnel from inside the box, and return the HTTP status."""
    target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    reader, writer = await asyncio.open_connection(sock=await connect(box, "127.0.0.1", PROXY_PORT))
    with contextlib.closing(writer):
        writer.write(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode())
        return (await reader.readline())[9:12].decode() or "none"
