"""The broker's count of tokens, and the budget that it holds requests to."""

import asyncio
import gzip
import json

import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.gateway.budget import Budget
from claude_box.gateway.metering import Meter
from claude_box.gateway.providers.anthropic import Anthropic
from claude_box.policy.usage import Usage, added, short_count
from tests.support.gateway import until, upstream

COUNTS = {"input_tokens": 12, "cache_read_input_tokens": 300, "cache_creation_input_tokens": 40}
START = {"type": "message_start", "message": {"usage": {**COUNTS, "output_tokens": 1}}}
TEXT = {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "word" * 50}}
END = {"type": "message_delta", "usage": {"output_tokens": 7, "input_tokens": None}}
WHOLE = json.dumps({"type": "message", "usage": {**COUNTS, "output_tokens": 7}}).encode()
USED = Usage(12, 7, 300, 40)


def events(*documents, end="\n"):
    return "".join(
        f"event: x{end}data: {json.dumps(each)}{end}{end}" for each in documents
    ).encode()


def metered(body, kind="text/event-stream", encoding="identity", status=200, piece=1 << 20):
    meter = Meter(Anthropic(), request_size=400)
    headers = [("content-type", kind), ("content-encoding", encoding)]
    meter.see(h11.Response(status_code=status, headers=headers))
    for at in range(0, len(body), piece):
        meter.see(h11.Data(body[at : at + piece]))
    return meter.finish()


@given(st.integers(1, 200), st.booleans(), st.sampled_from(("\n", "\r\n", None)))
def test_an_answer_counts_the_same_however_it_is_framed_compressed_or_cut(piece, zipped, end):
    body = events(START, TEXT, END, end=end) if end else WHOLE
    kind = "text/event-stream; charset=utf-8" if end else "application/json"
    body, encoding = (gzip.compress(body), "gzip") if zipped else (body, "identity")
    assert metered(body, kind, encoding, piece=piece) == USED


def test_what_an_answer_does_not_say_is_estimated_and_an_error_is_free():
    assert metered(events(START, TEXT)) == Usage(12, 50, 300, 40)
    assert (
        metered(b"x" * 80, encoding="br") == metered(b"x" * 80, encoding="gzip") == (100, 20, 0, 0)
    )
    assert metered(WHOLE, "application/json", status=529) == Usage()


def test_the_models_own_words_cannot_lower_the_count():
    forged = {"type": "content_block_delta", "delta": {"text": events(END).decode()}}
    assert metered(events(START, TEXT, forged)).output_tokens > 50


def test_a_compaction_step_is_counted():
    steps = [{"input_tokens": 900, "output_tokens": 30}, {"input_tokens": 5, "output_tokens": 2}]
    answer = {"usage": {**steps[1], "iterations": steps}}
    assert metered(json.dumps(answer).encode(), "application/json") == Usage(905, 32)


@pytest.mark.parametrize(("tokens", "short"), [(999, "999"), (1250, "1.2k"), (999_999, "999k")])
def test_a_count_is_never_rounded_up(tokens, short):
    assert short_count(tokens) == short


async def start(rig, limit):
    api, spent = await rig.server("manual"), []
    await rig.start(upstream=upstream(f"http://127.0.0.1:{api.port}"))
    rig.gateway.budget = Budget(limit, spent.append)
    return api, spent


async def answer(api):
    server = await api.arrivals.get()
    await server.message()
    server.send(f"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {len(WHOLE)}\r\n\r\n")
    server.send(WHOLE)


async def test_of_parallel_requests_only_one_goes_past_the_budget(rig):
    api, spent = await start(rig, USED.total + 1)
    clients = [await rig.post({"max_tokens": 1000}) for _ in range(8)]
    await answer(api)
    await answer(api)
    replies = await asyncio.gather(*(client.message() for client in clients))
    assert sorted(reply.status for reply in replies) == [200] * 2 + [402] * 6
    assert api.connections == 2 and spent == [USED, USED]
    assert b"the budget of 360 tokens is used up" in max(replies, key=lambda r: r.status).body

    counting = await rig.post(line="POST /v1/messages/count_tokens")
    await answer(api)
    assert (await counting.message()).status == 200 and len(spent) == 2


async def test_requests_run_side_by_side_while_the_budget_has_room(rig):
    api, spent = await start(rig, 10_000)
    for _ in range(4):
        await rig.post({"max_tokens": 1000})
    await until(lambda: api.connections == 4)
    for _ in range(4):
        await answer(api)
    await until(lambda: added(spent).total == 4 * USED.total)


async def test_hanging_up_is_not_free(rig):
    api, spent = await start(rig, None)
    client, server = await rig.post({"messages": "x" * 400}), await api.arrivals.get()
    await server.message()
    client.reset()
    await until(lambda: spent)
    assert spent[0].input_tokens >= 100

    client, server = await rig.post(), await api.arrivals.get()
    await server.message()
    server.send(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n" + events(START, TEXT))
    await client.reader.readuntil(b'word"')
    client.reset()
    await until(lambda: len(spent) == 2)
    assert spent[1] == Usage(12, 50, 300, 40)
