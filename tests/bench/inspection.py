"""A download whose TLS the gateway ends and that it searches for a secret, against mitmproxy."""

import contextlib
import os
import shutil
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

from tests.bench.figures import Figure, interleaved
from tests.support.servers import wait_for

PIECE, PIECES = os.urandom(1 << 20), 256
CURL = "curl -fsS --http1.1 -o /dev/null -w '%{speed_download}\\n' -H \"Authorization: $KEY\""


class _Download(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.send_response(200)
        self.send_header("content-length", str(len(PIECE) * PIECES))
        self.end_headers()
        for _ in range(PIECES):
            self.wfile.write(PIECE)

    def log_message(self, *args):
        pass


def against_mitmproxy(machine, rounds):
    if (mitmdump := shutil.which("mitmdump")) is None:
        raise SystemExit("mitmproxy is not installed. scripts/bench installs the peers.")
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("shop.test", "127.0.0.1").configure_cert(tls)
    ca_file = machine.write("ca.pem", authority.cert_pem.bytes())
    with socket.create_server(("127.0.0.1", 0)) as unused:
        proxy = unused.getsockname()[1]
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Download))
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        port = server.server_address[1]
        settings = ("stream_large_bodies=1m", f"ssl_verify_upstream_trusted_ca={ca_file}")
        command = [mitmdump, "-q", "-p", str(proxy), *(f"--set={each}" for each in settings)]
        stack.callback(stack.enter_context(subprocess.Popen(command, **machine.options())).kill)
        wait_for(lambda: _listens(proxy))
        box = machine.spawn(
            *(machine.folder("shop"), "--add-host", "shop.test:127.0.0.1", "--ca-file", ca_file),
            *("--inject", f"KEY@shop.test:{port}"),
            *("--exec", f"while read _; do {CURL} https://shop.test:{port}/; done"),
            env={"KEY": f"sk_made_up_{os.urandom(16).hex()}"},
        )

        def ours():
            print(file=box.stdin, flush=True)
            return float(box.stdout.readline()) / 1e6

        def theirs():
            through = f"-x http://127.0.0.1:{proxy} --cacert ~/.mitmproxy/mitmproxy-ca-cert.pem"
            return float(machine.shell(f"{CURL} {through} https://127.0.0.1:{port}/").stdout) / 1e6

        rate, peer = interleaved(min(rounds, 5), ours, theirs)
        box.communicate()
    yield Figure("inspected download", rate, "MB/s", 2, "mitmproxy", peer, at_least=True)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
