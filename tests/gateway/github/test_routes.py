"""Which requests get the token, and how `--github` goes with the session's other rules."""

import asyncio
import posixpath
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.gateway.github.policy import GitHubPolicy
from claude_box.gateway.github.refusal import Forbidden
from claude_box.gateway.github.routes import PUBLIC, WRITES, find_route
from claude_box.policy.github import Repository
from claude_box.policy.hosts import RequestLine
from claude_box.policy.injection import Credential
from claude_box.policy.layout import Grant
from claude_box.policy.profile import NetworkMode
from claude_box.policy.url_paths import read_path
from claude_box.policy.verdict import Answer, Verdict
from tests.fuzz.github import NEW, OLD, SHOP, commands
from tests.support.gateway import rules, until
from tests.support.inspection import VALUE
from tests.support.inspection import inspected as site  # noqa: F401

OURS, THEIRS = "GET /api/v3/repos/acme/shop/issues", "GET /api/v3/repos/open/lib/issues"


def action(method, path):
    return find_route(SHOP, "api.github.com", RequestLine(method, read_path(path), None)).action


def test_no_rest_request_merges_moves_a_ref_or_makes_anything_else():
    assert action("POST", "/repos/acme/shop/pulls") in WRITES
    own = "pulls/2/merge merges git/refs git/refs/tags/v1 contents/a releases forks keys hooks"
    others = ("/gists", "/user/repos", "/orgs/acme/repos", "/repos/acme/vault/pulls")
    for path in (*(f"/repos/acme/shop/{each}" for each in own.split()), *others):
        for method in ("POST", "PUT", "PATCH", "DELETE"):
            with pytest.raises(Forbidden, match="changes nothing but"):
                action(method, path)


_pieces = "/ .. . %2e%2e %2F %252F ; vault shop.git issues commits status 1 ../../vault/".split()  # noqa: SIM905


@given(st.sampled_from(["", "issues/", "commits/"]), st.lists(st.sampled_from(_pieces), max_size=6))
def test_the_token_goes_only_where_every_reading_of_the_path_is_the_repositorys(start, pieces):
    for end in ("", "/status"):
        path = f"/repos/acme/shop/{start}{''.join(pieces)}{end}"
        try:
            gets_token = action("GET", path) not in PUBLIC
        except Forbidden:
            continue
        for seen in (path, unquote(path), unquote(unquote(path))) if gets_token else ():
            assert (posixpath.normpath(seen) + "/").startswith("/repos/acme/shop/")


async def start(site, mode):  # noqa: F811
    repository = Repository("shop.test", "acme", "shop", site.server.port)
    login = Credential(repository.token_variables[0], repository.login_rules, lambda: VALUE)
    grant = Grant("github", credentials=(login,), policies=(GitHubPolicy(repository, True),))
    await site.start(grants=[grant], mode=mode, brought=repository.login_rules)


async def test_other_repositories_follow_the_sessions_rules_and_the_floor_closes_all(site, rig):  # noqa: F811
    await start(site, NetworkMode.ALLOWLIST)
    assert [await site.status(line) for line in (OURS, THEIRS)] == [200, 403]
    assert rig.verdicts[-1] == ("deny", "github")
    rig.gateway.allow(rules(site.target))
    assert [await site.status(line) for line in (THEIRS, "POST /api/v3/gists")] == [200, 403]

    connections = site.server.connections
    rig.gateway.raise_floor(Verdict.DENY, "a secret was read")
    assert (await rig.connect(site.target)).status == 403
    assert rig.verdicts[-1] == ("deny", "taint-floor") and site.server.connections == connections


async def test_a_session_that_asks_holds_a_read_of_another_repository(site, rig):  # noqa: F811
    await start(site, NetworkMode.ASK)
    assert await site.status(OURS) == 200
    held = await site.send(THEIRS, "Authorization: token brought\r\n")
    [question] = await until(lambda: rig.questions)
    rig.gateway.answer(question.connection, Answer.ONCE)
    assert "authorization" not in (await (await site.arrival()).head()).headers
    held.reset()

    rig.gateway.raise_floor(Verdict.ASK, "a secret was read")
    await until(lambda: not rig.questions)
    again = asyncio.ensure_future(site.status(THEIRS))
    [question] = await until(lambda: rig.questions)
    rig.gateway.answer(question.connection, Answer.ONCE)
    assert await again == 200


async def test_a_push_is_refused_when_the_default_branch_cannot_be_learnt(site):  # noqa: F811
    await start(site, NetworkMode.ALLOWLIST)
    body = commands((OLD, NEW, b"refs/heads/fix"))
    client = await site.send("POST /acme/shop/git-receive-pack", f"Content-Length: {len(body)}\r\n")
    client.send(body)
    server = await site.arrival()
    assert b"ls-refs" in (await server.message()).body
    server.send("HTTP/1.1 500 Oops\r\nContent-Length: 0\r\n\r\n")
    assert b"could not be checked" in (await client.message()).body
    assert site.server.connections == 1
