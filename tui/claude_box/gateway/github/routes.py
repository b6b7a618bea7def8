"""Says from its method and path what a request to GitHub does. What is not listed is refused.

In a route, `REPO` is the repository's owner and name, `N` a number, and `*` any one segment.
"""

from enum import Enum, auto
from typing import NamedTuple

from claude_box.gateway.github.refusal import Forbidden
from claude_box.policy.github import Repository
from claude_box.policy.hosts import RequestLine
from claude_box.policy.url_paths import Segments


class Action(Enum):
    READ = auto()
    READ_BY_ID = auto()
    """The links to a list's further pages name the repository by its number."""
    SEARCH = auto()
    GRAPHQL = auto()
    LIST_REFS = auto()
    LFS_BATCH = auto()
    LFS_DOWNLOAD = auto()
    PUSH = auto()
    LFS_UPLOAD = auto()
    LFS_VERIFY = auto()
    OPEN_PULL = auto()
    COMMENT = auto()
    REVIEW = auto()
    PUBLIC_READ = auto()
    """Anything else that only reads. It never gets the token."""
    PUBLIC_LFS_BATCH = auto()


WRITES = (
    *(Action.PUSH, Action.LFS_UPLOAD, Action.LFS_VERIFY),
    *(Action.OPEN_PULL, Action.COMMENT, Action.REVIEW),
)
SIGNED = (Action.LFS_DOWNLOAD, Action.LFS_UPLOAD, Action.LFS_VERIFY)
"""These carry the signature that an LFS batch returned, and not the token."""
PUBLIC = (Action.PUBLIC_READ, Action.PUBLIC_LFS_BATCH)

# An issue's timeline is left out, since it quotes the other repositories' issues that mention it.
_READABLE = """
    issues issues/N issues/N/comments issues/N/events issues/N/labels issues/N/reactions
    issues/comments issues/comments/N issues/comments/N/reactions
    pulls pulls/N pulls/N/comments pulls/N/commits pulls/N/files pulls/N/merge
    pulls/N/requested_reviewers pulls/N/reviews pulls/N/reviews/N pulls/N/reviews/N/comments
    pulls/comments pulls/comments/N pulls/comments/N/reactions
    commits/*/check-runs commits/*/pulls commits/*/status commits/*/statuses
    labels milestones milestones/N readme
""".split()  # noqa: SIM905

_Routes = dict[str, Action]
_REST: _Routes = {
    **dict.fromkeys(("GET /", "GET /meta", "GET /rate_limit", "GET /repos/REPO"), Action.READ),
    **{f"GET /repos/REPO/{path}": Action.READ for path in _READABLE},
    **{f"GET /repositories/N/{path}": Action.READ_BY_ID for path in _READABLE},
    "GET /search/issues": Action.SEARCH,
    "POST /repos/REPO/pulls": Action.OPEN_PULL,
    "POST /repos/REPO/issues/N/comments": Action.COMMENT,
    "POST /repos/REPO/pulls/N/comments": Action.COMMENT,
    "POST /repos/REPO/pulls/N/comments/N/replies": Action.COMMENT,
    "POST /repos/REPO/pulls/N/reviews": Action.REVIEW,
}
_GIT: _Routes = {
    "GET /REPO/info/refs": Action.LIST_REFS,
    "POST /REPO/git-upload-pack": Action.READ,
    "POST /REPO/git-receive-pack": Action.PUSH,
    "POST /REPO/info/lfs/objects/batch": Action.LFS_BATCH,
    "GET /REPO/info/lfs/locks": Action.READ,
    "POST /REPO/info/lfs/locks/verify": Action.READ,
    "POST /*/*/git-upload-pack": Action.PUBLIC_READ,
    "POST /*/*/info/lfs/objects/batch": Action.PUBLIC_LFS_BATCH,
}
_GITHUB_STORAGE: _Routes = {
    "GET /alambic/media/N/*/*/*": Action.LFS_DOWNLOAD,
    "PUT /alambic/media/N/*/*/*": Action.LFS_UPLOAD,
    "POST /REPO/objects/*/verify": Action.LFS_VERIFY,
}
_ENTERPRISE_STORAGE: _Routes = {
    "GET /lfs/N/objects/*": Action.LFS_DOWNLOAD,
    "PUT /lfs/N/objects/*": Action.LFS_UPLOAD,
    "GET /storage/lfs/N/objects/*": Action.LFS_DOWNLOAD,
    "PUT /storage/lfs/N/objects/*": Action.LFS_UPLOAD,
    "POST /lfs/REPO/objects/*/verify": Action.LFS_VERIFY,
}


class Route(NamedTuple):
    action: Action
    values: tuple[str, ...] = ()
    """What each `N` and `*` stood for."""


def find_route(repository: Repository, host: str, line: RequestLine) -> Route:
    """Raises Forbidden."""
    if line.override:
        raise Forbidden(f"{line.override} asks GitHub to read another method or path")
    method = "GET" if line.method == "HEAD" else line.method
    routes = _routes_of(repository, host)
    found = {_first(routes, repository, method, path) for path in line.path.readings}
    if len(found) != 1:
        raise Forbidden("the path can be read in more than one way")
    if route := found.pop():
        return route
    if method == "GET":
        return Route(Action.PUBLIC_READ)
    raise Forbidden(
        f"--github changes nothing but the branches of {repository}, and opens and comments on "
        "its pull requests"
    )


def _routes_of(repository: Repository, host: str) -> _Routes:
    routes: _Routes = {}
    if host == repository.api_host:
        below = f" {repository.rest_path}/"
        routes |= {route.replace(" /", below): action for route, action in _REST.items()}
        routes[f"POST {repository.graphql_path}"] = Action.GRAPHQL
    if host == repository.host:
        routes |= _GIT
    stores = any(rule.names(host) for rule in repository.storage_rules)
    if repository.is_self_hosted and (stores or host == repository.host):
        return routes | _ENTERPRISE_STORAGE
    return routes | _GITHUB_STORAGE if stores else routes


def _first(routes: _Routes, repository: Repository, method: str, path: Segments) -> Route | None:
    for route, action in routes.items():
        listed, _, pattern = route.partition(" /")
        if listed == method and (values := _match(pattern, repository, path)) is not None:
            return Route(action, values)
    return None


def _match(pattern: str, repository: Repository, path: Segments) -> tuple[str, ...] | None:
    parts = pattern.replace("REPO", "OWNER/NAME").split("/")
    if len(parts) != len(path):
        return None
    values = []
    for index, (part, segment) in enumerate(zip(parts, path, strict=True)):
        if part == "NAME":
            if not repository.is_named(path[index - 1], segment.removesuffix(".git")):
                return None
        elif part == "*" or (part == "N" and segment.isascii() and segment.isdigit()):
            values.append(segment)
        elif part == "N" or part not in ("OWNER", segment):
            return None
    return tuple(values)
