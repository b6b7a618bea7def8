"""Judges a GraphQL request, with no I/O. graphql-core is slow to import, so import this late."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import graphql
from graphql.language import ast

from claude_box.gateway.github.graphql_fields import Scope, is_readable, object_scope
from claude_box.gateway.github.refusal import Forbidden
from claude_box.gateway.github.search import check_search
from claude_box.policy.github import Repository

MAX_QUERY = 64 << 10
MAX_TOKENS = 5000
MAX_NODES = 10


class _Mutation(NamedTuple):
    subject: str
    """The input that names what is changed."""
    type: str
    """What that must be."""
    inputs: str
    """The others that it may have."""


_MUTATIONS = {
    "createPullRequest": _Mutation(
        "repositoryId", "Repository", "baseRefName headRefName title body draft maintainerCanModify"
    ),
    "addComment": _Mutation("subjectId", "PullRequest", "body"),
    "addPullRequestReview": _Mutation(
        "pullRequestId", "PullRequest", "body event commitOID comments threads"
    ),
    "addPullRequestReviewThreadReply": _Mutation(
        "pullRequestReviewThreadId", "PullRequestReviewThread", "body"
    ),
}
_OPEN_ROOTS = {
    "viewer": Scope.NAMED,
    "rateLimit": Scope.INSIDE,
    **dict.fromkeys(("__schema", "__type", "__typename"), Scope.SCHEMA),
}


class Judged(NamedTuple):
    query: str
    """Printed from what was judged, so that GitHub's parser cannot read another in it."""
    writes: bool
    nodes: frozenset[tuple[str, str | None]]
    """The ids that must prove to be the repository's, each with its type if that matters."""


def judge(body: dict[str, Any], repository: Repository) -> Judged:
    """Raises Forbidden."""
    query, variables = body.get("query"), body.get("variables") or {}
    if not (isinstance(query, str) and isinstance(variables, dict) and len(query) <= MAX_QUERY):
        raise Forbidden("a GraphQL request has a query of at most 64 KiB, and a map of variables")
    try:
        document = graphql.parse(query, no_location=True, max_tokens=MAX_TOKENS)
        document = graphql.visit(document, _Normaliser())
        walk = _Walk(document, variables, repository)
        writes = walk.operation()
        return Judged(graphql.print_ast(document), writes, frozenset(walk.nodes))
    except (graphql.GraphQLError, RecursionError):
        raise Forbidden(
            f"the query is not valid GraphQL, is nested too deeply or has over {MAX_TOKENS} tokens"
        ) from None


class _Normaliser(graphql.Visitor):
    """Takes out what parsers disagree about: block strings, and a name that is given twice."""

    def leave_string_value(self, node: ast.StringValueNode, *_: object) -> ast.StringValueNode:
        return ast.StringValueNode(value=node.value, block=False)

    def enter_field(self, node: ast.FieldNode, *_: object) -> None:
        _check_unique(each.name.value for each in node.arguments or ())

    def enter_object_value(self, node: ast.ObjectValueNode, *_: object) -> None:
        _check_unique(each.name.value for each in node.fields)


def _check_unique(names: Iterable[str]) -> None:
    listed = list(names)
    if len(set(listed)) != len(listed):
        raise Forbidden("the query gives an argument, a variable or a fragment twice")


