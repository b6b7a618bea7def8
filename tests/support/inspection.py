"""An inspected site behind the `rig`, whose server the test plays."""

import asyncio

import pytest

from claude_box.policy.injection import Credential, placeholder
from claude_box.policy.layout import Grant
from tests.support.gateway import rules

VALUE = "sk_made-up/Value+0123456789"
TOKEN = placeholder("TOKEN")
BEARER = f"Authorization: Bearer {TOKEN}\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def injecting(*hosts):
    return [Grant("inject", credentials=(Credential("TOKEN", rules(*hosts), lambda: VALUE),))]


class Site:
    def __init__(self, rig, server, ca_file):
        self.rig, self.server, self._ca_file = rig, server, ca_file
        self.target = server.target

    async def start(self, *allow, grants=None, **more):
        """`{}` in a rule stands for the site. By default it is allowed, and gets the token."""
        more["deny"] = [rule.format(self.target) for rule in more.get("deny", ())]
        await self.rig.start(
            *(rule.format(self.target) for rule in allow),
            grants=injecting(self.target) if grants is None else grants,
            ca_file=self._ca_file,
            **more,
        )

    async def send(self, line="GET /", headers="", client=None):
        client = client or await self.rig.secure(self.target)
        client.send(f"{line} HTTP/1.1\r\nHost: {self.target}\r\n{headers}\r\n")
        return client

    async def arrival(self):
        async with asyncio.timeout(30):
            return await self.server.arrivals.get()

    async def exchange(self, line="GET /", headers=BEARER):
        """Return the client's end, the server's end, and the head that the server got."""
        client = await self.send(line, headers)
        server = await self.arrival()
        return client, server, await server.head()

    async def status(self, line, headers=""):
        """Return the status of a request that the server, if it gets it, answers with 200."""
        answer = asyncio.ensure_future((await self.send(line, headers)).message())
        arrival = asyncio.ensure_future(self.arrival())
        await asyncio.wait((answer, arrival), return_when=asyncio.FIRST_COMPLETED)
        if not arrival.cancel():
            await arrival.result().head()
            arrival.result().send(OK)
        return (await answer).status


@pytest.fixture
async def inspected(rig, company_ca):
    return Site(rig, await rig.server("manual", tls=company_ca.server), company_ca.file)
