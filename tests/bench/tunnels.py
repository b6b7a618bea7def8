"""The gateway's figures against Squid's, with their targets."""

from tests.bench.figures import Figure
from tests.bench.gateway import measure

_TARGETS = {"MB/s": 1.3, "/s": 1}


def against_squid(_, rounds):
    for name, peer, ours, theirs, unit in measure(min(rounds, 5)):
        yield Figure(name, ours, unit, _TARGETS[unit], peer, theirs, at_least=True)
