"""What a session has read, and the floor that this puts under its network. Taint never falls."""

from collections.abc import Iterable
from dataclasses import dataclass

from claude_box.policy.plan import Policy
from claude_box.policy.profile import Label
from claude_box.policy.verdict import Verdict

MAX_SOURCES = 16
"""Of each kind. Further sources change no verdict, and are not kept."""


@dataclass(frozen=True)
class Taint:
    kind: Label
    source: str


def tainted(taint: tuple[Taint, ...], more: Taint) -> tuple[Taint, ...]:
    known = more in taint or sum(each.kind is more.kind for each in taint) >= MAX_SOURCES
    return taint if known else (*taint, more)


def floor(policy: Policy, taint: Iterable[Taint]) -> Verdict:
    """The mildest verdict that a connection can still get."""
    after = {Label.SECRET: policy.after_secret, Label.UNTRUSTED: policy.after_untrusted}
    verdicts = (after[each.kind] for each in taint)
    return max(verdicts, key=lambda verdict: verdict.strictness, default=Verdict.ALLOW)
