"""Many large messages at the same moment, each on a connection of its own."""

import asyncio
from itertools import cycle, islice

from benchmarks.operations.sidecar import SidecarProcess
from benchmarks.operations.traffic import Payload, RequestOutcome, connect
from nccr.detector.tensors import Array


async def burst(
    sidecar: SidecarProcess, x: Array, *, clients: int
) -> tuple[list[RequestOutcome], float]:
    """How the requests ended, and the most memory that the sidecar has ever held, in MB."""
    payload = Payload(x)

    async def send(address: str) -> RequestOutcome:
        async with connect(address) as client:
            return await client.send(payload)

    outcomes = await asyncio.gather(*map(send, islice(cycle(sidecar.addresses), clients)))
    return outcomes, sidecar.status("VmHWM") / 1000
