"""What must hold, for any bytes, of the parsers behind `--github`."""

import re

import graphql

from claude_box.gateway.github import graphql_request, receive_pack
from claude_box.gateway.github.receive_pack import FLUSH, packet
from claude_box.gateway.github.refusal import Forbidden
from claude_box.policy.github import Repository, parse_remote

SHOP = Repository("github.com", "acme", "shop")
OLD, NEW, NONE = b"1" * 40, b"a" * 40, b"0" * 40
VARIABLES = {"ours": "shop", "theirs": "vault", "input": {"subjectId": "PR_2", "body": "b"}}
_COMMENTING = ("createPullRequest", "addComment", "addPullRequestReview")


def _as_a_server_reads(data):
    """Yield each command's new id and ref, by a reader as lenient as one could be."""
    while length := int(data[:4], 16):
        line, data = data[4:length], data[length:]
        if not line.startswith(b"shallow "):
            yield tuple(line.partition(b"\0")[0].split()[1:])


def check_push(data):
    """The server sees the commands that were judged, and those that pass change other branches."""
    try:
        push = receive_pack.parse_push(data)
    except Forbidden:
        return
    assert [(each.new, each.ref) for each in push.commands] == list(_as_a_server_reads(data))
    reasons = receive_pack.objections(push, b"refs/heads/trunk")
    for _, new, ref in (each for each in push.commands if each.ref not in reasons):
        assert int(new, 16) and ref.startswith(b"refs/heads/") and b".." not in ref
        assert ref.lower() != b"refs/heads/trunk"
    if (report := receive_pack.report(push, reasons)) is not None:
        if b"side-band-64k" in push.capabilities:
            report = b"".join(line[1:] for line in receive_pack.packets(report))
        rejected = [line.split()[:2] for line in receive_pack.packets(report)][1:]
        assert rejected == [[b"ng", each.ref] for each in push.commands]


def check_graphql(data):
    """What is sent on is judged alike again, and its roots stay within the repository."""
    try:
        judged = graphql_request.judge(
            {"query": data.decode(errors="replace"), "variables": VARIABLES}, SHOP
        )
    except Forbidden as forbidden:
        assert str(forbidden).isprintable() and len(str(forbidden)) < 250
        return
    if len(judged.query) < graphql_request.MAX_QUERY // 16:  # Printing adds indents.
        assert (
            graphql_request.judge({"query": judged.query, "variables": VARIABLES}, SHOP) == judged
        )
    parts = graphql.parse(judged.query).definitions
    [operation] = [each for each in parts if isinstance(each, graphql.OperationDefinitionNode)]
    assert judged.writes == (operation.operation is not graphql.OperationType.QUERY)
    for field in operation.selection_set.selections:
        if not isinstance(field, graphql.FieldNode):
            continue
        given = {each.name.value: graphql.print_ast(each.value) for each in field.arguments or ()}
        if judged.writes:
            assert field.name.value.startswith(_COMMENTING) and judged.nodes
        elif field.name.value == "repository":
            assert re.fullmatch(r'(?i)"shop"|\$\w+', given["name"]) and given["name"] != "$theirs"


def check_remote(data):
    """A repository's names need no escaping in a URL or in git's config."""
    if remote := parse_remote(data.decode(errors="replace")):
        repository = remote.repository
        assert re.fullmatch(r"(?a)[\w.:\[\]-]+/[\w-]+/[\w.-]+", str(repository))
        assert repository.name.strip(".")
        assert parse_remote(f"https://{repository}.git").repository == repository


def commands(*lines, capabilities=b"report-status side-band-64k"):
    first, *others = (b" ".join(line) for line in lines)
    return b"".join(map(packet, (first + b"\0" + capabilities, *others))) + FLUSH


ROWS = {
    "git-pushes": (
        check_push,
        (
            commands((OLD, NEW, b"refs/heads/fix"), (OLD, NONE, b"refs/heads/old")) + b"PACK",
            packet(b"shallow " + OLD) + commands((NONE, NEW, b"refs/heads/trunl")),
            commands((OLD, NEW, b"refs/tags/v1"), capabilities=b"report-status-v2"),
        ),
        (FLUSH, NONE, b"0001", b"\0", b"\n", b" ", b"trunk", b"..", b"push-options", b"shallow "),
    ),
    "graphql": (
        check_graphql,
        (
            b'query Q($o: String = "acme") { a: repository(owner: $o, name: $ours) { ...F } }'
            b" fragment F on Repository { issues(first: 1) { nodes { author { login } } } }",
            b"mutation($input: I!) { addComment(input: $input) @skip(if: false) { a } }",
            b'{ search(type: ISSUE, query: """repo:acme/shop a""") { ... on X { nodes { id } } } }',
            b'{ repository(owner: "acme", name: "sh\\u006fp") { id } node(id: "I_1") { id } }',
        ),
        tuple(
            rb'{ } ( ) ... """ " # \u $theirs vault owner mutation subscription fragment '
            rb"mergePullRequest repository viewer".split()
        ),
    ),
    "git-remotes": (
        check_remote,
        (b"git@github.com:acme/shop.git", b"https://a:b@git.corp.test:8443/acme/shop/"),
        tuple(b"ssh:// .git .. @ : / [::1] %2e".split()),
    ),
}
