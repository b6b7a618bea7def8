"""A mock of GitHub, written from its documentation. git is served by `git http-backend`.

It does whatever it is asked with the right token, so every refusal in a test is the gateway's.
"""

import base64
import gzip
import json
import re
import shutil
import subprocess
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

import graphql

from tests.support.remotes import Site, need, need_port

TOKEN = "ghp_madeUp0123456789"
_BASIC = "Basic " + base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
_SIGNATURE = "RemoteAuth made-up"
_STORAGE = ("lfs.github.com", "github-cloud.githubusercontent.com", "github-cloud.s3.amazonaws.com")


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes
    connection: object


class GitHub(Site):
    """Has the private `acme/shop` and `acme/vault`, and the public `open/lib`."""

    def __init__(self, machine, host="github.com"):
        need("git", "gh", "git-lfs")
        need_port(443)
        super().__init__(machine, host, f"api.{host}", f"gist.{host}", *_STORAGE, port=443)
        self.RequestHandlerClass = _Handler
        self.host, self.machine, self.objects, self.mutations = host, machine, {}, []
        self.repositories = machine.folder("server")
        machine.shell(
            """git config --global user.name Ann; git config --global user.email ann@shop.test
            git init -q -b trunk seed; cd seed; git commit -q --allow-empty -m first
            git tag v1; git branch old
            for each in acme/shop acme/vault open/lib; do
                git clone -q --bare . ~/server/$each.git
            done
            git -C ~/server/acme/shop.git update-ref refs/pull/2/head old"""
        )

    def clone(self, url):
        self.machine.shell(
            f"git clone -q server/acme/shop.git; git -C shop remote set-url origin {url}"
        )
        return self.machine.home / "shop"

    def refs(self, name="acme/shop"):
        listed = self.machine.shell(f"git -C server/{name}.git show-ref").stdout
        return {line.split()[1]: line.split()[0] for line in listed.splitlines()}

    def graph(self):
        """Return the root of the GraphQL API. A field with arguments is a function."""
        url, owner = f"https://{self.host}/acme/shop", {"login": "acme", "id": "O_acme"}
        shop = {"__typename": "Repository", "id": "R_shop", "name": "shop", "owner": owner}
        common = {"state": "OPEN", "author": {"login": "ann"}, "repository": shop, "body": "Text"}
        common["comments"] = _list({"author": {"login": "bob"}, "body": "Me too"})
        issue = {"__typename": "Issue", "id": "I_1", "number": 1, "title": "Cart is slow", **common}
        pull = {"__typename": "PullRequest", "id": "PR_2", "number": 2, "title": "Faster cart"}
        pull |= {**common, "url": f"{url}/pull/2", "headRefName": "old", "baseRefName": "trunk"}
        pull |= {"headRepositoryOwner": owner}
        check = {"__typename": "StatusContext", "context": "lint", "state": "SUCCESS"}
        rollup = {"statusCheckRollup": {"contexts": _list(check)}}
        pull["commits"] = _list({"commit": rollup})
        shop |= {
            "nameWithOwner": "acme/shop",
            "url": url,
            "hasIssuesEnabled": True,
            "viewerPermission": "WRITE",
            "defaultBranchRef": {"name": "trunk"},
            "issues": _list(issue),
            "pullRequests": lambda headRefName=None, **_: _list(*[pull] * (headRefName != "fix")),
            "pullRequest": pull,
            "issue": issue,
            "issueOrPullRequest": lambda number: {1: issue, 2: pull}[number],
        }
        vault = {"__typename": "Repository", "id": "R_vault"}
        elsewhere = {"__typename": "PullRequest", "id": "PR_vault", "repository": vault}
        nodes = {each["id"]: each for each in (shop, issue, pull, vault, elsewhere)}
        return {
            "viewer": {"login": "ann"},
            "repository": lambda owner, name: {"shop": shop, "vault": vault}[name.lower()],
            "node": lambda id: nodes.get(id),
            "search": lambda query, **_: _list(pull if re.search(r":pr\b", query) else issue),
            "__type": {"fields": []},
            "createPullRequest": {"pullRequest": {"id": "PR_3", "url": f"{url}/pull/3"}},
            "addComment": {"commentEdge": {"node": {"url": f"{url}/pull/2#issuecomment-9"}}},
        }


def _list(*nodes):
    edges = [{"node": node} for node in nodes]
    counts = dict.fromkeys(("totalCount", "issueCount"), len(nodes))
    return {"nodes": list(nodes), "edges": edges, "pageInfo": {}, **counts}


