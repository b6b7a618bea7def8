"""Judges each request to GitHub, and gives the token to those that `--github` lists.

`routes` says what a request does. Where that depends on its body, the body is read here, and JSON
goes on as it was understood, so that GitHub cannot read anything else in it.
"""

import asyncio
import base64
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from claude_box.gateway.github import receive_pack
from claude_box.gateway.github.lookups import Lookups
from claude_box.gateway.github.refusal import RULE, Forbidden
from claude_box.gateway.github.routes import PUBLIC, SIGNED, WRITES, Action, Route, find_route
from claude_box.gateway.github.search import check_search
from claude_box.policy.github import ORIGIN, Repository
from claude_box.policy.hosts import HostRule, RequestLine
from claude_box.policy.injection import placeholder
from claude_box.policy.request_policy import InspectedRequest, Reply, Unvouched
from claude_box.policy.verdict import Decision, Verdict

if TYPE_CHECKING:
    from claude_box.gateway.github.graphql_request import Judged

MAX_JSON = 1 << 20
_MAX_OFFERED = 100_000
_SIGNATURES = (b"RemoteAuth ", b"AWS4-HMAC-SHA256 ")
_LOGIN_PARAMETERS = ("access_token", "client_secret")
_LFS_TYPE = b"application/vnd.git-lfs+json"
_BATCH_KEYS = "operation transfers ref objects hash_algo"
_PULL_KEYS = "title body head base draft maintainer_can_modify"
_REVIEW_KEYS = "body event commit_id comments"
_COMMENT_KEYS = "body commit_id path position side line start_line start_side in_reply_to"
_COMMENT_KEYS += " subject_type"
_DEPENDS_ON_BODY = (
    *(Action.PUSH, Action.GRAPHQL, Action.LFS_BATCH),
    *(Action.OPEN_PULL, Action.COMMENT, Action.REVIEW),
)


