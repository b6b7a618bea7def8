"""Asks GitHub what a request does not say itself. No answer is kept, or shown to the box."""

import json
from typing import Any, NamedTuple

from claude_box.gateway.github.receive_pack import FLUSH, packet, packets
from claude_box.gateway.github.refusal import Forbidden
from claude_box.policy.github import Repository
from claude_box.policy.request_policy import Headers, InspectedRequest

_LIST_HEAD = b"".join(
    (packet(b"command=ls-refs\n"), b"0001", packet(b"symrefs\n"), packet(b"ref-prefix HEAD\n"))
)
_OWNER_OF_NODE = """query NodeOwner($owner: String!, $name: String!, $id: ID!) {
  repository(owner: $owner, name: $name) { id }
  node(id: $id) {
    __typename
    ... on Repository { id }
    ... on Issue { repository { id } }
    ... on PullRequest { repository { id } }
    ... on PullRequestReviewThread { repository { id } }
  }
}"""
_JSON = [(b"Content-Type", b"application/json")]


class Lookups(NamedTuple):
    """Each method raises Forbidden if GitHub gives no clear answer."""

    repository: Repository
    request: InspectedRequest
    """The request that is being judged. The questions go to its host."""
    authorization: bytes

    async def default_branch(self) -> bytes | None:
        """Return the ref that HEAD names, or None in a repository that has no such branch."""
        path = f"/{self.repository.owner}/{self.repository.name}.git/git-upload-pack"
        headers = [
            (b"Content-Type", b"application/x-git-upload-pack-request"),
            (b"Git-Protocol", b"version=2"),
        ]
        answer = await self._ask("POST", path, headers, _LIST_HEAD + FLUSH)
        try:
            for _, name, *attributes in (line.split() for line in packets(answer)):
                for attribute in attributes if name == b"HEAD" else ():
                    if attribute.startswith(b"symref-target:"):
                        return attribute.partition(b":")[2]
        except ValueError:
            raise Forbidden("GitHub did not say which branch is the default one") from None
        return None

    async def number(self) -> str:
        """Return the number by which the REST API knows the repository."""
        return str(_object(await self._ask("GET", self._rest, [])).get("id"))

    async def is_pull_request(self, number: str) -> bool:
        return "pull_request" in _object(
            await self._ask("GET", f"{self._rest}/issues/{number}", [])
        )

    async def type_of(self, node_id: str) -> str | None:
        """Return a GraphQL node's type, if it is the repository or belongs to it."""
        variables = {"owner": self.repository.owner, "name": self.repository.name, "id": node_id}
        body = json.dumps({"query": _OWNER_OF_NODE, "variables": variables}).encode()
        match _object(await self._ask("POST", self.repository.graphql_path, _JSON, body)):
            case {"data": {"repository": {"id": str(ours)}, "node": dict(node)}}:
                if node.get("id") == ours or node.get("repository") == {"id": ours}:
                    return str(node.get("__typename"))
        return None

    @property
    def _rest(self) -> str:
        return f"{self.repository.rest_path}/repos/{self.repository.owner}/{self.repository.name}"

    async def _ask(self, method: str, path: str, headers: Headers, body: bytes = b"") -> bytes:
        headers = [*headers, (b"Authorization", self.authorization)]
        status, answer = await self.request.ask_server(method, path, headers, body)
        if status != 200:
            raise Forbidden(f"it could not be checked, since GitHub answered {status} for {path}")
        return answer


def _object(answer: bytes) -> dict[str, Any]:
    try:
        if isinstance(found := json.loads(answer), dict):
            return found
    except (ValueError, RecursionError):
        pass
    raise Forbidden("it could not be checked, since GitHub's answer is not a JSON object")
