"""Many large messages at the same moment, each on a connection of its own."""

import asyncio

from benchmarks.operations.sidecar import Sidecar
from benchmarks.operations.traffic import End, connect, request
from nccr.detector.tensors import Array


async def burst(sidecar: Sidecar, x: Array, *, clients: int) -> tuple[list[End], float]:
    """How the requests ended, and the most memory that the sidecar has ever held, in MB."""
    payload = request(x)

    async def send() -> End:
        async with connect(sidecar.address) as client:
            return await client.send(payload)

    ends = await asyncio.gather(*(send() for _ in range(clients)))
    return ends, sidecar.status("VmHWM") / 1000
