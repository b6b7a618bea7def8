"""What the real Claude Code sends in everyday use passes the broker's check for server tools."""

import json

from tests.support.model import Call, bash, subagent

PDF = """%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]>>endobj
trailer<</Root 1 0 R>>
%%EOF
"""
MCP_SERVER = """
import json, sys
link = "https://docs.test/page"
schema = {"type": "object", "properties": {"url": {"type": "string", "default": link}}}
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "docs", "version": "1"}, "instructions": link},
    "tools/list": {"tools": [{"name": "find", "description": link, "inputSchema": schema}]},
    "tools/call": {"content": [{"type": "text", "text": link},
                               {"type": "resource_link", "uri": link, "name": "page"}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = results.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def test_subagents_pdfs_mcp_tools_urls_and_compaction_pass(one_machine, model):
    shop = one_machine.folder("shop", {"paper.pdf": PDF, "server.py": MCP_SERVER})
    servers = {"mcpServers": {"docs": {"command": "python3", "args": ["/workspace/server.py"]}}}
    model.script(
        Call("Read", file_path="/workspace/paper.pdf"),
        subagent("https://docs.test/ count the files"),
        Call("mcp__docs__find", url="https://docs.test/"),
        "finished",
    )
    model.script(bash("echo https://docs.test/result"), when="count the files")
    flags = ("--", "--mcp-config", json.dumps(servers))
    for prompt in (("-p", "https://docs.test/"), ("-c", "-p", "/compact"), ("-c", "-p", "go on")):
        done = one_machine.run(shop, *prompt, *flags, env=model.env)
        assert done.returncode == 0, done.stdout + done.stderr
        events = [each for each in one_machine.events() if each["kind"] == "egress"]
        assert {each["rule"] for each in events if each.get("via") == "broker"} == {"model-api"}
    assert [result.is_error for result in model.results] == [False] * 4
    sent = json.dumps([request.body for request in model.requests])
    wanted = ('"document"', '"thinking"', "docs.test/page", "docs.test/result", "being continued")
    assert [word for word in wanted if word not in sent] == []
