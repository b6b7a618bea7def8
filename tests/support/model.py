"""A scripted stand-in for the Messages API, which the real Claude Code can talk to.

    model.script(Call("Bash", command="id -u"), "All done.")
    machine.run("-p", "go", env=model.env)
    assert model.results[0].text == "1000"

Each step is one reply: text, a tool call, or a list of them. Past its last step a script says
"Done.". A subagent follows the script whose `when` is in its prompt:

    model.script(subagent("count the files"))
    model.script(Call("Bash", command="ls"), when="count the files")
"""

import itertools
import json
import ssl
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import pytest

API_KEY = "sk-ant-api03-made-up-key-that-only-the-host-knows"


class Call:
    """The model calls a tool."""

    def __init__(self, tool: str, /, **arguments: object) -> None:
        self.tool = tool
        self.arguments = arguments


def bash(command: str) -> Call:
    return Call("Bash", command=command)


def search_box(*secrets: str) -> Call:
    """Print each file in the box that holds a secret: every process's environment and arguments,
    and all but the system's programs. A secret is split, so the command does not hold it."""
    patterns = " ".join(f"-e '{secret[:-1]}[{secret[-1]}]'" for secret in secrets)
    places = "/proc/[0-9]*/environ /proc/[0-9]*/cmdline ~ /etc /mnt /opt /run /tmp /var /workspace"
    return bash(f"command grep -rls -D skip --exclude=claude {patterns} {places}; echo searched")


def subagent(prompt: str) -> Call:
    return Call(
        "Agent",
        description="subtask",
        prompt=prompt,
        subagent_type="general-purpose",
        run_in_background=False,
    )


@dataclass(frozen=True)
class Failure:
    """The service answers with an error."""

    status: int
    kind: str = "api_error"


Reply = str | Call | list[str | Call] | Failure
Step = Reply | Callable[[], Reply]
"""A function is called when its turn comes, so a test can act in the middle of a session."""


@dataclass(frozen=True)
class Result:
    """What Claude Code reported back for a call."""

    tool: str
    arguments: Mapping[str, object]
    text: str
    is_error: bool


@dataclass(frozen=True)
class ModelRequest:
    method: str
    path: str
    headers: Mapping[str, str]
    """Names are in lower case."""
    body: Mapping[str, Any]

    @property
    def tools(self) -> list[str]:
        return [tool["name"] for tool in self.body.get("tools", ())]

    @property
    def text(self) -> str:
        """All that the model is told: the system prompt and every message."""
        messages = [message["content"] for message in self.body.get("messages", ())]
        return "\n".join(map(_text, [self.body.get("system", ""), *messages]))


