"""Local stand-ins for what projects download from: package indexes and git servers."""

import base64
import contextlib
import hashlib
import io
import json
import shutil
import socket
import ssl
import subprocess
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

LOGIN = "me:made-up-password"


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


def need_port(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except PermissionError:
        pytest.skip(f"needs port {port}: run as root, or without parallel workers")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        host = self.headers["host"].partition(":")[0]
        site.seen.append((host, self.path))
        expected = "Basic " + base64.b64encode(LOGIN.encode()).decode()
        if site.needs_login and self.headers["authorization"] != expected:
            self._send(401, b"", {"WWW-Authenticate": 'Basic realm="test"'})
        elif site.repositories and ".git/" in self.path:
            self._git()
        elif page := site.pages.get((host, self.path)):
            self._send(200, page[1], {"Content-Type": page[0], "Cache-Control": "max-age=9999"})
        else:
            self._send(404, b"", {})

    do_POST = do_HEAD = do_GET

    def _git(self):
        path, _, query = self.path.partition("?")
        env = {
            "GIT_PROJECT_ROOT": self.server.repositories,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "me",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers["content-type"] or "",
        }
        body = self.rfile.read(int(self.headers["content-length"] or 0))
        output = subprocess.check_output([shutil.which("git"), "http-backend"], input=body, env=env)
        head, _, body = output.partition(b"\r\n\r\n")
        self._send(200, body, dict(line.split(": ") for line in head.decode().splitlines()))

    def _send(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *args):
        pass


class Site(ThreadingHTTPServer):
    """One server with several host names. `options` let a box resolve and trust them."""

    def __init__(self, machine, *names, port=0, tls=True):
        super().__init__(("127.0.0.1", port), _Handler)
        self.port, self.scheme = self.server_address[1], "https" if tls else "http"
        self.pages, self.seen, self.needs_login, self.repositories = {}, [], False, None
        self.options = [f"--add-host={name}:127.0.0.1" for name in names]
        if tls:
            authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert(*names).configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.options += ["--ca-file", machine.write("ca.pem", authority.cert_pem.bytes())]
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def url(self, host, path="", login=False):
        port = "" if self.port == 443 else f":{self.port}"
        return f"{self.scheme}://{LOGIN + '@' if login else ''}{host}{port}{path}"

    def publish_wheel(self, index, files):
        """The Python package `greet`, whose command `greet` prints hello."""
        info = "greet-1.0.dist-info"
        members = {
            "greet.py": "def main(): print('hello')",
            f"{info}/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/entry_points.txt": "[console_scripts]\ngreet = greet:main\n",
        }
        members[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in (*members, f"{info}/RECORD"))
        wheel = io.BytesIO()
        with zipfile.ZipFile(wheel, "w") as archive:
            for name, text in members.items():
                archive.writestr(name, text)
        path = "/files/greet-1.0-py3-none-any.whl"
        link = f'<!DOCTYPE html><a href="{self.url(files, path)}">{path[7:]}</a>'
        self.pages[files, path] = ("application/zip", wheel.getvalue())
        self.pages[index, "/simple/greet/"] = ("text/html", link.encode())

    def publish_tarball(self, registry):
        """The npm package `greet`, whose command `greet` prints hello."""
        manifest = {"name": "greet", "version": "1.0.0", "bin": {"greet": "greet.js"}}
        members = {
            "package.json": json.dumps(manifest),
            "greet.js": "#!/usr/bin/env node\nconsole.log('hello')",
        }
        tarball = io.BytesIO()
        with tarfile.open(fileobj=tarball, mode="w:gz") as archive:
            for name, text in members.items():
                member = tarfile.TarInfo(f"package/{name}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        path, content = "/greet/-/greet-1.0.0.tgz", tarball.getvalue()
        dist = {"tarball": self.url(registry, path), "shasum": hashlib.sha1(content).hexdigest()}
        versions = {"1.0.0": {**manifest, "dist": dist}}
        page = {"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        self.pages[registry, path] = ("application/gzip", content)
        self.pages[registry, "/greet"] = ("application/json", json.dumps(page).encode())


@contextlib.contextmanager
def ssh_server(server, public_key):
    """The real sshd on port 22, run as the account `server`. Yields its public host key."""
    server.shell("ssh-keygen -q -t ed25519 -N '' -f host_key")
    server.write("authorized", public_key)
    settings = f"""
        HostKey {server.home}/host_key
        AuthorizedKeysFile {server.home}/authorized
        SetEnv HOME={server.home}
        PermitUserRC no
        StrictModes no
        PasswordAuthentication no
    """
    command = [shutil.which("sshd"), "-i", "-f", server.write("sshd_config", settings)]
    children = []

    def serve():
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as client:
                    options = server.options(stdin=client, stdout=client)
                    children.append(subprocess.Popen(command, **options))

    with socket.create_server(("127.0.0.1", 22)) as listener:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield (server.home / "host_key.pub").read_text()
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()
            for child in children:
                child.kill()
                child.wait()
