"""Tells whether a search for issues stays within one repository."""

import re

from claude_box.gateway.github.refusal import Forbidden
from claude_box.policy.github import Repository

_MAX_LENGTH = 2048


def check_search(text: object, repository: Repository) -> None:
    """It must have one scope, `repo:OWNER/NAME`, that no operator can undo. Raises Forbidden."""
    if not (isinstance(text, str) and len(text) <= _MAX_LENGTH and _is_held(text, repository)):
        raise Forbidden(
            f"a search must say repo:{repository.owner}/{repository.name}, and have no other "
            "repo:, org:, user: or owner:, and no OR or NOT"
        )


def _is_held(text: str, repository: Repository) -> bool:
    scopes = re.findall(r"(?i)\b(?:repo|org|user|owner)\s*:", text)
    if len(scopes) != 1 or "\\" in text or not text.isprintable():
        return False
    # No repository's name has a #, so what is taken out cannot complete one.
    unquoted = re.sub(r'"[^"]*"', "#", text)
    outside_groups = re.sub(r"\([^()]*\)", "#", unquoted)
    if re.search(r"\b(OR|NOT)\b|(?i:(?<![^ #()])(or(?![^ #()])|not +repo:))", unquoted):
        return False
    if re.search(r'["()]', outside_groups):
        return False
    named = re.search(r"(?<![^ ])repo:([^ /]+)/([^ ]+)", outside_groups)
    return named is not None and "- " not in outside_groups and repository.is_named(*named.groups())
