"""Many large messages at the same moment, each on a connection of its own."""

import asyncio

from benchmarks.operations.sidecar import SidecarProcess
from benchmarks.operations.traffic import RequestOutcome, connect, request
from nccr.detector.tensors import Array


async def burst(
    sidecar: SidecarProcess, x: Array, *, clients: int
) -> tuple[list[RequestOutcome], float]:
    """How the requests ended, and the most memory that the sidecar has ever held, in MB."""
    payload = request(x)

    async def send() -> RequestOutcome:
        async with connect(sidecar.address) as client:
            return await client.send(payload)

    outcomes = await asyncio.gather(*(send() for _ in range(clients)))
    return outcomes, sidecar.status("VmHWM") / 1000