class GitHubPolicy:
    """It meets `RequestPolicy`."""

    def __init__(self, repository: Repository, can_push: bool) -> None:
        self._repository, self._can_push = repository, can_push
        self._parsing = asyncio.Lock()
        self._token = placeholder(repository.token_variables[0]).encode()
        self._offered: dict[str, None] = {}
        """The objects that this repository's LFS batches have offered to upload."""
        host, port = repository.host, repository.port
        # Other rules may open these, and a token that the box brings could write there.
        others = (host, repository.api_host, f"gist.{host}", f"uploads.{host}")
        self.hosts = (
            *repository.login_rules,
            *repository.storage_rules,
            *(HostRule(each, each_port) for each in others for each_port in (port, 80)),
        )

    def foresee(
        self, host: str, port: int, line: RequestLine | None, without: Callable[[str], Decision]
    ) -> Decision:
        if line is None:
            return Decision(Verdict.ALLOW, RULE, f"each request is held to {self._repository}")
        try:
            action = self._route(host, line, tls=port != 80).action
        except Forbidden as forbidden:
            return forbidden.decision
        if action in PUBLIC and (others := without(ORIGIN)).verdict is not Verdict.ALLOW:
            return self._unlisted(host).decision if others.verdict is Verdict.DENY else others
        reason = "it goes with no login" if action in (*PUBLIC, *SIGNED) else "it gets your login"
        return Decision(
            Verdict.ALLOW, RULE, reason + ", if its body passes" * (action in _DEPENDS_ON_BODY)
        )

    async def judge(self, request: InspectedRequest) -> Reply | Unvouched | None:
        path = request.line.path.text
        is_api = request.host == self._repository.api_host and (
            path.startswith("/api/") or not self._repository.is_self_hosted
        )
        # GitHub's git servers take a token only as a password.
        basic = b"Basic " + base64.b64encode(b"x-access-token:" + self._token)
        login = b"Bearer " + self._token if is_api else basic
        worded = Forbidden.as_json if is_api or "/lfs/" in path else Forbidden.as_text
        try:
            route = self._route(request.host, request.line, tls=request.tls)
            self._check_query(request, route.action)
            lookups = Lookups(self._repository, request, login)
            if route.action is not Action.PUSH:
                await self._check(request, route, lookups)
            elif rejection := await _check_push(request, lookups):
                return rejection
        except Forbidden as forbidden:
            return worded(forbidden)
        self._replace_login(request, route.action, login)
        if route.action in PUBLIC:
            return Unvouched(ORIGIN, worded(self._unlisted(request.host)))
        return None

    def _route(self, host: str, line: RequestLine, *, tls: bool) -> Route:
        route = find_route(self._repository, host, line)
        if route.action not in PUBLIC and not tls:
            raise Forbidden("--github works only over https")
        if route.action in WRITES:
            self._need_push()
        return route

    def _unlisted(self, host: str) -> Forbidden:
        return Forbidden(
            f"--github reads only the code, issues and pull requests of {self._repository}; "
            f"to read what is public too, the user can --allow {host}"
        )

    def _need_push(self) -> None:
        if not self._can_push:
            raise Forbidden("this session only reads GitHub; to write, start with --github=push")

    def _check_query(self, request: InspectedRequest, action: Action) -> None:
        query = parse_qsl(request.query.decode("latin-1").replace(";", "&"), True)
        if any(name.strip("[]").startswith(_LOGIN_PARAMETERS) for name, _ in query):
            raise Forbidden("--github lets no other login through")
        if query and request.line.method == "POST" and action not in SIGNED:
            raise Forbidden("a POST may have no query, which GitHub would mix with its body")
        if ("service", "git-receive-pack") in query:
            if action in PUBLIC:
                raise Forbidden(f"--github pushes only to {self._repository}")
            self._need_push()
        if action is Action.SEARCH:
            searches = [value for name, value in query if name.strip("[]").startswith("q")]
            is_plain = len(searches) == 1 and b";" not in request.query
            check_search(searches[0] if is_plain else None, self._repository)

    async def _check(self, request: InspectedRequest, route: Route, lookups: Lookups) -> None:
        is_get = request.line.method in ("GET", "HEAD")
        if is_get and (await request.body_start(1))[0]:
            raise Forbidden("a GET may have no body, which GitHub would mix with its query")
        match route.action:
            case Action.READ_BY_ID if route.values[0] != await lookups.number():
                raise Forbidden(f"--github is held to {self._repository}")
            case Action.GRAPHQL:
                await self._check_graphql(request, lookups)
            case Action.LFS_BATCH | Action.PUBLIC_LFS_BATCH:
                self._check_batch(await _json_body(request, _BATCH_KEYS), route.action)
            case Action.LFS_UPLOAD if route.values[-1] not in self._offered:
                raise Forbidden(f"no LFS batch for {self._repository} has named this object")
            case Action.OPEN_PULL:
                await _json_body(request, _PULL_KEYS)
            case Action.COMMENT:
                await _json_body(request, _COMMENT_KEYS)
                if not await lookups.is_pull_request(route.values[0]):
                    raise Forbidden("--github comments on pull requests, and this is an issue")
            case Action.REVIEW:
                if (await _json_body(request, _REVIEW_KEYS)).get("event") != "COMMENT":
                    raise Forbidden(
                        "--github lets a review comment, but not approve or ask for changes"
                    )

    async def _check_graphql(self, request: InspectedRequest, lookups: Lookups) -> None:
        body = await _json_body(request, "query variables operationName")
        async with self._parsing:  # One at a time, and off the loop that also runs the guards.
            judged = await asyncio.to_thread(_judge_graphql, body, self._repository)
        if judged.writes:
            self._need_push()
        for node_id, wanted in judged.nodes:
            if (found := await lookups.type_of(node_id)) is None:
                raise Forbidden(f"--github is held to {self._repository}, and an id is not of it")
            if wanted not in (None, found):
                raise Forbidden(f"--github does this to a {wanted}, and the id is of another type")
        request.replace_body(json.dumps(body | {"query": judged.query}).encode())

    def _check_batch(self, batch: dict[str, Any], action: Action) -> None:
        if batch.get("operation") == "download":
            return
        objects = batch.get("objects")
        if action in PUBLIC or batch.get("operation") != "upload" or not isinstance(objects, list):
            raise Forbidden(f"--github uploads only to {self._repository}")
        self._need_push()
        for each in objects:
            if isinstance(each, dict) and isinstance(oid := each.get("oid"), str):
                self._offered[oid[:64]] = None
        for oldest in list(self._offered)[:-_MAX_OFFERED]:
            del self._offered[oldest]

    def _replace_login(self, request: InspectedRequest, action: Action, login: bytes) -> None:
        """Drop every login of the box's, and each header into which the token would be put."""

        def is_kept(name: bytes, value: bytes) -> bool:
            if self._token in value or value.lower().startswith(b"basic "):
                return False
            if name == b"authorization":
                return action in SIGNED and value.startswith(_SIGNATURES)
            return name != b"cookie"

        request.headers = [pair for pair in request.headers if is_kept(pair[0].lower(), pair[1])]
        if action not in (*PUBLIC, *SIGNED):
            request.set_header(b"Authorization", login)


def _judge_graphql(body: dict[str, Any], repository: Repository) -> "Judged":
    from claude_box.gateway.github import graphql_request

    return graphql_request.judge(body, repository)


async def _check_push(request: InspectedRequest, lookups: Lookups) -> Reply | None:
    if request.header(b"content-encoding"):
        raise Forbidden("a push may not be compressed as a whole")
    push = receive_pack.parse_push((await request.body_start(receive_pack.MAX_COMMANDS_SIZE))[0])
    if not push.commands:
        return None
    if not (reasons := receive_pack.objections(push, await lookups.default_branch())):
        return None
    forbidden = Forbidden(next(iter(reasons.values())))
    if (report := receive_pack.report(push, reasons)) is None:
        raise forbidden
    return Reply(forbidden.decision, 200, receive_pack.REPORT_TYPE, report)


async def _json_body(request: InspectedRequest, keys: str) -> dict[str, Any]:
    """Return the body, and see to it that GitHub gets just what is returned."""
    data, is_whole = await request.body_start(MAX_JSON)
    try:
        body = json.loads(data) if is_whole and not request.header(b"content-encoding") else None
        plain = json.dumps(body, allow_nan=False).encode()
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise Forbidden("the body must be a JSON object of at most 1 MiB, and not compressed")
    if not body.keys() <= set(keys.split()):
        raise Forbidden(f"the body may have only these keys: {keys.replace(' ', ', ')}")
    request.replace_body(plain)
    is_lfs = keys == _BATCH_KEYS
    request.set_header(b"Content-Type", _LFS_TYPE if is_lfs else b"application/json")
    return body
