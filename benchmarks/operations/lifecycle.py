"""SIGTERM and reloads, while clients keep the sidecar busy."""

import asyncio
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from benchmarks.operations.sidecar import Sidecar, seconds_until
from benchmarks.operations.traffic import Client, End, in_turns, request
from nccr.detector.tensors import Array


@dataclass(frozen=True)
class Drain:
    ends: list[End]
    queued: float
    """Requests that waited to be scored, just before the signal."""
    answered_after: int
    seconds: float
    status: int


async def drain(sidecar: Sidecar, x: Array, *, clients: int) -> Drain:
    """Each client sends until it is turned away."""
    payload, ends = request(x), []

    async def turn(client: Client, number: int) -> bool:
        ends.append(await client.send(payload))
        return ends[-1].code == "OK"

    load = asyncio.create_task(in_turns(sidecar.address, clients, turn))
    await asyncio.to_thread(seconds_until, lambda: len(ends) > 2 * clients)
    queued = await asyncio.to_thread(sidecar.total, "nccr_queued_requests")
    signalled = time.monotonic()
    sidecar.process.terminate()
    status = await asyncio.to_thread(sidecar.process.wait, 60)
    seconds = time.monotonic() - signalled
    await load
    after = sum(e.code == "OK" and e.start + e.seconds > signalled for e in ends)
    return Drain(ends, queued, after, seconds, status)


@dataclass(frozen=True)
class Reloads:
    calm: list[End]
    ends: list[End]
    memory_mb: list[float]
    """After each change."""


async def reloads(
    sidecar: Sidecar, live: Path, versions: Sequence[Path], x: Array, *, changes: int
) -> Reloads:
    """Put each of `versions` in turn in the place of `live`, which the sidecar serves."""
    payload = request(x)
    memory: list[float] = []
    ends: list[End] = []

    def change_all() -> int:
        seconds_until(lambda: len(ends) > 200)
        calm = len(ends)
        for version in islice(cycle(versions), changes):
            Path(shutil.copy(version, live.with_suffix(".next"))).replace(live)
            seconds_until(lambda: sidecar.total("nccr_reloads_total") > len(memory))
            memory.append(sidecar.memory_mb())
        return calm

    changing = asyncio.create_task(asyncio.to_thread(change_all))

    async def turn(client: Client, number: int) -> bool:
        ends.append(await client.send(payload))
        return not changing.done()

    await in_turns(sidecar.address, 8, turn)
    calm = await changing
    return Reloads(ends[:calm], ends[calm:], memory)
