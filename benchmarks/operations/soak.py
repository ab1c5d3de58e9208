"""Many requests of every kind at once. Each answer is checked against the rows that were sent."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import grpc
import numpy as np

from benchmarks.operations.sidecar import SidecarProcess
from benchmarks.operations.traffic import MODEL, InferenceClient, in_turns, logits, request
from nccr import Detector
from nccr.detector.tensors import Array
from nccr.serving.grpc.protocol.messages import SERVICE, Message, ModelInferRequest, message_class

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
    answers: list[tuple[int, Message]] = []

    def rows_of(number: int) -> Array:
        own = np.random.default_rng(number)
        x = pool[own.integers(len(pool), size=own.integers(1, 4))]
        noisy: Array = x + own.standard_normal(x.shape, np.float32) * np.float32(0.004)
        return noisy

    async def turn(client: InferenceClient, number: int) -> bool:
        if number >= requests:
            return False
        kind = kinds[number]
        code, response = await _send(client, kind, rows_of(number), str(number))
        found.kinds[kind] += 1
        if code == "OK":
            answers.append((number, response))
        if code != _REFUSED.get(kind, "OK") and kind != "abandoned":
            found.wrong.append(f"request {number} ({kind}) ended with {code}")
        if (done := found.kinds.total()) % (requests // 4) == 0:
            found.levels[done] = (
                sidecar.memory_mb(),
                sidecar.open_files(),
                sidecar.status("Threads"),
            )
        return True

    await in_turns(sidecar.address, _CLIENTS, turn)
    for number, response in answers:
        expected, got = detector.check(rows_of(number)).outputs["logits"], logits(response)
        found.checked_rows += len(expected)
        same = got.shape == expected.shape and np.allclose(got, expected, atol=1e-3)
        if not same or response.id != str(number):
            found.wrong.append(f"request {number} got another's answer")
    return found


async def _send(client: InferenceClient, kind: str, x: Array, number: str) -> tuple[str, Message]:
    model = {"second model": SECOND_MODEL, "unknown": f"unknown {number}"}.get(kind, MODEL)
    payload = request(x, model=model, request_id=number)
    options: dict[str, Any] = {"compression": grpc.Compression.Gzip} if kind == "gzip" else {}
    if kind == "stream":
        stream: Any = client.channel.stream_stream(f"/{SERVICE.full_name}/ModelStreamInfer")
        (answer,) = [answer async for answer in stream(iter([payload]), timeout=60)]
        parsed = message_class("ModelStreamInferResponse").FromString(answer)
        return parsed.error_message or "OK", parsed.infer_response
    if kind in ("typed", "short"):
        message = ModelInferRequest.FromString(payload)
        del message.raw_input_contents[:]
        message.inputs[0].contents.fp32_contents.extend(x.ravel()[kind == "short" :].tolist())
        payload = message.SerializeToString()
    if kind == "garbage":
        payload = payload[:-1]
    sending = asyncio.ensure_future(client.send(payload, **options))
    if (
        kind == "abandoned"
        and not (await asyncio.wait([sending], timeout=int(number) % 8e3 / 1e6))[0]
    ):
        sending.cancel()
        return "CANCELLED", None
    outcome = await sending
    return outcome.code, outcome.response
