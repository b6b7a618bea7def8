"""What a session has read, and the floor that this puts under its network.

Taint is certain when the box is known to have read its source, and possible when that cannot be
told. Certain taint never falls. The user can clear possible taint, from outside the box.
"""

from collections.abc import Callable, Iterable

from claude_box.frozen import Frozen
from claude_box.policy.plan import Policy
from claude_box.policy.profile import Label
from claude_box.policy.verdict import Verdict

MAX_SOURCES = 16
"""Of each kind and certainty. Further sources change no verdict, and are not kept."""


class Taint(Frozen):
    """The fact that a session has read a secret or untrusted content."""

    kind: Label
    source: str
    certain: bool = True

    @property
    def reason(self) -> str:
        return (
            f"{self.kind} input {'was' if self.certain else 'may have been'} read ({self.source})"
        )


OnTaint = Callable[[Label, str, bool], None]
"""Is told the kind, the source and the certainty of each taint that a session gains."""


def tainted(taint: tuple[Taint, ...], more: Taint) -> tuple[Taint, ...]:
    """`taint` with `more` added. Certain taint replaces possible taint from the same source."""
    alike = [each for each in taint if (each.kind, each.certain) == (more.kind, more.certain)]
    if more in taint or Taint(more.kind, more.source) in taint or len(alike) >= MAX_SOURCES:
        return taint
    replaced = Taint(more.kind, more.source, certain=False)
    return (*(each for each in taint if each != replaced), more)


def every_kind(source: str) -> tuple[Taint, ...]:
    return tuple(Taint(kind, source) for kind in Label)


def only_certain(taint: Iterable[Taint]) -> tuple[Taint, ...]:
    return tuple(each for each in taint if each.certain)


def floor(policy: Policy, taint: Iterable[Taint]) -> Verdict:
    """The mildest verdict that a connection can still get."""
    after = {Label.SECRET: policy.after_secret, Label.UNTRUSTED: policy.after_untrusted}
    verdicts = (after[each.kind] for each in taint)
    return max(verdicts, key=lambda verdict: verdict.strictness, default=Verdict.ALLOW)
