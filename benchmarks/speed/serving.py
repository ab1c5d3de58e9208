"""Servers in processes of their own, which take turns under the same load."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import cycle

from benchmarks.mlserver.launch import mlserver
from benchmarks.operations.sidecar import process_status, sidecar
from benchmarks.operations.traffic import MODEL, InferenceClient, connect, request
from benchmarks.speed.idle_server import idle_server
from benchmarks.speed.models import TINY, Timed

MLSERVER, SIDECAR, IDLE = "MLServer", "SidecarProcess", "Empty server"

LONGEST_WAVE_SECONDS = 20
"""A load is left out if one request from each client would take longer."""
_ROUNDS, _TURN_SECONDS = 3, 1


@dataclass(frozen=True)
class ServerProcess:
    """A running server to put under load."""

    address: str
    pid: int

    @property
    def peak_mb(self) -> float:
        return process_status(self.pid, "VmHWM") / 1000


@dataclass
class Load:
    """The latencies of one server's answers, and the time in which it gave them."""

    latencies: list[float] = field(default_factory=list)
    seconds: float = 0

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds


@contextmanager
def servers(timed: Timed, device: str) -> Iterator[dict[str, ServerProcess]]:
    # Every request waits for its verdict, so none is answered cheaply.
    options = (f"--device={device}", "--on-error=closed", "--scoring-deadline=600")
    runtimes = {
        MLSERVER: ("runtime.OnnxModel", timed.model),
        "MLServer, ART": ("guarded.ArtModel", timed.model),
        "MLServer, NCCR as published": ("guarded.PaperModel", timed.with_every_relu()),
    }
    found = {}
    with ExitStack() as stack:
        for name, (runtime, model) in runtimes.items() if device == "cpu" else ():
            peer = stack.enter_context(mlserver({MODEL: model}, runtime=runtime))
            found[name] = ServerProcess(peer.address, peer.process.pid)
        for name, bundle in ((SIDECAR, timed.bundle), (f"{SIDECAR}, fast", timed.fast)):
            ours = stack.enter_context(sidecar(f"{MODEL}={bundle}", *options))
            found[name] = ServerProcess(ours.address, ours.process.pid)
        if timed.name == TINY:
            found[IDLE] = ServerProcess(*stack.enter_context(idle_server()))
        yield found


def loads(
    timed: Timed,
    contenders: Mapping[str, ServerProcess],
    sizes: Sequence[int],
    clients: Sequence[int],
) -> dict[tuple[int, int], dict[str, Load]]:
    """Each server's load, by rows in a request and by clients. Both must ascend from 1."""
    found: dict[tuple[int, int], dict[str, Load]] = {}
    name = timed.input
    for rows in sizes:
        payloads = [request(x, name=name) for x in timed.batches(rows)]
        queues = {contender: cycle(payloads) for contender in contenders}
        for count in clients:
            pace = {contender: 1 / load.rate for contender, load in found.get((1, 1), {}).items()}
            if (rows, 1) in found:
                pace |= {
                    contender: 1 / load.rate / rows for contender, load in found[rows, 1].items()
                }
            cell = found[rows, count] = {
                contender: Load()
                for contender in contenders
                if pace.get(contender, 0) * rows * count <= LONGEST_WAVE_SECONDS
            }
            for _ in range(_ROUNDS):
                for contender, load in cell.items():
                    if load.seconds < 2 * _ROUNDS * _TURN_SECONDS:
                        asyncio.run(
                            _turn(contenders[contender].address, queues[contender], count, load)
                        )
    return found


async def _turn(address: str, payloads: Iterator[bytes], clients: int, load: Load) -> None:
    async def work(client: InferenceClient) -> None:
        while time.monotonic() < start + _TURN_SECONDS:
            outcome = await client.send(next(payloads), timeout=600)
            if outcome.code != "OK":
                raise RuntimeError(f"a request to {address} ended with {outcome.code}")
            load.latencies.append(outcome.seconds)

    async with AsyncExitStack() as stack:
        connected = [await stack.enter_async_context(connect(address)) for _ in range(clients)]
        await asyncio.gather(*(client.channel.channel_ready() for client in connected))
        start = time.monotonic()
        await asyncio.gather(*map(work, connected))
        load.seconds += time.monotonic() - start
