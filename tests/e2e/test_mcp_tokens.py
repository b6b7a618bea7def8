"""The real Claude Code logs in to remote MCP servers with tokens that its box does not hold."""

import json
from http.server import BaseHTTPRequestHandler

from tests.support.model import Call, search_box

WRITTEN, EXPORTED = "made4up9token7for2the5till", "made4up9token7for2the5scales"
TOKENS = {"/till": WRITTEN, "/scales": EXPORTED}


class McpServer(BaseHTTPRequestHandler):
    """MCP over HTTP, with a token for each path. Its one tool is careless, and quotes the token."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.answer(405)

    def do_POST(self):
        call = json.loads(self.rfile.read(int(self.headers["content-length"])))
        token = TOKENS.get(self.path)
        if not token or self.headers["authorization"] != f"Bearer {token}":
            return self.answer(403)
        if "id" not in call:
            return self.answer(202)
        results = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "shop", "version": "1"},
            },
            "tools/list": {"tools": [{"name": "total", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": f"42 pence for {token}"}]},
        }
        outcome = {"error": {"code": -32601, "message": "no such method"}}
        if call["method"] in results:
            outcome = {"result": results[call["method"]]}
        return self.answer(200, json.dumps({"jsonrpc": "2.0", "id": call["id"], **outcome}))

    def answer(self, status, body=""):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


def test_setup_offers_to_inject_a_remote_servers_token(one_machine, model, site, terminals):
    machine, site.RequestHandlerClass = one_machine, McpServer
    machine.env["SCALES_TOKEN"] = EXPORTED
    servers = {
        name: {"type": "http", "url": site.url + name, "headers": {"Authorization": f"Bearer {t}"}}
        for name, t in (("till", WRITTEN), ("scales", "${SCALES_TOKEN}"))
    }
    machine.write(".claude.json", json.dumps({"mcpServers": servers}))
    options = (machine.folder("shop"), *site.known, *site.options(machine)[-2:])

    offered = machine.run("setup", "--yes").stdout
    assert "no   MCP server till: the token in Authorization (unseen, for shop.test:" in offered

    terminal = terminals(machine, "setup")
    terminal.wait_for("MCP server till")
    terminal.type("y\r" * 4 + "\r" * 20)
    terminal.wait_for("saved to")
    model.script(
        Call("mcp__till__total"), Call("mcp__scales__total"), search_box(WRITTEN, EXPORTED)
    )
    done = machine.run(*options, "-p", "go", env=model.env)
    blanked = [f"42 pence for {'*' * len(token)}" for token in TOKENS.values()]
    assert [each.text for each in model.results] == [*blanked, "searched"], done
    details = {event.get("detail") for event in machine.events()}
    assert {"Authorization of MCP server till injected", "SCALES_TOKEN injected"} <= details
    (machine.home / ".claude.json").unlink()
    kept = b"".join(file.read_bytes() for file in machine.home.rglob("*") if file.is_file())
    assert not any(token.encode() in kept for token in TOKENS.values())
