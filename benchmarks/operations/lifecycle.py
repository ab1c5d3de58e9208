"""SIGTERM and reloads, while clients keep the sidecar busy."""

import asyncio
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from benchmarks.operations.sidecar import SidecarProcess, seconds_until
from benchmarks.operations.traffic import InferenceClient, Payload, RequestOutcome, in_turns
from nccr.detector.tensors import Array


@dataclass(frozen=True)
class DrainResult:
    """What happened when a busy sidecar got SIGTERM."""

    outcomes: list[RequestOutcome]
    queued: float
    """Requests that waited to be scored, just before the signal."""
    answered_after: int
    seconds: float
    status: int


async def drain(sidecar: SidecarProcess, x: Array, *, clients: int) -> DrainResult:
    """Send SIGTERM while the clients are busy. Each goes on sending until it is refused."""
    payload, outcomes = Payload(x), []

    async def turn(client: InferenceClient, number: int) -> bool:
        outcomes.append(await client.send(payload))
        return outcomes[-1].code == "OK"

    load = asyncio.create_task(in_turns(sidecar.addresses, clients, turn))
    await asyncio.to_thread(seconds_until, lambda: len(outcomes) > 2 * clients)
    queued = await asyncio.to_thread(sidecar.total, "nccr_queued_requests")
    signalled = time.monotonic()
    sidecar.process.terminate()
    status = await asyncio.to_thread(sidecar.process.wait, 60)
    seconds = time.monotonic() - signalled
    await load
    after = sum(e.code == "OK" and e.start + e.seconds > signalled for e in outcomes)
    return DrainResult(outcomes, queued, after, seconds, status)


@dataclass(frozen=True)
class ReloadResult:
    """The requests before (`calm`) and during a series of reloads."""

    calm: list[RequestOutcome]
    outcomes: list[RequestOutcome]
    memory_mb: list[float]
    """The sidecar's memory after each change."""


async def reloads(
    sidecar: SidecarProcess, live: Path, versions: Sequence[Path], x: Array, *, changes: int
) -> ReloadResult:
    """Put each of `versions` in turn in the place of `live`, which the sidecar serves."""
    payload = Payload(x)
    memory: list[float] = []
    outcomes: list[RequestOutcome] = []

    def change_all() -> int:
        seconds_until(lambda: len(outcomes) > 200)
        calm = len(outcomes)
        for version in islice(cycle(versions), changes):
            Path(shutil.copy(version, live.with_suffix(".next"))).replace(live)
            seconds_until(lambda: sidecar.total("nccr_reloads_total") > len(memory))
            memory.append(sidecar.memory_mb())
        return calm

    changing = asyncio.create_task(asyncio.to_thread(change_all))

    async def turn(client: InferenceClient, number: int) -> bool:
        outcomes.append(await client.send(payload))
        return not changing.done()

    await in_turns(sidecar.addresses, 8, turn)
    calm = await changing
    return ReloadResult(outcomes[:calm], outcomes[calm:], memory)
