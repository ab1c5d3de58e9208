"""Ten times the load that the sidecar can answer."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Any

import grpc
import numpy as np

from benchmarks.operations.sidecar import SidecarProcess, fetch
from benchmarks.operations.traffic import (
    InferenceClient,
    RequestOutcome,
    at_rate,
    connect,
    in_turns,
    request,
)
from nccr.detector.tensors import Array

_FACTOR = 10
_CLIENTS = 8
_PROBE_SECONDS = 3


@dataclass(frozen=True)
class OverloadResult:
    """How a sidecar fared under more load than it can score."""

    capacity: float
    """Requests scored in a second, with nothing refused."""
    offered: float
    outcomes: list[RequestOutcome]
    idle_mb: float
    memory_mb: list[float]
    """The sidecar's memory under load, at each health check."""
    probes: Counter[str]
    """How the gRPC health checks and the requests for /livez ended."""
    recovery_seconds: float
    """From the load's end until a request is scored without waiting."""

    @property
    def codes(self) -> Counter[str]:
        return Counter(outcome.code for outcome in self.outcomes)

    def quantile(self, code: str, share: float) -> float:
        return float(
            np.quantile(
                [outcome.seconds for outcome in self.outcomes if outcome.code == code], share
            )
        )


async def overload(sidecar: SidecarProcess, x: Array, *, seconds: float) -> OverloadResult:
    """Measure the capacity, then send ten times that. Each request holds the rows `x`."""
    payload = request(x)
    capacity = await _capacity(sidecar, payload, seconds / 10)
    idle_mb, memory = sidecar.memory_mb(), []
    probes: Counter[str] = Counter()
    async with connect(sidecar.address) as client, connect(sidecar.address) as prober:
        await client.send(payload)

        async def watch() -> None:
            check: Any = prober.channel.unary_unary("/grpc.health.v1.Health/Check")
            while True:
                memory.append(sidecar.memory_mb())
                probes["sent"] += 1
                try:
                    await check(b"", timeout=_PROBE_SECONDS)
                except grpc.RpcError:
                    probes["gRPC failed"] += 1
                try:
                    await asyncio.to_thread(fetch, sidecar.metrics_url.replace("metrics", "livez"))
                except OSError:
                    probes["/livez failed"] += 1
                await asyncio.sleep(0.1)

        async def recover() -> float:
            await all_sent.wait()
            start = time.monotonic()
            while True:
                outcome = await prober.send(payload)
                if outcome.scored and outcome.seconds < max(5 / capacity, 0.1):
                    return outcome.start - start
                await asyncio.sleep(0.05)

        def send(number: int) -> Awaitable[RequestOutcome]:
            # The sender can fall behind its schedule, so the clock does not say when it ends.
            if number + 1 == round(rate * seconds):
                all_sent.set()
            return client.send(payload)

        watcher, all_sent, rate = asyncio.create_task(watch()), asyncio.Event(), _FACTOR * capacity
        load = at_rate(rate, seconds, send)
        outcomes, recovery = await asyncio.gather(
            load, asyncio.wait_for(recover(), 3 * seconds + 100)
        )
        watcher.cancel()
    offered = len(outcomes) / (outcomes[-1].start - outcomes[0].start)
    return OverloadResult(capacity, offered, outcomes, idle_mb, memory, probes, recovery)


async def _capacity(sidecar: SidecarProcess, payload: bytes, seconds: float) -> float:
    start, scored = time.monotonic(), 0

    async def turn(client: InferenceClient, number: int) -> bool:
        nonlocal scored
        outcome = await client.send(payload)
        scored += outcome.scored
        return time.monotonic() - start < seconds

    await in_turns(sidecar.address, _CLIENTS, turn)
    return scored / (time.monotonic() - start)
