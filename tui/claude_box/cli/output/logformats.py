"""Events as lines: for people, as JSON, or in the format of Squid's access log."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from claude_box.policy.events import Event, Kind
from claude_box.policy.hosts import join_host_port
from claude_box.policy.verdict import Verdict
from claude_box.store.eventlog import to_json
from claude_box.text import plain

_VERDICTS = {Verdict.ALLOW: "allow", Verdict.ASK: "ASK", Verdict.DENY: "DENY"}
_LONGEST_SECONDS = 1e10
_WORDS = {Kind.EGRESS_END: "close", Kind.TAINT: "TAINT", Kind.ALERT: "ALERT"}


def text_lines(events: Iterable[Event]) -> Iterator[str]:
    for event, opening in _paired(events, {}):
        word = _VERDICTS[event.verdict] if event.verdict else _WORDS.get(event.kind, event.kind)
        times = f"({event.count:,} times)" if event.count and event.count > 1 else None
        details = "  ".join(filter(None, (*_details(event, opening), times)))
        moment = _moment(event)
        clock = moment.strftime("%Y-%m-%d %H:%M:%S") if moment else event.time
        yield plain(f"{clock}  {word:5}  {details}".rstrip())


def squid_lines(events: Iterable[Event]) -> Iterator[str]:
    """Yield a line for each denial and closed connection, and then for those still open."""
    still_open: dict[int | None, Event] = {}
    for event, opening in _paired(events, still_open):
        if event.kind is Kind.EGRESS_END or (
            event.kind is Kind.EGRESS and event.verdict is Verdict.DENY
        ):
            yield _squid(event, opening)
    yield from (_squid(event, event) for event in still_open.values())


def json_lines(events: Iterable[Event]) -> Iterator[str]:
    return map(to_json, events)


FORMATS = {"text": text_lines, "squid": squid_lines, "json": json_lines}


def _paired(
    events: Iterable[Event], still_open: dict[int | None, Event]
) -> Iterator[tuple[Event, Event]]:
    """Pair each event with the one that allowed its connection, or else with itself."""
    for event in events:
        if event.count:  # A sum belongs to no one connection.
            yield event, event
            continue
        if event.kind is Kind.EGRESS and event.verdict is Verdict.ALLOW:
            still_open[event.connection] = event
        is_end = event.kind is Kind.EGRESS_END
        yield event, still_open.pop(event.connection, event) if is_end else event


def _details(event: Event, opening: Event) -> tuple[str | None, ...]:
    why = event.reason or event.rule
    match event.kind:
        case Kind.START:
            return (f"session {event.session}", event.path, why)
        case Kind.EGRESS:
            return (_subject(event), why)
        case Kind.EGRESS_END:
            traffic = f"sent {event.sent or 0:,} B, received {event.received or 0:,} B"
            status = f"status {event.status}" if event.status else None
            return (
                _subject(opening),
                f"{traffic} in {_seconds(event):.1f} s",
                status,
                why or event.detail,
            )
        case Kind.TOOL:
            why = None if event.detail and event.rule == "default" else why  # It says nothing.
            return (
                event.tool,
                event.detail,
                event.path or (None if event.detail else event.host),
                why,
            )
        case Kind.TAINT:
            return (event.taint, event.source, event.reason)
        case Kind.ALERT:
            return (event.path, why)
        case Kind.EXIT:
            return (f"status {event.exit_code}", why)


def _destination(event: Event) -> str:
    host = event.host or "-"
    return join_host_port(host, event.port) if event.port else host


def _subject(event: Event) -> str:
    destination = _destination(event)
    return f"{event.method} {destination}{event.path}" if event.path else destination


def _squid(event: Event, opening: Event) -> str:
    method = event.method or opening.method or "CONNECT"
    is_tunnel = method == "CONNECT"
    address = event.address or opening.address
    if event.kind is Kind.EGRESS and event.verdict is Verdict.DENY:
        result, address = "TCP_DENIED/403", None
    else:
        has_ended = event is not opening or event.count
        status = event.status or (200 if is_tunnel and has_ended else 0)
        result = f"{'TCP_TUNNEL' if is_tunnel else 'TCP_MISS'}/{status:03}"
    scheme = "https" if opening.via != "http" and opening.port == 443 else "http"
    url = f"{scheme}://{_destination(opening)}{opening.path or '/'}"
    target = _destination(opening) if is_tunnel else url
    peer = f"HIER_DIRECT/{address}" if address else "HIER_NONE/-"
    moment = _moment(event)
    start = f"{moment.timestamp() if moment else 0:.3f} {_seconds(event) * 1000:6.0f}"
    fields = ("127.0.0.1", result, event.received or 0, method, target, "-", peer, "-")
    # A host that was refused for being malformed may hold a space, which would add a field.
    return " ".join((start, *(plain(field).replace(" ", "%20") for field in fields)))


def _seconds(event: Event) -> float:
    """Return the duration, or 0 for a stored number that cannot be one."""
    return event.duration if event.duration and 0 < event.duration < _LONGEST_SECONDS else 0


def _moment(event: Event) -> datetime | None:
    """Return the event's local time, or None if that is invalid or out of range."""
    try:
        return datetime.fromisoformat(event.time).astimezone()
    except (ValueError, OverflowError, OSError):
        return None
