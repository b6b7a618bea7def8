"""Which requests the clouds' providers serve, where they send them, and how they count them."""

import base64
import json

import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.gateway.broker import parse_base_url
from claude_box.gateway.failures import Malformed
from claude_box.gateway.metering import Meter
from claude_box.gateway.providers.bedrock import Bedrock
from claude_box.gateway.providers.foundry import Foundry
from claude_box.gateway.providers.interface import ServerUse
from claude_box.gateway.providers.vertex import Vertex
from claude_box.policy.usage import Usage
from tests.support.clouds import frame

BEDROCK = Bedrock("eu-west-1", small_model_region="us-west-2")
MANTLE = Bedrock("eu-west-1", serves_runtime=False, serves_mantle=True)
GATEWAY = Bedrock("eu-west-1", runtime_url=parse_base_url("https://llm.test/aws/", "URL"))
VERTEX = Vertex("shop", ("global", "eu", "us-east5"))
OPUS = "/model/eu.anthropic.claude-opus-4-1-20250805-v1:0"
ARN = "arn%3Aaws%3Abedrock%3Aeu-west-1%3A123456789012%3A"
RUNTIME = "bedrock-runtime.eu-west-1.amazonaws.com"


def on_vertex(project="shop", region="eu", model="anthropic/models/claude-opus-4-5@20251101"):
    return f"/projects/{project}/locations/{region}/publishers/{model}:streamRawPredict"


@pytest.mark.parametrize(
    ("provider", "line", "base"),
    [
        (BEDROCK, f"POST {OPUS}/invoke", RUNTIME),
        (BEDROCK, f"POST {OPUS}/count-tokens", RUNTIME),
        (BEDROCK, f"POST /model/{ARN}application-inference-profile%2Fa1/invoke", RUNTIME),
        (
            BEDROCK,
            "POST /model/us.anthropic.claude-haiku-4-5/invoke",
            "bedrock-runtime.us-west-2.amazonaws.com",
        ),
        (BEDROCK, "GET /inference-profiles?nextToken=a%2B", "bedrock.eu-west-1.amazonaws.com"),
        (BEDROCK, "POST /inference-profiles", None),
        (BEDROCK, "DELETE /inference-profiles/us.anthropic.claude", None),
        (BEDROCK, f"POST {OPUS}/converse", None),
        (BEDROCK, "POST /async-invoke", None),
        (BEDROCK, "POST /model/amazon.nova-pro-v1:0/invoke", None),
        (BEDROCK, f"POST /model/{ARN}prompt%2Fa1/invoke", None),
        (BEDROCK, "POST /model/anthropic.claude%2F..%2F..%2Fagents/invoke", None),
        (BEDROCK, "POST /v1/messages", None),
        (GATEWAY, "POST /model/team-default/invoke", "llm.test/aws"),
        (GATEWAY, "POST /model/amazon.nova-pro-v1:0/invoke", None),
        (GATEWAY, "POST /model/../invoke", None),
        (MANTLE, "POST /v1/messages?beta=true", "bedrock-mantle.eu-west-1.api.aws/anthropic"),
        (MANTLE, f"POST {OPUS}/invoke", None),
        (VERTEX, f"POST {on_vertex()}", "aiplatform.eu.rep.googleapis.com/v1"),
        (VERTEX, f"POST {on_vertex(region='global')}", "aiplatform.googleapis.com/v1"),
        (VERTEX, f"POST {on_vertex(region='us-east5')}", "us-east5-aiplatform.googleapis.com/v1"),
        (VERTEX, f"POST {on_vertex(region='asia-east1')}", None),
        (VERTEX, f"POST {on_vertex(project='other')}", None),
        (VERTEX, f"POST {on_vertex(model='google/models/gemini')}", None),
        (VERTEX, f"GET {on_vertex()}", None),
    ],
)
def test_only_model_endpoints_are_served_each_at_its_own_host(provider, line, base):
    method, target = line.encode().split()
    assert provider.is_model_endpoint(method, target) == bool(base)
    if base:
        url = provider.address(provider.main_url, target)
        assert url.text == f"https://{base}{target.decode()}"
        assert provider is GATEWAY or any(rule.denies(url.host, 443) for rule in provider.hosts)


@pytest.mark.parametrize(
    ("provider", "target", "is_free"),
    [
        (BEDROCK, f"{OPUS}/invoke-with-response-stream", False),
        (BEDROCK, f"{OPUS}/count-tokens", True),
        (MANTLE, "/v1/messages", False),
        (VERTEX, on_vertex(), False),
        (VERTEX, on_vertex(model="anthropic/models/count-tokens").replace("streamR", "r"), True),
        (Foundry("shop.services.ai.azure.com"), "/v1/messages?beta=true", False),
    ],
)
def test_server_side_tools_are_judged_and_only_counting_is_free(provider, target, is_free):
    def body(**fields):
        plain = json.dumps({"anthropic_version": "any", "max_tokens": 9, **fields}).encode()
        wrapped = {"input": {"invokeModel": {"body": base64.b64encode(plain).decode()}}}
        return json.dumps(wrapped).encode() if target.endswith("/count-tokens") else plain

    fetching = body(tools=[{"type": "web_fetch_20250910"}])
    assert provider.server_uses(target.encode(), body()) == set()
    assert provider.server_uses(target.encode(), fetching) == {ServerUse.FETCH}
    assert provider.generates(target.encode()) != is_free


@pytest.mark.parametrize(
    "value", [{"converse": {}}, {"invokeModel": {"body": "e30=", "more": 1}}, {"invokeModel": 1}]
)
def test_a_count_of_anything_but_one_messages_request_is_refused(value):
    with pytest.raises(Malformed):
        BEDROCK.server_uses(f"{OPUS}/count-tokens".encode(), json.dumps({"input": value}).encode())


START = frame(b'{"type": "message_start", "message": {"usage": {"input_tokens": 12}}}')
TEXT = frame(b'{"type": "content_block_delta", "delta": {"text": "%b"}}' % (b"word" * 50))
END = frame(b'{"type": "message_delta", "usage": {"output_tokens": 7}}')


def metered(data, piece=1 << 20):
    meter = Meter(BEDROCK, request_size=400)
    kind = ("content-type", "application/vnd.amazon.eventstream")
    meter.see(h11.Response(status_code=200, headers=[kind]))
    for at in range(0, len(data), piece):
        meter.see(h11.Data(data[at : at + piece]))
    return meter.finish()


@given(st.integers(1, 300), st.binary(min_size=1))
def test_frames_count_the_same_however_they_are_cut_and_broken_ones_are_not_free(piece, noise):
    assert metered(START + TEXT + END, piece) == Usage(12, 7)
    assert metered(START + TEXT, piece) == Usage(12, 50)
    assert metered(START + b"\xff" + noise + TEXT, piece).output_tokens >= 50
