"""Holds a conversation with a model on one connection. It also runs in a box, so: no imports from
the project.

    model_client.py PORT [CA_FILE]    for each line of stdin, prints a request's mean milliseconds
"""

import http.client
import json
import ssl
import sys
import time

TURNS = 20
_CODE = '    if total > limit:\n        raise ValueError(f"{total} is over the limit")\n'
_FIELDS = {f"field{n}": {"type": "string", "description": "What it is. " * 10} for n in range(5)}
_TOOL = {
    "description": "What the tool does, and when to use it. " * 40,
    "input_schema": {"type": "object", "properties": _FIELDS},
}


def requests():
    """Bodies in the shape of Claude Code's. Each tool call adds 6 kB, from 70 kB to 190 kB."""
    messages = [{"role": "user", "content": "Find the bug."}]
    request = {
        "model": "claude-made-up",
        "max_tokens": 32000,
        "stream": True,
        "system": [{"type": "text", "text": "How an agent should work, at some length.\n" * 500}],
        "tools": [{"name": f"Tool{number}", **_TOOL} for number in range(20)],
        "messages": messages,
    }
    for turn in range(TURNS):
        yield json.dumps(request).encode()
        call = {"type": "tool_use", "id": f"t{turn}", "name": "Tool1", "input": {"field1": "a.py"}}
        result = {"type": "tool_result", "tool_use_id": f"t{turn}", "content": _CODE * 75}
        messages += [
            {"role": "assistant", "content": [{"type": "text", "text": "I will read it."}, call]},
            {"role": "user", "content": [result]},
        ]


def main(port, ca_file=None):
    server = http.client.HTTPConnection("127.0.0.1", int(port))
    if ca_file:
        context = ssl.create_default_context(cafile=ca_file)
        server = http.client.HTTPSConnection("127.0.0.1", int(port), context=context)
    bodies = list(requests())
    for _ in sys.stdin:
        start = time.perf_counter()
        for body in bodies:
            server.request("POST", "/v1/messages", body, {"Content-Type": "application/json"})
            answer = server.getresponse()
            assert b"message_stop" in answer.read(), answer.status
        print((time.perf_counter() - start) * 1000 / TURNS, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
