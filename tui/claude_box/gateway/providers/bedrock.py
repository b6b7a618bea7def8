"""Claude on Amazon Bedrock: the Messages API behind InvokeModel, and as it is on Mantle.

Claude Code also reads the account's inference profiles, to learn what its models are called. So
one provider has three services, and a request's path says which it is for.
"""

import base64
import json
import re
from dataclasses import dataclass
from urllib.parse import unquote

from claude_box.gateway.failures import Malformed
from claude_box.gateway.http.targets import Url
from claude_box.gateway.providers.anthropic import InCloud
from claude_box.gateway.providers.interface import Report, ServerUse
from claude_box.gateway.providers.strict_json import JsonObject, parse_object, part
from claude_box.policy.hosts import HostRule

_ID = rb"(?P<id>[A-Za-z0-9](?:[\w.:-]|%3[Aa]|%2[Ff])*)"
_RUNTIME = rb"/model/%b/(?P<action>invoke|invoke-with-response-stream|count-tokens)" % _ID
_PARAMETER = rb"(?:type|maxResults|nextToken)=(?:[\w.~-]|%[0-9A-F]{2})*"
_PROFILES = rb"/inference-profiles(?:/%b|\?%b(?:&%b)*)?" % (_ID, _PARAMETER, _PARAMETER)
_MANTLE = rb"/v1/messages(?:/count_tokens)?(?:\?beta=true)?"

_ARN = r"arn:aws[a-z-]*:bedrock:[a-z0-9-]*:[0-9]*:"
_CLAUDE = (
    rf"({_ARN}(foundation-model|inference-profile)/)?([a-z-]+\.)?anthropic\.[\w.:-]+"
    rf"|{_ARN}(application-inference-profile|provisioned-model|(default-)?prompt-router)/\w[\w.:-]*"
)
"""Another maker's model takes another body, which could be neither judged nor counted."""
_GATEWAYS_NAME = r"[\w:-]+|[\w.:-]*claude[\w.:-]*"
"""A gateway has names of its own. AWS's all start with a maker and a dot."""


def _aws_url(service: str, region: str) -> Url:
    domain = "amazonaws.com.cn" if region.startswith("cn-") else "amazonaws.com"
    return Url(True, f"{service}.{region}.{domain}", 443, b"/")


@dataclass(frozen=True, repr=False)
class Bedrock(InCloud):
    region: str
    serves_runtime: bool = True
    serves_mantle: bool = False
    runtime_url: Url | None = None
    """A gateway or a private endpoint, in place of AWS's own address."""
    mantle_url: Url | None = None
    small_model: str = ""
    """The model for side queries. Empty for any Haiku."""
    small_model_region: str = ""

    base_url_variable = "ANTHROPIC_BEDROCK_BASE_URL"
    refusal_statuses = (401, 403)

    @property
    def hosts(self) -> tuple[HostRule, ...]:
        regions = dict.fromkeys(filter(None, (self.region, self.small_model_region)))
        services = ("bedrock", "bedrock-runtime", "bedrock-fips", "bedrock-runtime-fips")
        return (
            *(HostRule(_aws_url(name, region).host) for name in services for region in regions),
            HostRule(self._aws_mantle.host),
            *([HostRule(self.mantle_url.host, self.mantle_url.port)] if self.mantle_url else []),
        )

    @property
    def main_url(self) -> Url:
        if self.serves_runtime:
            return self.runtime_url or _aws_url("bedrock-runtime", self.region)
        return self.mantle_url or self._aws_mantle

    @property
    def _aws_mantle(self) -> Url:
        return Url(True, f"bedrock-mantle.{self.region}.api.aws", 443, b"/anthropic")

    def is_model_endpoint(self, method: bytes, target: bytes) -> bool:
        if re.fullmatch(_MANTLE, target):
            return method == b"POST" and self.serves_mantle
        found = re.fullmatch({b"POST": _RUNTIME, b"GET": _PROFILES}.get(method, b"(?!)"), target)
        if not found or not self.serves_runtime:
            return False
        names = f"{_CLAUDE}|{_GATEWAYS_NAME}" if self.runtime_url else _CLAUDE
        return not found["id"] or re.fullmatch(names, unquote(found["id"])) is not None

    def address(self, base: Url, target: bytes) -> Url:
        if re.fullmatch(_MANTLE, target):
            base = self.mantle_url or self._aws_mantle
        elif not self.runtime_url:
            service = "bedrock-runtime" if re.fullmatch(_RUNTIME, target) else "bedrock"
            base = _aws_url(service, self._region_of(target))
        return super().address(base, target)

    def scope(self, url: Url) -> dict[str, str]:
        """Name the service and the region for which a request to this address is signed."""
        service = "bedrock-mantle" if re.search(_MANTLE + b"$", url.path) else "bedrock"
        return {"service": service, "region": self._region_of(url.path)}

    def _region_of(self, path: bytes) -> str:
        found = re.search(_RUNTIME + b"$", path)
        model = unquote(found["id"]) if found else ""
        is_small = model == self.small_model if self.small_model else "haiku" in model
        return (is_small and self.small_model_region) or self.region

    def forwards_header(self, name: bytes) -> bool:
        # Not the headers of a guardrail: the host's are added, and a box may not choose others.
        return name == b"x-amzn-bedrock-service-tier" or super().forwards_header(name)

    def server_uses(self, target: bytes, body: bytes) -> frozenset[ServerUse]:
        is_wrapped = target.endswith(b"/count-tokens")
        return super().server_uses(target, _counted_request(body) if is_wrapped else body)

    def generates(self, target: bytes) -> bool:
        found = re.fullmatch(_RUNTIME, target)
        return found["action"] != b"count-tokens" if found else super().generates(target)

    def used(self, document: object) -> Report:
        chunk = part(document).get("bytes")  # A frame's payload wraps the event in base64.
        return super().used(json.loads(base64.b64decode(chunk)) if type(chunk) is str else document)


def _counted_request(body: bytes) -> bytes:
    """Unwrap the request that CountTokens is asked about. Raises Malformed."""
    value: object = parse_object(body)
    for key in ("input", "invokemodel", "body"):
        fields = value.fields() if isinstance(value, JsonObject) else {}
        value = fields.get(key) if len(fields) == 1 else None
    try:
        return base64.b64decode(value, validate=True)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise Malformed("only an InvokeModel request's tokens can be counted") from None
