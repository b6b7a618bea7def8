"""Tells an HTTP client why the proxy did not connect it, and what the user can do."""

from claude_box.gateway.failures import Refused, Unreachable, response
from claude_box.gateway.filtering.flow import Flow
from claude_box.gateway.remedies import remedy
from claude_box.policy.hosts import join_host_port


def explanation(
    error: Refused | Unreachable, host: str, port: int, flow: Flow | None = None
) -> str:
    target = join_host_port(host, port)
    if isinstance(error, Unreachable):
        return f"claude-box: {target} is allowed, but {error}."
    method, path = (flow.method, flow.path) if flow else (None, None)
    advice = remedy(error.decision.rule, host, port, method=method, path=path)
    return (
        f"claude-box: the network policy refused {target}: {error.decision.reason}.\n"
        f"Do not look for a way round. {advice}"
    )


def failure_response(
    error: Refused | Unreachable, host: str, port: int, flow: Flow | None = None
) -> bytes:
    text = explanation(error, host, port, flow)
    if isinstance(error, Unreachable):
        return response(502, "Bad Gateway", text)
    # Of a refused CONNECT, most clients show the status line and nothing else.
    phrase = f"Forbidden (claude-box policy refused {join_host_port(host, port)})"
    return response(403, phrase, text)
