"""A measured figure with its target, and the medians that figures are made of."""

from dataclasses import dataclass
from statistics import median

_LINE = "{:42} {:>11} {:>20} {:>6} {:>10}  {}"
HEADING = f"{'ROW':14} " + _LINE.format("MEASURE", "CLAUDE-BOX", "AGAINST", "RATIO", "TARGET", "")


@dataclass(frozen=True)
class Figure:
    """With a peer the target is for the ratio, and without one for the value itself.

    A figure with no target is only shown.
    """

    measure: str
    value: float
    unit: str
    target: float | None
    peer: str = ""
    peer_value: float = 1.0
    at_least: bool = False

    @property
    def is_hit(self):
        if self.target is None:
            return True
        ratio = self.value / self.peer_value
        return ratio >= self.target if self.at_least else ratio <= self.target

    def __str__(self):
        return _LINE.format(
            self.measure,
            self._spelled(self.value),
            f"{self.peer} {self._spelled(self.peer_value)}" if self.peer else "",
            f"{self.value / self.peer_value:.2f}×" if self.peer else "",
            *(("", "") if self.target is None else self._verdict()),
        )

    def _verdict(self):
        bound, unit = "≥" if self.at_least else "≤", "×" if self.peer else f" {self.unit}"
        return f"{bound} {self.target:g}{unit}", "hit" if self.is_hit else "MISS"

    def _spelled(self, value):
        return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f} {self.unit}"


def interleaved(rounds, *trials):
    """Each trial's median. They take turns, after one round that only warms the caches.

    A trial returns a number, or a tuple of numbers that each get their own median.
    """
    results = [[trial() for trial in trials] for _ in range(rounds + 1)][1:]
    return [
        tuple(map(median, zip(*values, strict=True)))
        if isinstance(values[0], tuple)
        else median(values)
        for values in zip(*results, strict=True)
    ]
