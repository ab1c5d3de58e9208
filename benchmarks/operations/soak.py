"""Many requests of every kind at once. Each answer is checked against the rows that were sent."""

import asyncio
import gzip
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import grpc
import numpy as np

from benchmarks.operations.sidecar import SidecarProcess
from benchmarks.operations.traffic import (
    MODEL,
    GrpcClient,
    HttpClient,
    InferenceClient,
    Payload,
    Reply,
    RequestOutcome,
    in_turns,
)
from nccr import Detector
from nccr.detector.tensors import Array
from nccr.serving.grpc.protocol.messages import STREAM_INFER, ModelInferRequest, parse

SECOND_MODEL = "second"
_CLIENTS = 32
_KINDS = {
    "plain": 10,
    "second model": 2,
    "stream": 1,
    "gzip": 1,
    "typed": 1,
    "abandoned": 2,
    "short": 1,
    "garbage": 1,
    "unknown": 1,
}
_REFUSED = {"short": "INVALID_ARGUMENT", "garbage": "INVALID_ARGUMENT", "unknown": "NOT_FOUND"}


@dataclass
class SoakResult:
    """What a long run sent, what went wrong in it, and what the sidecar held meanwhile."""

    kinds: Counter[str] = field(default_factory=Counter)
    checked_rows: int = 0
    wrong: list[str] = field(default_factory=list)
    levels: dict[int, tuple[float, int, int]] = field(default_factory=dict)
    """After so many requests: memory in MB, open files and threads."""


async def soak(
    sidecar: SidecarProcess, detector: Detector, pool: Array, *, requests: int
) -> SoakResult:
    """The sidecar serves `detector` under both names. Rows are noisy copies of `pool`'s."""
    found, rng = SoakResult(), np.random.default_rng(0)
    kinds = rng.choice(np.repeat(list(_KINDS), list(_KINDS.values())), requests).tolist()
    # Replaying each request here would take a core from the sidecar, so they are checked later.
    answers: list[tuple[int, Callable[[], Reply]]] = []

    def rows_of(number: int) -> Array:
        own = np.random.default_rng(number)
        x = pool[own.integers(len(pool), size=own.integers(1, 4))]
        noisy: Array = x + own.standard_normal(x.shape, np.float32) * np.float32(0.004)
        return noisy

    async def turn(client: InferenceClient, number: int) -> bool:
        if number >= requests:
            return False
        kind = kinds[number]
        outcome = await _send(client, kind, rows_of(number), number)
        code = outcome.code
        found.kinds[kind] += 1
        if code == "OK" and outcome.read:
            answers.append((number, outcome.read))
        if code != _REFUSED.get(kind, "OK") and kind != "abandoned":
            found.wrong.append(f"request {number} ({kind}) ended with {code}")
        if (done := found.kinds.total()) % (requests // 4) == 0:
            found.levels[done] = (
                sidecar.memory_mb(),
                sidecar.open_files(),
                sidecar.status("Threads"),
            )
        return True

    await in_turns(sidecar.addresses, _CLIENTS, turn)
    for number, read in answers:
        expected, got = detector.check(rows_of(number)), read()
        found.checked_rows += len(expected)
        wanted = expected.outputs["logits"]
        same = got.logits.shape == wanted.shape and np.allclose(got.logits, wanted, atol=1e-3)
        if not same or got.id != str(number):
            found.wrong.append(f"request {number} got another's answer")
        elif not got.scored or got.flagged != expected.flagged.any():
            found.wrong.append(f"request {number} got another verdict, or none")
    return found


async def _send(client: InferenceClient, kind: str, x: Array, number: int) -> RequestOutcome:
    model = {"second model": SECOND_MODEL, "unknown": f"unknown {number}"}.get(kind, MODEL)
    payload = Payload(x, model, str(number), as_json=kind in ("typed", "short"))
    if isinstance(client, GrpcClient):
        sending = asyncio.ensure_future(_over_grpc(client, kind, payload))
    else:
        sending = asyncio.ensure_future(_over_http(client, kind, payload))
    if kind == "abandoned" and not (await asyncio.wait([sending], timeout=number % 8e3 / 1e6))[0]:
        sending.cancel()
        return RequestOutcome("CANCELLED", 0, 0)
    return await sending


async def _over_grpc(client: GrpcClient, kind: str, payload: Payload) -> RequestOutcome:
    content = payload.message[: -1 if kind == "garbage" else None]
    if kind == "stream":
        stream: Any = client.channel.stream_stream(STREAM_INFER)
        (answer,) = [answer async for answer in stream(iter([content]), timeout=60)]
        parsed = parse("ModelStreamInferResponse", answer)
        read = partial(Reply.of_message, parsed.infer_response)
        return RequestOutcome(parsed.error_message or "OK", 0, 0, read)
    if kind in ("typed", "short"):
        message = ModelInferRequest.FromString(content)
        del message.raw_input_contents[:]
        message.inputs[0].contents.fp32_contents.extend(
            payload.x.ravel()[kind == "short" :].tolist()
        )
        content = message.SerializeToString()
    compression = grpc.Compression.Gzip if kind == "gzip" else None
    return await client.send_bytes(content, timeout=60, compression=compression)


async def _over_http(client: HttpClient, kind: str, payload: Payload) -> RequestOutcome:
    body, headers = payload.body
    if kind == "gzip":
        body, headers = gzip.compress(body, 1), headers | {"Content-Encoding": "gzip"}
    elif kind == "short":
        body = re.sub(rb'"data":\[[^,]*,', b'"data":[', body)
    return await client.post(payload.model, body[: -1 if kind == "garbage" else None], headers)
