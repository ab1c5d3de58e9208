"""Several times the load that the sidecar can answer."""

import asyncio
import gc
import time
from collections import Counter
from collections.abc import Awaitable, Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass

import numpy as np

from benchmarks.operations.sidecar import SidecarProcess, fetch
from benchmarks.operations.traffic import (
    InferenceClient,
    Payload,
    RequestOutcome,
    at_rate,
    connect,
    in_turns,
)
from nccr.detector.tensors import Array

_CLIENTS = 8
_PROBE_SECONDS = 3


@dataclass(frozen=True)
class OverloadResult:
    """How a sidecar fared under more load than it can score."""

    capacity: float
    """Requests scored in a second, with nothing refused."""
    offered: float
    outcomes: list[RequestOutcome]
    uncounted: int
    """The requests that were sent, less those in `nccr_requests_total`."""
    idle_mb: float
    memory_mb: list[float]
    """The sidecar's memory under load, at each health check."""
    probes: Counter[str]
    """The health checks that were "sent" to the loaded port and /livez, and that "failed"."""
    recovery_seconds: float
    """From the load's end until a request is scored without waiting."""

    @property
    def codes(self) -> Counter[str]:
        return Counter(outcome.code for outcome in self.outcomes)

    def quantile(self, code: str, share: float) -> float:
        seconds = [outcome.seconds for outcome in self.outcomes if outcome.code == code]
        return float(np.quantile(seconds, share)) if seconds else np.nan


async def overload(
    sidecar: SidecarProcess, address: str, x: Array, *, seconds: float, factor: float = 10
) -> OverloadResult:
    """Measure the capacity, then send `factor` times that. Each request holds the rows `x`."""
    payload = Payload(x)
    capacity = await _capacity(address, payload, seconds / 10)
    idle_mb, memory, counted = sidecar.memory_mb(), [], sidecar.total("nccr_requests_total")
    probes: Counter[str] = Counter()
    async with AsyncExitStack() as stack:
        prober, *clients = [
            await stack.enter_async_context(connect(address)) for _ in range(1 + _CLIENTS)
        ]
        trials = 0

        async def watch() -> None:
            while True:
                memory.append(sidecar.memory_mb())
                probes["sent"] += 2
                if not await prober.is_live(_PROBE_SECONDS):
                    probes["failed"] += 1
                try:
                    await asyncio.to_thread(fetch, sidecar.metrics_url.replace("metrics", "livez"))
                except OSError:
                    probes["failed"] += 1
                await asyncio.sleep(0.5)

        async def recover() -> float:
            nonlocal trials
            await all_sent.wait()
            start = time.monotonic()
            while True:
                outcome = await prober.send(payload)
                trials += 1
                if outcome.scored and outcome.seconds < max(5 / capacity, 0.1):
                    return outcome.start - start
                await asyncio.sleep(0.05)

        def send(number: int) -> Awaitable[RequestOutcome]:
            # The sender can fall behind its schedule, so the clock does not say when it ends.
            if number + 1 == round(rate * seconds):
                all_sent.set()
            return clients[number % _CLIENTS].send(payload)

        watcher, all_sent, rate = asyncio.create_task(watch()), asyncio.Event(), factor * capacity
        with _collector_off():
            outcomes, recovery = await asyncio.gather(
                at_rate(rate, seconds, send), asyncio.wait_for(recover(), 3 * seconds + 100)
            )
        watcher.cancel()
    uncounted = len(outcomes) + trials - int(sidecar.total("nccr_requests_total") - counted)
    offered = len(outcomes) / (outcomes[-1].start - outcomes[0].start)
    return OverloadResult(capacity, offered, outcomes, uncounted, idle_mb, memory, probes, recovery)


@contextmanager
def _collector_off() -> Iterator[None]:
    """The sender's own pauses would count as the sidecar's latency."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


async def _capacity(address: str, payload: Payload, seconds: float) -> float:
    start, scored = time.monotonic(), 0

    async def turn(client: InferenceClient, number: int) -> bool:
        nonlocal scored
        outcome = await client.send(payload)
        scored += outcome.scored
        return time.monotonic() - start < seconds

    await in_turns([address], _CLIENTS, turn)
    return scored / (time.monotonic() - start)
