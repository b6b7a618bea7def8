"""Tells an HTTP client why the proxy did not connect it, and what the user can do."""

from claude_box.gateway.failures import Refused, Unreachable, response
from claude_box.gateway.providers.table import PROVIDERS
from claude_box.policy.hosts import join_host_port

_BASE_URLS = " or ".join(provider.base_url_variable for provider in PROVIDERS.values())
_ALLOW = "The user can allow it, outside the box: claude-box allow SESSION {target}"
_REMEDIES = {
    "denylist": "Only a session that is started without that deny rule can reach it.",
    "local-address": "The user can start a session with --host-port {port}, or with "
    "--add-host NAME:IP --allow NAME:{port}.",
    "api-tunnel": f"Use {_BASE_URLS}, or ask the user to start with --auth inside.",
    "log-unwritable": "The user can free space in claude-box's state folder.",
}


def failure_response(error: Refused | Unreachable, host: str, port: int) -> bytes:
    target = join_host_port(host, port)
    if isinstance(error, Unreachable):
        return response(502, "Bad Gateway", f"claude-box: {target} is allowed, but {error}.")
    remedy = _REMEDIES.get(error.decision.rule, _ALLOW).format(target=target, port=port)
    text = (
        f"claude-box: the network policy refused {target}: {error.decision.reason}.\n"
        f"Do not look for a way round. {remedy}"
    )
    # Of a refused CONNECT, most clients show the status line and nothing else.
    return response(403, f"Forbidden (claude-box policy refused {target})", text)
