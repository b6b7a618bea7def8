"""Runs rounds of one operation, each with a fault, until enough faults have landed inside it."""

import contextlib
import random
from collections import Counter
from typing import NamedTuple

from tests.faults.aiming import Aim
from tests.faults.host import Fault, Host, enter_own_mounts
from tests.support.servers import serving

_MOST_ON_ONE_HOST = 25
"""Sessions pile up, and each makes `ls` and the pruning slower."""
_MOST_MISSES = 20


class Batch(NamedTuple):
    operation: type
    stages: tuple[str, ...]
    faults: tuple[str, ...]
    count: int
    seed: str
    user: str | None


class Tally(NamedTuple):
    hits: Counter
    shown: Counter
    """The hits that made the operation fail or raise an alert."""
    problems: list[str]


def run_batch(batch):
    """Call it in a process of its own."""
    enter_own_mounts()
    chance, tally = random.Random(batch.seed), Tally(Counter(), Counter(), [])
    aim, targets, misses = Aim(chance), _targets(batch, chance), 0
    with serving() as server:
        server.handle_error = lambda *_: None  # Boxes are killed in the middle of a request.
        while targets and misses < _MOST_MISSES:
            with contextlib.closing(Host(batch.user)) as host:
                operation = batch.operation(host, chance, server)
                for _ in range(_MOST_ON_ONE_HOST):
                    stage, fault = targets[-1]
                    operation.start(stage)
                    hit = aim.strike(operation, stage, fault)
                    misses = 0 if hit else misses + 1
                    if hit:
                        tally.hits[hit] += 1
                        targets.pop()
                    try:
                        tally.shown[hit] += operation.check(hit)
                    except Fault as error:
                        tally.problems.append(f"{hit or 'with no fault'}: {error}")
                        print(f"FAULT {tally.problems[-1]}", flush=True)
                        break
                    if not targets:
                        break
    if targets:
        tally.problems.append(f"no fault could be landed in {targets[-1][0]}")
    return tally


def _targets(batch, chance):
    """Every stage gets every fault about equally often."""
    targets = []
    while len(targets) < batch.count:
        pairs = [(stage, fault) for stage in batch.stages for fault in batch.faults]
        targets += chance.sample(pairs, len(pairs))
    return targets[: batch.count]
