"""One thing that `claude-box setup` offers, and what each answer adds to a profile."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, replace
from typing import Any, NamedTuple

from claude_box.policy.profile import Profile


class Choice(NamedTuple):
    """Its texts may hold what a file on the host says, so show them with `text.plain`."""

    group: str
    """The heading that it is listed under."""
    title: str
    needs: tuple[str, ...]
    """What it needs or risks, a line each. Never a secret's value."""
    default: bool
    accepted: Profile
    """What a yes saves. A later no takes its list items out again."""
    declined: Profile
    """What a no saves, so that the question counts as answered."""

    def answer_in(self, profile: Profile) -> bool | None:
        """Return the answer that a profile holds, or None if it holds none.

        A value that the user wrote, other than that of a yes, counts as a no.
        """
        held = [(now, wanted) for now, wanted in _values(profile, self.accepted) if now is not None]
        if held:
            return all(now == wanted for now, wanted in held)
        lists = _lists(self.accepted).items()
        is_listed = [set(items) <= set(getattr(profile, name)) for name, items in lists]
        return True if is_listed and all(is_listed) and self.declined == Profile() else None


def without_items(profile: Profile, withdrawn: Iterable[Profile]) -> Profile:
    """Take the list items that the other profiles have out of `profile`."""
    for each in withdrawn:
        kept: dict[str, Any] = {
            name: tuple(item for item in getattr(profile, name) if item not in items)
            for name, items in _lists(each).items()
        }
        profile = replace(profile, **kept)
    return profile


def _given(profile: Profile) -> dict[str, Any]:
    return {each.name: getattr(profile, each.name) for each in fields(profile)}


def _lists(profile: Profile) -> dict[str, tuple[object, ...]]:
    return {name: v for name, v in _given(profile).items() if v and isinstance(v, tuple)}


def _values(profile: Profile, change: Profile) -> Iterator[tuple[object, object]]:
    """Pair each single value and map entry of `change` with what `profile` has in its place."""
    for name, wanted in _given(change).items():
        now = getattr(profile, name)
        if isinstance(wanted, Mapping):
            yield from ((now.get(key), value) for key, value in wanted.items())
        elif wanted is not None and not isinstance(wanted, tuple):
            yield now, wanted
