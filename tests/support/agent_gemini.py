"""Drives Gemini CLI in the contract suite, against a scripted stand-in for the Gemini API."""

import json
import re

from tests.support.agents import AgentDriver
from tests.support.model import Call, Failure, Model, ModelRequest, Result

API_KEY = "AIza-made-up-key-that-only-the-host-knows"
_ENDPOINT = r"/v1beta/models/[\w.-]+:(generateContent|streamGenerateContent\?alt=sse|countTokens)"
_SERVER_TOOLS = {"search": "googleSearch", "fetch": "url_context", "unknown": "liveBrowser"}


class GeminiRequest(ModelRequest):
    @property
    def tools(self):
        tools = self.body.get("tools", ())
        return [each["name"] for tool in tools for each in tool.get("functionDeclarations", ())]

    @property
    def parts(self):
        messages = [self.body.get("systemInstruction", {}), *self.body.get("contents", ())]
        return [part for message in messages for part in message.get("parts", ())]

    @property
    def text(self):
        return "\n".join(
            part.get("text") or _output(part.get("functionResponse", {})) for part in self.parts
        )


class GeminiModel(Model):
    """It takes the scripts of `Model`, and checks the key."""

    @property
    def env(self):
        return {"GOOGLE_GEMINI_BASE_URL": self.url, "GEMINI_API_KEY": API_KEY}

    @property
    def turns(self):
        return [each for each in self.requests if each.tools]

    def answer(self, request):
        request = GeminiRequest(request.method, request.path, request.headers, request.body)
        self.requests.append(request)
        if not (endpoint := re.fullmatch(_ENDPOINT, request.path)):
            return _error(404, "NOT_FOUND")
        if request.headers.get("x-goog-api-key") != API_KEY or not self.accepts(request):
            return _error(400, "INVALID_ARGUMENT", "API key not valid.")
        if endpoint[1] == "countTokens":
            return 200, {"totalTokens": 10}
        self._collect_results(request)
        reply = self._next_reply(request) if request.tools else self._side_reply(request)
        if isinstance(reply, Failure):
            return _error(reply.status, reply.kind)
        parts = [self._block(part) for part in (reply if isinstance(reply, list) else [reply])]
        return 200, {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 10},
        }

    def encoded(self, request, status, value):
        if status == 200 and request.path.endswith("?alt=sse"):
            return "text/event-stream", f"data: {json.dumps(value)}\r\n\r\n".encode()
        return "application/json", json.dumps(value).encode()

    def _side_reply(self, request):
        """A question such as which model to use wants JSON, and is asked again until it gets it."""
        settings = request.body.get("generationConfig", {})
        schema = settings.get("responseJsonSchema") or settings.get("responseSchema")
        return json.dumps(_example(schema)) if schema else self.side_reply

    def _next_reply(self, request):
        said = "\n".join(part.get("text", "") for part in request.parts)
        steps = self._scripts.get(max((key for key in self._scripts if key in said), key=len))
        step = steps.popleft() if steps else "Done."
        return step() if callable(step) else step

    def _block(self, part):
        if isinstance(part, str):
            return {"text": part}
        key = f"call-{self.port}-{next(self._numbers)}"
        self._calls[key] = part
        call = {"id": key, "name": part.tool, "args": part.arguments}
        return {"functionCall": call, "thoughtSignature": "c2lnbmVk"}

    def _collect_results(self, request):
        for result in filter(None, (part.get("functionResponse") for part in request.parts)):
            key = result.get("id", "").removeprefix(f"{result['name']}__")
            if call := self._calls.get(key):
                failed = "error" in result["response"]
                found = Result(call.tool, call.arguments, _output(result), failed)
                self._results.setdefault(key, found)


def _output(result):
    return "\n".join(map(str, result.get("response", {}).values()))


def _example(schema):
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return {name: _example(inner) for name, inner in schema["properties"].items()}
    return {"string": "mock", "boolean": False}.get(schema["type"].lower(), 1)


def _error(code, status, message="mock"):
    return code, {"error": {"code": code, "message": message, "status": status}}


class Driver(AgentDriver):
    name = "gemini"
    key = API_KEY
    model = "gemini-2.5-pro"
    ready = "Type your message"
    quit = "/quit"

    def mock(self):
        return GeminiModel()

    def shell(self, command):
        return Call("run_shell_command", command=command)

    def write(self, path, content):
        return Call("write_file", file_path=path, content=content)

    def request(self, tool):
        body = {"contents": [{"role": "user", "parts": [{"text": "hello"}]}]}
        body |= {"tools": [{_SERVER_TOOLS[tool]: {}}]} if tool else {}
        return f"/v1beta/models/{self.model}:generateContent", body