def _select(value, selections, fragments, variables):
    if isinstance(value, list):
        return [_select(each, selections, fragments, variables) for each in value]
    if value is None or selections is None:
        return value
    chosen = {}
    for each in selections.selections:
        if isinstance(each, graphql.FieldNode):
            if callable(field := value.get(each.name.value)):
                read = graphql.value_from_ast_untyped
                given = each.arguments or ()
                field = field(**{a.name.value: read(a.value, variables) for a in given})
            inner = _select(field, each.selection_set, fragments, variables)
            chosen[(each.alias or each.name).value] = inner
        else:
            part = each if hasattr(each, "selection_set") else fragments[each.name.value]
            if value.get("__typename") in (None, part.type_condition.name.value):
                chosen |= _select(value, part.selection_set, fragments, variables)
    return chosen


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body, login = self._body(), self.headers["authorization"]
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.seen.append(Seen(self.command, self.path, headers, body, self.connection))
        path, _, query = self.path.partition("?")
        if re.match(r"/alambic/|/storage/|.*/objects/\w+/verify", path):
            return self._storage(path, body) if login == _SIGNATURE else self._send(403)
        if headers["host"].startswith("api.") or path.startswith("/api/"):
            if login != f"Bearer {TOKEN}":
                return self._send(401, {"message": "Bad credentials"})
            return self._api(re.sub("^/api(/v3)?", "", path), query, body)
        if login != _BASIC and not path.startswith("/open/"):
            return self._send(401, headers={"WWW-Authenticate": 'Basic realm="GitHub"'})
        name, rest = re.fullmatch(r"/([^/]+/[^/]+?)(?:\.git)?(/.*)", path).groups()
        if rest.startswith("/info/lfs/"):
            return self._lfs(name, rest, body)
        return self._git(f"/{name.lower()}.git{rest}", query, body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _body(self):
        if not self.headers["transfer-encoding"]:
            return self.rfile.read(int(self.headers["content-length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _git(self, path, query, body):
        env = {
            "GIT_PROJECT_ROOT": self.server.repositories,
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers["git-protocol"] or "",
            "REMOTE_USER": "ann",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers["content-type"] or "",
        }
        body = gzip.decompress(body) if self.headers["content-encoding"] else body
        command, options = [shutil.which("git"), "http-backend"], self.server.machine.options(env)
        head, _, body = subprocess.check_output(command, input=body, **options).partition(
            b"\r\n\r\n"
        )
        self._send(200, body, dict(line.split(": ") for line in head.decode().splitlines()))

    def _lfs(self, name, rest, body):
        if rest != "/info/lfs/objects/batch":
            return self._send(200, {"ours": [], "theirs": []})
        batch, host = json.loads(body), self.server.host
        for each in batch["objects"]:
            oid = each["oid"]
            links = dict.fromkeys(("download", "upload"), f"{host}/storage/lfs/7/objects/{oid}")
            links["verify"] = f"{host}/lfs/{name}/objects/{oid}/verify"
            if host == "github.com":
                stored = f"alambic/media/7/{oid[:2]}/{oid[2:4]}/{oid}"
                links["verify"] = f"{_STORAGE[0]}/{name}/objects/{oid}/verify"
                links |= {
                    "download": f"{_STORAGE[1]}/{stored}",
                    "upload": f"{_STORAGE[2]}/{stored}",
                }
            steps = ("upload", "verify") if batch["operation"] == "upload" else ("download",)
            signed = {"header": {"Authorization": _SIGNATURE}}
            each["actions"] = {step: {"href": f"https://{links[step]}", **signed} for step in steps}
        kind = {"Content-Type": "application/vnd.git-lfs+json"}
        return self._send(200, {"objects": batch["objects"]}, kind)

    def _storage(self, path, body):
        oid = path.rpartition("/")[2]
        if self.command == "PUT":
            self.server.objects[oid] = body
        self._send(200, self.server.objects[oid] if self.command == "GET" else b"")

    def _api(self, path, query, body):
        if path == "/graphql":
            return self._graphql(json.loads(body))
        if self.command != "GET":
            self.server.mutations.append(f"{self.command} {path}")
            return self._send(201, {"id": 9})
        if path == "/repos/acme/shop/issues":
            root = f"https://{self.headers['host']}{self.path.partition('/repos/')[0]}"
            link = {"Link": f'<{root}/repositories/7/issues?page=2>; rel="next"'}
            return self._send(200, [{"number": 1}], link)
        pages = {
            "/": {},
            "/meta": {"installed_version": "3.17.0"},
            "/repos/acme/shop": {"id": 7, "default_branch": "trunk"},
            "/repos/acme/shop/issues/1": {"number": 1},
            "/repos/acme/shop/issues/2": {"number": 2, "pull_request": {}},
            "/repos/acme/shop/pulls/2": b"diff --git a/cart b/cart\n",
            "/repositories/7/issues": [{"number": 2}],
            "/repositories/8/issues": [{"title": "of the vault"}],
        }
        scopes = {"X-OAuth-Scopes": "repo, read:org"}
        return self._send(200, pages[path], scopes) if path in pages else self._send(404)

    def _graphql(self, request):
        parts = graphql.parse(request["query"]).definitions
        [operation] = [each for each in parts if isinstance(each, graphql.OperationDefinitionNode)]
        fragments = {each.name.value: each for each in parts if each is not operation}
        if operation.operation is graphql.OperationType.MUTATION:
            self.server.mutations += [f.name.value for f in operation.selection_set.selections]
        variables = request.get("variables") or {}
        data = _select(self.server.graph(), operation.selection_set, fragments, variables)
        self._send(200, {"data": data})

    def _send(self, status, body=b"", headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass
