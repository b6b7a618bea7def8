"""Tells an HTTP client why the proxy did not connect it, and what the user can do."""

from claude_box.gateway.failures import Refused, Unreachable, response
from claude_box.gateway.remedies import remedy
from claude_box.policy.hosts import join_host_port


def explanation(error: Refused | Unreachable, host: str, port: int) -> str:
    target = join_host_port(host, port)
    if isinstance(error, Unreachable):
        return f"claude-box: {target} is allowed, but {error}."
    return (
        f"claude-box: the network policy refused {target}: {error.decision.reason}.\n"
        f"Do not look for a way round. {remedy(error.decision.rule, host, port)}"
    )


def failure_response(error: Refused | Unreachable, host: str, port: int) -> bytes:
    text = explanation(error, host, port)
    if isinstance(error, Unreachable):
        return response(502, "Bad Gateway", text)
    # Of a refused CONNECT, most clients show the status line and nothing else.
    phrase = f"Forbidden (claude-box policy refused {join_host_port(host, port)})"
    return response(403, phrase, text)