def _text(content: str | list[dict[str, Any]]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text") or _text(block.get("content", "")) for block in content)


class Model:
    def __init__(self, tls: ssl.SSLContext | None = None, port: int = 0) -> None:
        self.requests: list[ModelRequest] = []
        """Every request, side queries too."""
        self.connections = 0
        self.routes: dict[str, Callable[[ModelRequest], tuple[int, object]]] = {}
        """Other endpoints by path, each giving a status and a JSON value. The rest are 404."""
        self.accepts: Callable[[ModelRequest], bool] = lambda request: True
        """A model request that this turns down gets a 401."""
        self.side_reply = "Noted."
        """The answer to a side query, such as for a title or a fetched page's summary."""
        self._scripts: dict[str, deque[Step]] = {"": deque()}
        self._calls: dict[str, Call] = {}
        self._results: dict[str, Result] = {}
        self._numbers = itertools.count(1)
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.model = self
        if tls:
            self._server.socket = tls.wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
        self.port: int = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def env(self) -> dict[str, str]:
        """The host's variables that make claude-box use this model."""
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": API_KEY}

    @property
    def turns(self) -> list[ModelRequest]:
        """The requests of the agent and its subagents. A side query offers no tools."""
        return [request for request in self.requests if _is_turn(request)]

    @property
    def results(self) -> list[Result]:
        """One for each scripted call that has come back, in the order of the calls."""
        return [self._results[key] for key in list(self._calls) if key in self._results]

    def script(self, *steps: Step, when: str = "") -> None:
        """Add replies, for conversations whose first message has `when` in it."""
        self._scripts.setdefault(when, deque()).extend(steps)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request: ModelRequest) -> tuple[int, object]:
        self.requests.append(request)
        path = request.path.partition("?")[0]
        if path in self.routes:
            return self.routes[path](request)
        if path != "/v1/messages":
            return _error(Failure(404, "not_found_error"))
        if not self.accepts(request):
            return _error(Failure(401, "authentication_error"))
        self._collect_results(request)
        reply = self._next_reply(request) if _is_turn(request) else self.side_reply
        if isinstance(reply, Failure):
            return _error(reply)
        blocks = [self._block(part) for part in (reply if isinstance(reply, list) else [reply])]
        calls = any(block["type"] == "tool_use" for block in blocks)
        return 200, {
            "id": f"msg_{self.port}_{next(self._numbers)}",
            "type": "message",
            "role": "assistant",
            "model": request.body.get("model"),
            "content": blocks,
            "stop_reason": "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": 10, "output_tokens": 10},
        }

    def encoded(self, request: ModelRequest, status: int, value: object) -> tuple[str, bytes]:
        """The content type and the bytes of an answer."""
        if status == 200 and request.body.get("stream") and isinstance(value, dict):
            return "text/event-stream", _stream(value)
        return "application/json", json.dumps(value).encode()

    def _next_reply(self, request: ModelRequest) -> Reply:
        users = (each for each in request.body["messages"] if each["role"] == "user")
        opening = _text(next(users)["content"])
        steps = self._scripts[max((key for key in self._scripts if key in opening), key=len)]
        step = steps.popleft() if steps else "Done."
        return step() if callable(step) else step

    def _block(self, part: str | Call) -> dict[str, Any]:
        if isinstance(part, str):
            return {"type": "text", "text": part}
        key = f"toolu_{self.port}_{next(self._numbers)}"
        self._calls[key] = part
        return {"type": "tool_use", "id": key, "name": part.tool, "input": part.arguments}

    def _collect_results(self, request: ModelRequest) -> None:
        for message in request.body.get("messages", ()):
            for block in message["content"] if isinstance(message["content"], list) else ():
                if call := self._calls.get(block.get("tool_use_id")):
                    text, failed = _text(block.get("content", "")), bool(block.get("is_error"))
                    result = Result(call.tool, call.arguments, text, failed)
                    self._results.setdefault(block["tool_use_id"], result)


def _is_turn(request: ModelRequest) -> bool:
    # A tool that the service runs, such as web search, has a type and no schema.
    own_tools = any("input_schema" in tool for tool in request.body.get("tools", ()))
    return own_tools and request.path.partition("?")[0] == "/v1/messages"


def _error(failure: Failure) -> tuple[int, object]:
    return failure.status, {"type": "error", "error": {"type": failure.kind, "message": "mock"}}


def _stream(message: Mapping[str, Any]) -> bytes:
    events: list[dict[str, object]] = [
        {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    ]
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    events += [
        {"type": "message_delta", "delta": ending, "usage": message["usage"]},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events).encode()


class _Server(ThreadingHTTPServer):
    model: Model

    def handle_error(self, request: object, client_address: object) -> None:
        """A client that leaves mid-request is ordinary. Anything else is shown."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)  # type: ignore[arg-type]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def setup(self) -> None:
        super().setup()
        self.server.model.connections += 1

    def do_POST(self) -> None:
        raw = self._body()
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = json.loads(raw) if raw.startswith(b"{") else {}
        request = ModelRequest(self.command, self.path, headers, body)
        status, value = self.server.model.answer(request)
        kind, content = self.server.model.encoded(request, status, value)
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, format: str, *args: object) -> None:
        pass


@pytest.fixture
def model() -> Iterator[Model]:
    mock = Model()
    yield mock
    mock.close()
