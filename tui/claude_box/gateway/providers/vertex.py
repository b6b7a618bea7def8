"""Claude on Google's Vertex AI: the Messages API, with a project, a region and a model in the path.

Only the user's own project is served. Whoever owns another could read what a box sends to it.
"""

import re
from dataclasses import dataclass

from claude_box.gateway.http.targets import Url
from claude_box.gateway.providers.anthropic import InCloud
from claude_box.policy.hosts import HostRule

_ENDPOINT = (
    rb"/projects/(?P<project>[^/]+)/locations/(?P<region>[^/]+)/publishers/anthropic/models/"
    rb"(?P<model>[A-Za-z0-9][\w.@-]*):(?:rawPredict|streamRawPredict)(?:\?beta=true)?"
)


def _google_url(region: str) -> Url:
    if region in ("us", "eu"):
        return Url(True, f"aiplatform.{region}.rep.googleapis.com", 443, b"/v1")
    prefix = "" if region == "global" else f"{region}-"
    return Url(True, f"{prefix}aiplatform.googleapis.com", 443, b"/v1")


@dataclass(frozen=True, repr=False)
class Vertex(InCloud):
    project: str
    regions: tuple[str, ...]
    """The usual one, and then those of single models."""
    gateway_url: Url | None = None

    base_url_variable = "ANTHROPIC_VERTEX_BASE_URL"

    @property
    def hosts(self) -> tuple[HostRule, ...]:
        return tuple(HostRule(_google_url(region).host) for region in (*self.regions, "global"))

    @property
    def main_url(self) -> Url:
        return self.gateway_url or _google_url(self.regions[0])

    def is_model_endpoint(self, method: bytes, target: bytes) -> bool:
        found = re.fullmatch(_ENDPOINT, target)
        return (
            method == b"POST"
            and found is not None
            and found["project"] == self.project.encode()
            and found["region"] in map(str.encode, self.regions)
        )

    def address(self, base: Url, target: bytes) -> Url:
        if not self.gateway_url and (found := re.fullmatch(_ENDPOINT, target)):
            base = _google_url(found["region"].decode())
        return super().address(base, target)

    def generates(self, target: bytes) -> bool:
        return not target.partition(b"?")[0].endswith(b"/models/count-tokens:rawPredict")
