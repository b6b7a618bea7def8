"""Bedrock, Vertex AI and Foundry as one local mock, with the services that issue their logins.

It is a proxy that ends TLS and leads nowhere else, so clients use the real host names. It checks
each signature and token itself, with no cloud's library, and leaves the reply to a scripted model.
"""

import base64
import contextlib
import hashlib
import hmac
import json
import re
import ssl
import struct
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, quote

import pytest
import trustme

from tests.support.model import ModelRequest

KEY_ID, SECRET_KEY = "AKIAMADEUP", "made-up-aws-secret-key"
TOKEN = "made-up-bearer-token"
REFRESH_TOKEN = "made-up-refresh-token"
"""Google's refresh token, and the access token of AWS's single sign-on."""

NO_METADATA = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "CLOUDSDK_CORE_CHECK_GCE_METADATA": "false",
    "METADATA_SERVER_DETECTION": "none",
    "AZURE_TOKEN_CREDENTIALS": "dev",  # No managed identity.
}
_SIGNATURE = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)"


class Seen(NamedTuple):
    host: str
    path: str
    credential: str | None
    """The key's id or the token, or None if it was refused."""
    headers: dict


def frame(event):
    """One event of the Messages API, as Bedrock streams it."""
    fields = {":event-type": "chunk", ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(text)) + text.encode()
        for name, text in fields.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(event).decode()}).encode()
    data = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    data += zlib.crc32(data).to_bytes(4) + headers + payload
    return data + zlib.crc32(data).to_bytes(4)


class Cloud:
    def __init__(self, model):
        self.model = model
        self.seen = []
        """The requests to a model service."""
        self.tunnels = []
        """The host of each connection."""
        self.keys = {KEY_ID: (SECRET_KEY, None)}
        """The secret and the session token of each AWS key that is valid."""
        self.tokens = {TOKEN}
        self.issued, self.lifetime, self.is_logged_in = 0, 3600, True
        self.authority = trustme.CA()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.cloud = self
        self.proxy = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def serve(self, machine):
        """From now on the account reaches this mock, as through a company's proxy."""
        authority = machine.write("company-ca.pem", self.authority.cert_pem.bytes())
        for name in ("aws", "gcloud"):  # Never this machine's own.
            (machine.root / "bin" / name).symlink_to("/bin/false")
        machine.env |= {"HTTPS_PROXY": self.proxy, "NODE_EXTRA_CA_CERTS": authority, **NO_METADATA}

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, method, path, headers, raw):
        host = headers["host"]
        if host.startswith(("portal.sso.", "oauth2.")):
            return _json(*self._issue(headers, raw))
        credential = self._signer(method, path, headers, raw) or self._token(headers)
        self.seen.append(Seen(host, path, credential, headers))
        if credential is None:  # AWS quotes the request that it expected to be signed.
            return _json(403 if "amazonaws" in host else 401, {"message": f"refused: {headers}"})
        if "/inference-profiles" in path:
            model = {"modelArn": "arn:aws:bedrock:::foundation-model/anthropic.claude-opus-5-5"}
            return _json(200, {"inferenceProfileSummaries": [], "models": [model]})
        if re.search("count.tokens", path):
            return _json(200, {"inputTokens": 5, "input_tokens": 5})
        is_framed = path.endswith("/invoke-with-response-stream")
        body = {"model": "claude", "stream": is_framed, **json.loads(raw)}
        request = ModelRequest(method, "/v1/messages", headers, body)
        status, value = self.model.answer(request)
        kind, content = self.model.encoded(request, status, value)
        if is_framed and status == 200:
            events = re.findall(rb"^data: (.*)", content, re.MULTILINE)
            return status, "application/vnd.amazon.eventstream", b"".join(map(frame, events))
        return status, kind, content

    def _issue(self, headers, raw):
        form = parse_qs(raw.decode())
        shown = headers.get("x-amz-sso_bearer_token") or form["refresh_token"][0]
        if shown != REFRESH_TOKEN or not self.is_logged_in:
            return 401, {"error": "invalid_grant", "message": "the session has ended"}
        self.issued += 1
        key, token = f"ASIA{self.issued}", f"made-up-issued-token-{self.issued}"
        if form:
            self.tokens.add(token)
            return 200, {"access_token": token, "expires_in": self.lifetime}
        self.keys[key] = (SECRET_KEY, token)
        keys = {"accessKeyId": key, "secretAccessKey": SECRET_KEY, "sessionToken": token}
        expiration = int(time.time() + self.lifetime) * 1000
        return 200, {"roleCredentials": {**keys, "expiration": expiration}}

    def _token(self, headers):
        token = headers.get("x-api-key") or headers.get("authorization", "")[len("Bearer ") :]
        return token if token in self.tokens else None

    def _signer(self, method, target, headers, raw):
        """Check a signature of version 4, and return the id of the key that made it."""
        found = re.fullmatch(_SIGNATURE, headers.get("authorization", ""))
        if not found or found[1] not in self.keys:
            return None
        key_id, scope, signed, signature = found.groups()
        secret, session_token = self.keys[key_id]
        prefix, region = headers["host"].split(".")[:2]
        service, moment = prefix.removesuffix("-runtime"), headers["x-amz-date"]
        names = signed.split(";")
        if (
            scope != f"{moment[:8]}/{region}/{service}/aws4_request"
            or headers.get("x-amz-security-token") != session_token
            or not {"host", *(name for name in headers if name.startswith("x-amz-"))} <= {*names}
        ):
            return None
        path, _, query = target.partition("?")
        lines = (
            *(method, quote(path), "&".join(sorted(query.split("&")))),
            *(f"{name}:{headers[name]}" for name in names),
            *("", signed, hashlib.sha256(raw).hexdigest()),
        )
        digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
        key = f"AWS4{secret}".encode()
        for step in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{moment}\n{scope}\n{digest}"):
            key = hmac.digest(key, step.encode(), "sha256")
        return key_id if key.hex() == signature else None


