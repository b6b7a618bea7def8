"""The fields of GitHub's GraphQL API that a query may select.

GitHub's graph leads from any repository to its owner, and from there to all that the token can
see. So each object has a *scope*, and only a listed field leads from one object to another.
"""

from enum import Enum, auto


class Scope(Enum):
    INSIDE = auto()
    """The repository, or a part of it. Any plain value can be read."""
    LINKED = auto()
    """An issue or a project that is linked with one inside. It may be anywhere."""
    NAMED = auto()
    """A person, a team or another repository. Only what identifies it can be read."""
    SCHEMA = auto()
    """The description of the API itself."""


def _each(names: str, scope: Scope) -> dict[str, Scope]:
    return dict.fromkeys(names.split(), scope)


_LISTS = "nodes edges node pageInfo "
_IDENTITY = """__typename id databaseId login name slug combinedSlug nameWithOwner number url
    totalCount hasNextPage hasPreviousPage startCursor endCursor cursor """

OBJECTS = {
    Scope.INSIDE: {
        **_each(
            _LISTS
            + """issue issues pullRequest pullRequests issueOrPullRequest
            comment comments commentEdge thread reviews latestReviews reviewThreads reviewRequests
            pullRequestReview replyTo reactionGroups files commit commits authors
            mergeCommit potentialMergeCommit autoMergeRequest subIssuesSummary
            status statusCheckRollup contexts checkRunCountsByState statusContextCountsByState
            checkSuite workflowRun workflow label labels milestone milestones
            defaultBranchRef baseRef branchProtectionRule issueTemplates pullRequestTemplates
            codeOfConduct contactLinks fundingLinks licenseInfo languages primaryLanguage
            repositoryTopics topic latestRelease""",
            Scope.INSIDE,
        ),
        **_each(
            """owner author editor mergedBy enabledBy resolvedBy user users assignees
            assignedActors assignableUsers mentionableUsers participants watchers requestedReviewer
            repository headRepository headRepositoryOwner baseRepository templateRepository
            closingIssuesReferences closedByPullRequestsReferences""",
            Scope.NAMED,
        ),
        # An issue's type belongs to the organisation, and lists the issues of any repository.
        **_each(
            "parent subIssues blockedBy blocking projectCards projectItems issueType", Scope.LINKED
        ),
    },
    Scope.LINKED: {
        **_each(_LISTS + "project column fieldValueByName", Scope.LINKED),
        **_each("owner repository defaultBranchRef", Scope.NAMED),
    },
    Scope.NAMED: _each(_LISTS + "owner organization repository", Scope.NAMED),
}
"""For each scope, the fields that lead to an object, with that object's scope."""

_VALUES = {
    Scope.NAMED: frozenset(_IDENTITY.split()),
    # A fork's `parent` is a repository, of which gh asks what it may do there.
    Scope.LINKED: frozenset(
        f"""{_IDENTITY} title state optionId sshUrl isPrivate viewerPermission description
        color hasIssuesEnabled hasWikiEnabled""".split()
    ),
}
_CREDENTIALS = ("tempCloneToken", "tarballUrl", "zipballUrl")
_LOOK_UPS = ("repository", "organization", "project")
"""With arguments, these find an object by its name. Without, they name what an object is in."""


def object_scope(scope: Scope, field: str, *, has_arguments: bool) -> Scope | None:
    if scope is Scope.SCHEMA:
        return scope
    return None if has_arguments and field in _LOOK_UPS else OBJECTS[scope].get(field)


def is_readable(scope: Scope, field: str) -> bool:
    """For a field that has a plain value."""
    return field in _VALUES[scope] if scope in _VALUES else field not in _CREDENTIALS
