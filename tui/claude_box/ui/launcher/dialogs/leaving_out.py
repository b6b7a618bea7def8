"""Lists all that the profile brings, so that any of it can be left out of this launch."""

from claude_box.config.effects import Stake, effects_of
from claude_box.errors import UsageError
from claude_box.ui.base import BaseApp
from claude_box.ui.launcher.dialogs.checklist import Check, Checklist
from claude_box.ui.launcher.draft import Draft


async def leave_out(app: BaseApp, draft: Draft) -> Draft | None:
    """Raises UsageError if the profile brings nothing."""
    effects = effects_of(draft.layers.profile)
    if not effects:
        raise UsageError("The profile brings nothing that could be left out.")
    left_out = set(draft.given.without)
    checks = [
        Check(
            each.text,
            on=not left_out & {each.item.word, each.item.setting.key},
            details=(f"{each.stake}: {each.text}",),
            risky=each.stake is not Stake.OTHER,
        )
        for each in effects
    ]
    remark = "What is off is left out of this launch. No file changes unless you save."
    states = await app.push_screen_wait(Checklist("What the profile brings", checks, remark))
    if states is None:
        return None
    words = (each.item.word for each, on in zip(effects, states, strict=True) if not on)
    return draft.with_request(without=tuple(dict.fromkeys(words))).reloaded()