def _json(status, value):
    return status, "application/json", json.dumps(value).encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_CONNECT(self):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server.cloud.tunnels.append(host := self.path.partition(":")[0])
        self.server.cloud.authority.issue_cert(host).configure_cert(tls)
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        with contextlib.suppress(OSError), tls.wrap_socket(self.connection, True) as inner:
            _Handler(inner, self.client_address, self.server)

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        status, kind, content = self.server.cloud.answer(self.command, self.path, headers, raw)
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, format, *args):
        pass


def aws_sign_on():
    """The files of a user who has run `aws sso login --profile work`."""
    start = "https://company.test/start"
    config = (
        f"[profile work]\nregion = eu-north-1\nsso_start_url = {start}\nsso_region = eu-west-1\n"
        "sso_account_id = 123456789012\nsso_role_name = Developer\n"
    )
    cached = {"accessToken": REFRESH_TOKEN, "expiresAt": "2099-01-01T00:00:00Z"}
    name = hashlib.sha1(start.encode()).hexdigest()
    return {".aws/config": config, f".aws/sso/cache/{name}.json": json.dumps(cached)}


def google_login():
    """The files of a user who has run `gcloud auth application-default login`."""
    login = {
        "type": "authorized_user",
        "client_id": "made-up",
        "client_secret": "made-up",
        "refresh_token": REFRESH_TOKEN,
        "quota_project_id": "billed",
    }
    return {".config/gcloud/application_default_credentials.json": json.dumps(login)}


def install_az(folder, token=TOKEN):
    """Put in a folder an Azure CLI that gives a token for Foundry, or with none is logged out."""
    printed = json.dumps({"accessToken": token, "expires_on": 4e9, "expiresOn": "2096-01-01"})
    answer = f"echo '{printed}'" if token else "echo \"Please run 'az login'\" >&2; exit 1"
    folder.mkdir(exist_ok=True)
    (folder / "az").write_text(
        f'#!/bin/sh\ncase "$*" in *cognitiveservices.azure.com*) {answer};; esac\n'
    )
    (folder / "az").chmod(0o755)


@pytest.fixture
def cloud(model):
    with contextlib.closing(Cloud(model)) as cloud:
        yield cloud
