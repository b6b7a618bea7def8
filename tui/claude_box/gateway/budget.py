"""Holds a session's model requests to its budget of tokens.

What a request uses is known only afterwards. So each one under way sets aside the most that it
could use, and the next waits while those could use up the budget. However many are sent at once,
only the one that crosses the limit goes past it.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from claude_box.gateway.failures import Refused
from claude_box.policy.usage import Usage
from claude_box.policy.verdict import Decision, Verdict

BUDGET_RULE = "budget"


class Budget:
    def __init__(
        self,
        limit: int | None = None,
        on_usage: Callable[[Usage], None] = lambda usage: None,
        on_refusal: Callable[[str], None] = lambda reason: None,
    ) -> None:
        """With no `limit`, it only counts."""
        self._limit, self._on_usage, self._on_refusal = limit, on_usage, on_refusal
        self._used = self._set_aside = 0
        self._settled = asyncio.Event()

    @property
    def has_limit(self) -> bool:
        return bool(self._limit)

    @contextlib.asynccontextmanager
    async def reserve(self, most: int) -> AsyncIterator[None]:
        """Wait until a request may go. Raises Refused if the budget is used up."""
        while most and self._limit and self._used + self._set_aside >= self._limit:
            if self._used >= self._limit:
                reason = f"the budget of {self._limit:,} tokens is used up ({self._used:,} used)"
                self._on_refusal(reason)
                raise Refused(Decision(Verdict.DENY, BUDGET_RULE, reason))
            self._settled.clear()
            await self._settled.wait()
        self._set_aside += most
        try:
            yield
        finally:
            self._set_aside -= most
            self._settled.set()

    def spend(self, usage: Usage) -> None:
        if usage.total:
            self._used += usage.total
            self._on_usage(usage)
