"""Anthropic's service as a local TLS mock: the model API, logging in, and refreshing a token.

It is reached through a company proxy of its own, which leads nowhere else, so that Claude Code
uses the real host names and no test needs port 443.
"""

import contextlib
import json
import select
import socket
import socketserver
import ssl
import threading
import time

import pytest
import trustme

from tests.support.model import Model

HOSTS = ("api.anthropic.com", "platform.claude.com")
CODE = "made-up-code"
SCOPES = "user:profile user:inference user:sessions:claude_code"


class _Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        while self.rfile.readline().strip():
            pass
        inner = socket.create_connection(("127.0.0.1", self.server.model_port))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        other = {inner: self.connection, self.connection: inner}
        with inner, contextlib.suppress(OSError):
            while data := (source := select.select(other, (), ())[0][0]).recv(1 << 16):
                other[source].sendall(data)


class Service:
    """Each token is good until the next is issued, and each refresh token works once."""

    def __init__(self):
        self.issued = 0
        self.refreshes = []
        """Every refresh token that was presented."""
        self.before_refresh = lambda: None
        self._authority = trustme.CA()
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._authority.issue_cert(*HOSTS).configure_cert(tls)
        self.model = Model(tls)
        self.model.accepts = lambda request: self.token_of(request) == self.access_token
        self.model.routes["/v1/oauth/token"] = self._token
        self.model.routes["/api/oauth/profile"] = self._profile
        self._proxy = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Tunnel)
        self._proxy.daemon_threads, self._proxy.model_port = True, self.model.port
        threading.Thread(target=self._proxy.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def access_token(self):
        return f"sk-ant-oat01-made-up-access-{self.issued}"

    @property
    def refresh_token(self):
        return f"sk-ant-ort01-made-up-refresh-{self.issued}"

    @staticmethod
    def token_of(request):
        return request.headers.get("authorization", "").removeprefix("Bearer ")

    def serve(self, machine):
        """From now on the account reaches this service."""
        authority = machine.write("company-ca.pem", self._authority.cert_pem.bytes())
        profile = f"extends: default\nnetwork: {{ca_file: {authority}}}\n"
        machine.write(".config/claude-box/profiles/default.yaml", profile)
        machine.env["HTTPS_PROXY"] = f"http://127.0.0.1:{self._proxy.server_address[1]}"

    def log_in(self, machine):
        self.serve(machine)
        done = machine.run("login", input=f"{CODE}#state\n")
        assert done.returncode == 0, done.stdout + done.stderr

    def age_login(self, machine, seconds_left):
        """As if time had passed."""
        path = machine.state / "login/.credentials.json"
        stored = json.loads(path.read_text())
        stored["claudeAiOauth"]["expiresAt"] = int((time.time() + seconds_left) * 1000)
        machine.write(path.with_name("aged"), json.dumps(stored)).replace(path)

    def close(self):
        self._proxy.shutdown()
        self._proxy.server_close()
        self.model.close()

    def _token(self, request):
        if request.body["grant_type"] == "refresh_token":
            self.refreshes.append(request.body["refresh_token"])
            self.before_refresh()
            valid = request.body["refresh_token"] == self.refresh_token
        else:
            valid = request.body["code"] == CODE
        if not valid:
            return 400, {"error": "invalid_grant"}
        self.issued += 1
        return 200, {
            "access_token": self.access_token,
            "refresh_token": self.refresh_token,
            "expires_in": 8 * 3600,
            "scope": SCOPES,
        }

    def _profile(self, request):
        return 200, {
            "account": {"uuid": "made-up-account", "email": "someone@example.org"},
            "organization": {"uuid": "made-up-organisation", "organization_type": "claude_max"},
        }


@pytest.fixture
def service():
    with contextlib.closing(Service()) as service:
        yield service
