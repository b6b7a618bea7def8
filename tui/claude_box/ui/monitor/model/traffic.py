"""A session's connections: in order with repeats folded, and totalled by host."""

from dataclasses import dataclass, field

from claude_box.policy.hosts import join_host_port
from claude_box.policy.verdict import Verdict

PERIODS = 16
"""A host's traffic is kept in this many periods, which double in length as the session goes on."""

# Reading a member from its enum is slow enough to show in a long log.
_ALLOW, _ASK, _DENY = Verdict.ALLOW, Verdict.ASK, Verdict.DENY


@dataclass(slots=True, eq=False)
class HostTraffic:
    session: str
    name: str
    port: int
    destination: str
    ruled: bool = False
    """A host rule can allow or deny it."""
    allowed: int = 0
    failed: int = 0
    """Of those that were allowed."""
    denied: int = 0
    last_allowed: float = 0.0
    open: int = 0
    sent: int = 0
    received: int = 0
    by_period: dict[int, int] = field(default_factory=dict)
    """Bytes, counted when a connection ends."""


@dataclass(slots=True, eq=False)
class Run:
    """Connections to one host that came one after another and got the same verdict."""

    time: float
    host: HostTraffic
    verdict: Verdict
    rule: str
    request: str
    """The method and the path, for a host whose requests the gateway inspects."""
    reason: str
    count: int = 0
    open: int = 0
    """Allowed and not yet closed, or held and not yet answered."""
    sent: int = 0
    received: int = 0
    failed: int = 0
    ending: str = ""
    """Why the last of them to fail or be cut did so."""


class Traffic:
    """Its lists only grow at the end, so a row keeps its place."""

    def __init__(self, session: str) -> None:
        self._session = session
        self.runs: list[Run] = []
        self.hosts: list[HostTraffic] = []
        self.allowed = 0
        self.denied = 0
        self._hosts: dict[tuple[str, int], HostTraffic] = {}
        self._open: dict[int | None, Run] = {}
        self._summed: dict[HostTraffic, Run] = {}
        self._start: float | None = None
        self._period = 1
        self._denials: list[Run] = []
        self._unfolded: list[tuple[float, Run, int]] = []

    @property
    def denials(self) -> list[Run]:
        """Folded among themselves, whatever was allowed in between, when they are looked at."""
        for time, run, count in self._unfolded:
            _fold(self._denials, time, run.host, _DENY, run.rule, run.request, run.reason, count)
        self._unfolded.clear()
        return self._denials

    def host(self, name: str, port: int) -> HostTraffic:
        host = self._hosts.get((name, port))
        if host is None:
            destination = join_host_port(name, port) if port else name
            host = self._hosts[name, port] = HostTraffic(self._session, name, port, destination)
            self.hosts.append(host)
        return host

    def decided(
        self,
        time: float,
        connection: int | None,
        host: HostTraffic,
        verdict: Verdict,
        rule: str,
        request: str,
        reason: str,
        count: int,
    ) -> None:
        if self._start is None:
            self._start = time
        earlier = self._open.get(connection)
        # A tunnel that is cut gets a denial too, but stays open until its end is logged.
        if earlier and earlier.verdict is _ASK:
            self.close(connection)
        run = _fold(self.runs, time, host, verdict, rule, request, reason, count)
        if verdict is _DENY:
            self._unfolded.append((time, run, count))
            host.denied += count
            self.denied += count
            return
        if verdict is _ALLOW:
            host.allowed += count
            host.last_allowed = time
            self.allowed += count
        if connection is not None:
            self._open[connection] = run
            run.open += 1
            host.open += verdict is _ALLOW
        elif verdict is _ALLOW:
            self._summed[host] = run

    def summed_run(self, time: float, host: HostTraffic) -> Run:
        """Return the run that a sum of the host's ended connections is counted to."""
        if host not in self._summed:  # Its connections were summed with those of other hosts.
            self._summed[host] = _fold(self.runs, time, host, _ALLOW, "", "", "", 0)
        return self._summed[host]

    def ended(
        self, time: float, run: Run, sent: int, received: int, ending: str, failed: int
    ) -> None:
        run.failed += failed
        run.host.failed += failed
        run.sent += sent
        run.received += received
        run.ending = ending or run.ending
        host = run.host
        host.sent += sent
        host.received += received
        period = self._period_of(time)
        host.by_period[period] = host.by_period.get(period, 0) + sent + received

    def close(self, connection: int | None) -> Run | None:
        run = self._open.pop(connection, None)
        if run:
            run.open -= 1
            run.host.open -= run.verdict is _ALLOW
        return run

    def _period_of(self, time: float) -> int:
        elapsed = int(time - self._start) if self._start and time > self._start else 0
        while elapsed >= PERIODS * self._period:
            self._period *= 2
            for host in self.hosts:
                merged: dict[int, int] = {}
                for period, size in host.by_period.items():
                    merged[period // 2] = merged.get(period // 2, 0) + size
                host.by_period = merged
        return elapsed // self._period


def _fold(
    runs: list[Run],
    time: float,
    host: HostTraffic,
    verdict: Verdict,
    rule: str,
    request: str,
    reason: str,
    count: int,
) -> Run:
    if runs:
        run = runs[-1]
        is_alike = run.host is host and run.verdict is verdict
        if is_alike and run.reason == reason and run.request == request:
            run.time = time
            run.count += count
            return run
    runs.append(run := Run(time, host, verdict, rule, request, reason, count))
    return run
