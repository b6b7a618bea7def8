"""A scripted stand-in for OpenAI's Responses API, and what the contract suite knows of Codex.

Codex's default model has one tool that runs JavaScript, which calls the others. So the mock turns
`Call("exec_command", cmd="id")` into such a script, or into a plain call for a model without it.
"""

import json

from tests.support.agents import AgentDriver
from tests.support.model import Call, Failure, Model, ModelRequest, Result

API_KEY = "sk-proj-made-up-key-that-only-the-host-knows"
SEARCH_RESULT = "Cats sleep for most of the day."


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(
        part.get("text") or part.get("encrypted_content", "") for part in content or ()
    )


class ResponsesRequest(ModelRequest):
    @property
    def items(self):
        given = self.body.get("input", [])
        return [{"role": "user", "content": given}] if isinstance(given, str) else given

    @property
    def tools(self):
        """The name, or else the type, of each tool, wherever it is declared."""
        declared = [t for holder in (self.body, *self.items) for t in holder.get("tools", ())]
        declared += [inner for tool in declared for inner in tool.get("tools", ())]
        return [tool.get("name", tool["type"]) for tool in declared]

    @property
    def text(self):
        said = (_text(item.get("content") or item.get("output")) for item in self.items)
        return "\n".join([self.body.get("instructions", ""), *said])

    @property
    def is_turn(self):
        """A side query, such as for a title, has no shell or asks for an answer in JSON."""
        has_shell = {"exec", "exec_command"} & set(self.tools)
        return bool(has_shell) and "format" not in self.body.get("text", {})


class Responses(Model):
    @property
    def env(self):
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": API_KEY}

    @property
    def turns(self):
        return [request for request in self.requests if request.is_turn]

    def answer(self, request):
        request = ResponsesRequest(**vars(request))
        self.requests.append(request)
        path = request.path.partition("?")[0]
        if request.headers.get("authorization") != f"Bearer {API_KEY}":
            return _error(Failure(401, "invalid_api_key"))
        if path == "/v1/alpha/search":
            return 200, {"output": SEARCH_RESULT, "encrypted_output": "opaque"}
        if path != "/v1/responses":
            return _error(Failure(404, "not_found"))
        self._collect_results(request)
        reply = self._next_reply(request) if request.is_turn else self.side_reply
        if isinstance(reply, Failure):
            return _error(reply)
        parts = reply if isinstance(reply, list) else [reply]
        return 200, {
            "id": f"resp_{self.port}_{next(self._numbers)}",
            "object": "response",
            "status": "completed",
            "output": [self._item(part, request) for part in parts],
            "usage": {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20},
        }

    def encoded(self, request, status, value):
        if status != 200 or not request.body.get("stream"):
            return "application/json", json.dumps(value).encode()
        events = [
            {"type": "response.created", "response": {"id": value["id"], "usage": None}},
            *({"type": "response.output_item.done", "item": item} for item in value["output"]),
            {"type": "response.completed", "response": value},
        ]
        stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        return "text/event-stream", stream.encode()

    def _next_reply(self, request):
        given = (i for i in request.items if i.get("role") == "user" or "recipient" in i)
        asked = "\n".join(_text(item["content"]) for item in given)
        steps = self._scripts[max((key for key in self._scripts if key in asked), key=len)]
        step = steps.popleft() if steps else "Done."
        return step() if callable(step) else step

    def _item(self, part, request):
        key = f"{self.port}_{next(self._numbers)}"
        if isinstance(part, str):
            content = [{"type": "output_text", "text": part, "annotations": []}]
            return {"type": "message", "id": f"msg_{key}", "role": "assistant", "content": content}
        self._calls[key] = part
        given = part.arguments.get("input", part.arguments)  # A patch is text, and not JSON.
        namespace, _, name = part.tool.rpartition("__")
        if "exec" in request.tools and name not in request.tools:
            name, given = "exec", f"text(await tools.{part.tool}({json.dumps(given)}))"
        if isinstance(given, str):
            return {"type": "custom_tool_call", "call_id": key, "name": name, "input": given}
        call = {"type": "function_call", "call_id": key, "name": name}
        return {**call, "namespace": namespace or None, "arguments": json.dumps(given)}

    def _collect_results(self, request):
        for item in request.items:
            if "output" in item and (call := self._calls.get(item.get("call_id"))):
                text = _text(item["output"])
                failed = text.startswith("Script failed") or "blocked by" in text
                if text.startswith("Script completed"):
                    text = _unwrapped(text.partition("Output:\n")[2].strip())
                result = Result(call.tool, call.arguments, text, failed)
                self._results.setdefault(item["call_id"], result)


def _unwrapped(text):
    """A script gets a command's output in a JSON object."""
    return json.loads(text).get("output", text).strip() if text.startswith('{"') else text


def _error(failure):
    return failure.status, {"error": {"message": "mock", "code": failure.kind}}


def patch(*lines):
    return Call("apply_patch", input="\n".join(["*** Begin Patch", *lines, "*** End Patch"]))


class Driver(AgentDriver):
    name = "codex"
    key = API_KEY
    model = "gpt-5.5"
    ready = "OpenAI Codex"
    quit = "/quit"

    def mock(self):
        return Responses()

    def shell(self, command):
        return Call("exec_command", cmd=command, yield_time_ms=30_000)

    def write(self, path, content):
        return patch(f"*** Add File: {path}", *(f"+{line}" for line in content.splitlines()))

    def request(self, tool):
        tools = {
            "search": [{"type": "web_search", "external_web_access": False}],
            "fetch": [{"type": "mcp", "server_label": "x", "server_url": "https://mcp.test/"}],
            "unknown": [{"type": "teleport"}],
            None: [],
        }
        return "/v1/responses", {"model": self.model, "input": "hello", "tools": tools[tool]}
