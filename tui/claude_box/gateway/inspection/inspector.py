"""Applies a session's policies and credentials to the requests that its rules allow."""

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.failures import Refused
from claude_box.gateway.filtering.flow import Flow
from claude_box.gateway.filtering.router import AdmitWithout
from claude_box.gateway.inspection.clear_text import PlainPorts
from claude_box.gateway.inspection.credentials import Secret, inject, used_in
from claude_box.gateway.inspection.request import Request
from claude_box.gateway.inspection.setup import Inspection
from claude_box.gateway.net.dialer import Dialer, Route
from claude_box.policy.request_policy import Reply, Unvouched


class Answered(Refused):
    """A policy refuses a request, in words of its own."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply.decision)
        self.reply = reply


class Inspector:
    def __init__(self, inspection: Inspection, dialer: Dialer, bounds: Bounds) -> None:
        self._policies = [policy for grant in inspection.grants for policy in grant.policies]
        self._secrets = inspection.secrets
        self._plain_ports = PlainPorts(dialer, bounds)

    async def vet(self, request: Request, admit_without: AdmitWithout) -> None:
        """Raises Answered or Refused."""
        for policy in self._policies:
            applies = any(rule.reaches(request.host, request.port) for rule in policy.hosts)
            match await policy.judge(request) if applies else None:
                case Reply() as reply:
                    raise Answered(reply)
                case Unvouched(origin, refusal):
                    try:
                        await admit_without(origin)
                    except Refused as refused:
                        if refused.decision.rule == "not-allowed":
                            raise Answered(refusal) from None
                        raise

    async def add_credentials(self, flow: Flow, request: Request, route: Route) -> list[bytes]:
        """Replace the placeholders, and return what must be blanked in the response.

        That is every secret of this host, since it may return one that an earlier request left.
        """
        secrets = [each for each in self._secrets if each.is_for(request.host, request.port)]
        if not secrets:
            return []
        used = used_in(request.headers, secrets)
        if used and not request.tls:
            named = [each for each in used if each.names_port(request.host, request.port)]
            allowed = named if named and await self._plain_ports.is_plain(flow.host, route) else []
            flow.notes += _note(
                [each for each in used if each not in allowed], "not injected into clear text"
            )
            used = allowed
        flow.notes += _note(used, "injected")
        request.headers, logins = inject(request.headers, used)
        # The response is searched, so it should come as it is.
        request.set_header(b"Accept-Encoding", b"identity")
        request.set_header(b"Sec-WebSocket-Extensions", None)
        return [*logins, *(form for secret in secrets for form in secret.forms)]


def _note(secrets: list[Secret], fate: str) -> tuple[str, ...]:
    return tuple(f"{name} {fate}" for name in dict.fromkeys(secret.name for secret in secrets))