class _Walk:
    def __init__(
        self, document: ast.DocumentNode, variables: dict[str, Any], repository: Repository
    ) -> None:
        self.nodes: set[tuple[str, str | None]] = set()
        self._repository = repository
        fragments = [d for d in document.definitions if isinstance(d, ast.FragmentDefinitionNode)]
        others = [d for d in document.definitions if not isinstance(d, ast.FragmentDefinitionNode)]
        if len(others) != 1 or not isinstance(operation := others[0], ast.OperationDefinitionNode):
            raise Forbidden("a GraphQL request may hold only one operation")
        declared = operation.variable_definitions or ()
        _check_unique(each.name.value for each in fragments)
        _check_unique(each.variable.name.value for each in declared)
        defaults = {
            each.variable.name.value: graphql.value_from_ast_untyped(each.default_value)
            for each in declared
            if each.default_value
        }
        self._operation, self._variables = operation, defaults | variables
        self._fragments = {each.name.value: each for each in fragments}
        self._entered: set[tuple[str, Scope | None]] = set()

    def operation(self) -> bool:
        """Check every field, whatever its directives say. Return whether it is a mutation."""
        kind = self._operation.operation
        if kind is ast.OperationType.SUBSCRIPTION:
            raise Forbidden("--github allows no GraphQL subscription")
        writes = kind is ast.OperationType.MUTATION
        for field in self._fields(self._operation.selection_set, None):
            self._select(field, self._mutation(field) if writes else self._root(field))
        if len(self.nodes) > MAX_NODES:
            raise Forbidden(f"a GraphQL request may name at most {MAX_NODES} ids")
        return writes

    def _root(self, field: ast.FieldNode) -> Scope:
        name, arguments = field.name.value, self._arguments(field)
        if name in _OPEN_ROOTS:
            return _OPEN_ROOTS[name]
        if name == "repository":
            if not self._repository.is_named(arguments.get("owner"), arguments.get("name")):
                raise Forbidden(f"--github is held to {self._repository}")
        elif name == "search" and arguments.get("type") in ("ISSUE", "ISSUE_ADVANCED"):
            check_search(arguments.get("query"), self._repository)
        elif name == "node":
            self._note_node(arguments.get("id"), None)
        else:
            raise Forbidden(f"--github does not allow the GraphQL query {name:.60}")
        return Scope.INSIDE

    def _mutation(self, field: ast.FieldNode) -> Scope:
        name, given = field.name.value, self._arguments(field).get("input")
        if name not in _MUTATIONS or not isinstance(given, dict):
            raise Forbidden(f"--github does not allow the GraphQL mutation {name:.60}")
        subject, node_type, inputs = _MUTATIONS[name]
        if not given.keys() <= {subject, "clientMutationId", *inputs.split()}:
            raise Forbidden(f"{name} may only be given {', '.join([subject, *inputs.split()])}")
        if name == "addPullRequestReview" and given.get("event") != "COMMENT":
            raise Forbidden("--github lets a review comment, but not approve or ask for changes")
        self._note_node(given.get(subject), node_type)
        return Scope.INSIDE

    def _note_node(self, node_id: object, node_type: str | None) -> None:
        if not isinstance(node_id, str) or len(node_id) > 256:
            raise Forbidden("a GraphQL id is a short string")
        self.nodes.add((node_id, node_type))

    def _select(self, parent: ast.FieldNode, scope: Scope) -> None:
        for field in self._fields(parent.selection_set, scope):
            name = field.name.value
            inner = object_scope(scope, name, has_arguments=bool(field.arguments))
            if field.selection_set and inner:
                self._select(field, inner)
            elif field.selection_set or not is_readable(scope, name):
                place = f"{parent.name.value:.60}.{name:.60}"
                raise Forbidden(f"--github does not allow the GraphQL field {place}")

    def _fields(
        self, selections: ast.SelectionSetNode | None, scope: Scope | None
    ) -> Iterator[ast.FieldNode]:
        """A fragment is entered once for each scope, which also ends a circle of them."""
        for each in selections.selections if selections else ():
            if isinstance(each, ast.FieldNode):
                yield each
            elif isinstance(each, ast.InlineFragmentNode):
                yield from self._fields(each.selection_set, scope)
            elif not isinstance(each, ast.FragmentSpreadNode) or not (
                fragment := self._fragments.get(each.name.value)
            ):
                raise Forbidden("the query uses a fragment that it does not define")
            elif (each.name.value, scope) not in self._entered:
                self._entered.add((each.name.value, scope))
                yield from self._fields(fragment.selection_set, scope)

    def _arguments(self, field: ast.FieldNode) -> dict[str, Any]:
        return {
            each.name.value: graphql.value_from_ast_untyped(each.value, self._variables)
            for each in field.arguments or ()
        }
