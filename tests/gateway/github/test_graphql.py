"""What GraphQL and a search let through."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.gateway.github.graphql_request import judge
from claude_box.gateway.github.refusal import Forbidden
from claude_box.gateway.github.search import check_search
from tests.fuzz.github import SHOP


def judged(query, **variables):
    query = query.replace("SHOP", 'repository(owner: "Acme", name: "shop")')
    return judge({"query": query, "variables": variables}, SHOP)


def test_reads_of_the_repository_pass_and_ids_are_handed_on_to_be_checked():
    read = judged("{ SHOP { issue(number: 1) { body issueType { name } author { login } } } }")
    assert not read.writes and not read.nodes
    assert judged('{ node(id: "I_1") { id } viewer { login } }').nodes == {("I_1", None)}
    write = judged("mutation($a: I) { addComment(input: $a) { a } }", a={"subjectId": "PR_2"})
    assert write.writes and write.nodes == {("PR_2", "PullRequest")}


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ('{ repository(owner: "acme", name: "vault") { id } }', "is held to"),
        ('query($vault: S = "shop") { repository(owner: "acme", name: $vault) {id} }', "held to"),
        ('{ repository(owner: "acme", name: "vault", name: "shop") { id } }', "twice"),
        ("{ SHOP { owner { repositories { nodes { name } } } } }", "owner.repositories"),
        ('{ SHOP { owner { repository(name: "vault") { id } } } }', "owner.repository"),
        ('{ viewer { organization(login: "acme") { id } } }', "viewer.organization"),
        ("{ viewer { email } }", "viewer.email"),
        ("{ SHOP { parent { issues { totalCount } } } }", "parent.issues"),
        ('{ SHOP { issueType { issues(repositoryId: "R") { a } } } }', "issueType.issues"),
        ("{ SHOP { pullRequest { headRepository { issues { a } } } } }", "headRepository.issues"),
        ("{ SHOP { issue { timelineItems { totalCount } } } }", "issue.timelineItems"),
        ("{ SHOP { tempCloneToken } }", "tempCloneToken"),
        ("{ SHOP { ...F owner { ...F } } } fragment F on X { issues { a } }", "owner.issues"),
        ('{ search(type: REPOSITORY, query: "repo:acme/shop") { a } }', "query search"),
        ('{ nodes(ids: ["R_vault"]) { id } }', "query nodes"),
        ("query A { viewer { login } } mutation B { a }", "one operation"),
        ("subscription { a }", "subscription"),
        ("mutation { addPullRequestReview(input: {event: APPROVE}) { a } }", "not approve"),
        ('mutation { createPullRequest(input: {headRepositoryId: "R"}) { a } }', "only be given"),
        pytest.param("{a" * 1500 + "}" * 1500, "nested too deeply", id="deep"),
        pytest.param("{" + "a " * 5000 + "}", "5000 tokens", id="wide"),
        pytest.param(
            "{" + "".join(f'node(id: "{n}")' for n in range(11)) + "}", "10 ids", id="ids"
        ),
    ],
)
def test_no_path_leads_out_of_the_repository(query, reason):
    with pytest.raises(Forbidden, match=reason):
        judged(query, vault="vault")


_CHANGES = """mergePullRequest enablePullRequestAutoMerge mergeBranch deleteRef updateRef updateRefs
    createRef createCommitOnBranch createRepository createIssue closePullRequest""".split()  # noqa: SIM905


@given(
    st.sampled_from(_CHANGES),
    st.sampled_from(["", "addComment: "]),
    st.sampled_from(["", "@skip(if: true)"]),
    st.lists(st.booleans(), max_size=4),
)
def test_another_mutation_is_refused_however_it_is_wrapped(name, alias, directive, wrappers):
    def request(name):
        field, fragments = f'{alias}{name}(input: {{subjectId: "a"}}) {directive} {{ a }}', ""
        for number, is_named in enumerate(wrappers):
            fragments += f" fragment F{number} on Mutation {{ {field} }}" * is_named
            field = f"...F{number}" if is_named else f"... on Mutation {{ {field} }}"
        return f'mutation {{ b: addComment(input: {{subjectId: "b"}}) {{ a }} {field} }}{fragments}'

    assert len(judged(request("addComment")).nodes) == 2
    with pytest.raises(Forbidden, match=name):
        judged(request(name))


def test_a_search_has_one_scope_that_nothing_undoes():
    for text in ("repo:Acme/Shop", '( not working "this OR that" ) repo:acme/shop is:pr'):
        check_search(text, SHOP)
    for text in (
        *("slow", "repo:acme/vault", "repo:acme/shop,acme/vault", "repo:acme/shop org:acme"),
        *("-repo:acme/shop", "NOT repo:acme/shop", "not repo:acme/shop", "a OR repo:acme/shop"),
        *("a or repo:acme/shop", '"a repo:acme/shop b"', "-( repo:acme/shop )", 'repo:acme/shop "'),
    ):
        with pytest.raises(Forbidden, match="must say repo:acme/shop"):
            check_search(text, SHOP)
    with pytest.raises(Forbidden):
        check_search('repo:acme/my"a"shop', SHOP._replace(name="my_shop"))
