"""Servers in processes of their own, which take turns under the same load."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import cycle

import numpy as np
import uvloop

from benchmarks.mlserver.launch import mlserver
from benchmarks.operations.sidecar import process_status, sidecar
from benchmarks.operations.traffic import MODEL, InferenceClient, Payload, at_rate, connect
from benchmarks.speed.idle_server import idle_server
from benchmarks.speed.in_process import calls_of, seconds_of
from benchmarks.speed.models import RESNET_50, Timed

MLSERVER, SIDECAR, IDLE = "MLServer", "Sidecar", "Empty server"
ART, TWO_PASSES = "MLServer, ART", "Sidecar, two passes"

LONGEST_WAVE_SECONDS = 20
"""A load is left out if one request from each client would take longer."""
_ROUNDS, _TURN_SECONDS = 6, 0.5
_SCORE_ALL = ("--on-error=closed", "--scoring-deadline=600")
"""Every request waits for its verdict, so none is answered cheaply."""


@dataclass(frozen=True)
class ServerProcess:
    """A running server to put under load."""

    address: str
    pid: int
    url: str = ""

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
    options = (f"--device={device}", "--http-port=0", *_SCORE_ALL)
    runtimes = {
        MLSERVER: ("runtime.OnnxModel", timed.model),
        ART: ("guarded.ArtModel", timed.model),
    }
    found = {}
    with ExitStack() as stack:
        for name, (runtime, model) in runtimes.items() if device == "cpu" else ():
            peer = stack.enter_context(mlserver({MODEL: model}, runtime=runtime))
            found[name] = ServerProcess(peer.address, peer.process.pid, peer.url)
        bundles = {
            TWO_PASSES: timed.two_passes,
            SIDECAR: timed.bundle,
            f"{SIDECAR}, fast": timed.fast,
        }
        for name, bundle in bundles.items():
            ours = stack.enter_context(sidecar(f"{MODEL}={bundle}", *options))
            found[name] = ServerProcess(ours.address, ours.process.pid, ours.url)
        if timed.name != RESNET_50:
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
        payloads = [Payload(x, name=name) for x in timed.batches(rows)]
        queues = {contender: cycle(payloads) for contender in contenders}
        for count in clients:
            pace = {contender: 1 / load.rate for contender, load in found.get((1, 1), {}).items()}
            if (rows, 1) in found:
                pace |= {
                    contender: 1 / load.rate / rows for contender, load in found[rows, 1].items()
                }
            turns = {
                contender: (server.address, queues[contender])
                for contender, server in contenders.items()
                if pace.get(contender, 0) * rows * count <= LONGEST_WAVE_SECONDS
            }
            found[rows, count] = in_rounds(turns, count)
    return found


def added_seconds(
    timed: Timed, running: Mapping[str, ServerProcess], inner: Mapping[str, str], device: str
) -> dict[str, float]:
    """What each server adds to the median of its `inner` call, for one client and one row.

    The calls and the servers take turns, since the machine's speed wanders.
    """
    calls, rows = calls_of(timed, device), timed.batches(1)
    served, alone = (
        {name: Load() for name in (IDLE, *inner)},
        {name: list[float]() for name in inner},
    )
    queues = {name: cycle([Payload(x, name=timed.input) for x in rows]) for name in served}
    for _ in range(2 * _ROUNDS):
        for name, load in served.items():
            uvloop.run(_turn(running[name].address, queues[name], 1, load))
            if name in inner:
                alone[name] += [seconds_of(calls[inner[name]], x) for x in rows[:100]]
    return {
        name: float(np.median(load.latencies) - np.median(alone.get(name, [0])))
        for name, load in served.items()
    }


def with_workers(timed: Timed, counts: Sequence[int], rows: int, clients: int) -> dict[str, Load]:
    """The load of a sidecar with each number of workers."""
    payloads = [Payload(x, name=timed.input) for x in timed.batches(rows)]
    with ExitStack() as stack:
        started = (
            sidecar(f"{MODEL}={timed.bundle}", *_SCORE_ALL, f"--workers={n}") for n in counts
        )
        addresses = [stack.enter_context(each).address for each in started]
        turns = {str(n): (at, cycle(payloads)) for n, at in zip(counts, addresses, strict=True)}
        return in_rounds(turns, clients)


def cores_used(timed: Timed, rate: float, threads: int, seconds: float = 20) -> float:
    """What a sidecar takes under a light load of single rows."""

    async def send_all() -> None:
        async with connect(served.address) as client:
            await at_rate(
                rate, seconds, lambda n: client.send(Payload(timed.x[n][None], name=timed.input))
            )

    with sidecar(f"{MODEL}={timed.bundle}", f"--threads={threads}") as served:
        before = served.cpu_seconds()
        uvloop.run(send_all())
        return (served.cpu_seconds() - before) / seconds


def in_rounds(
    contenders: Mapping[str, tuple[str, Iterator[Payload]]], clients: int
) -> dict[str, Load]:
    """Each contender is an address, with the requests to send there."""
    found = {name: Load() for name in contenders}
    for _ in range(_ROUNDS):
        for name, load in found.items():
            if load.seconds < 2 * _ROUNDS * _TURN_SECONDS:
                uvloop.run(_turn(*contenders[name], clients, load))
    return found


async def _turn(address: str, payloads: Iterator[Payload], clients: int, load: Load) -> None:
    async def work(client: InferenceClient) -> None:
        while time.monotonic() < start + _TURN_SECONDS:
            outcome = await client.send(next(payloads), timeout=600)
            if outcome.code != "OK":
                raise RuntimeError(f"a request to {address} ended with {outcome.code}")
            load.latencies.append(outcome.seconds)

    async with AsyncExitStack() as stack:
        connected = [await stack.enter_async_context(connect(address)) for _ in range(clients)]
        await asyncio.gather(*(client.is_live(60) for client in connected))  # This connects them.
        start = time.monotonic()
        await asyncio.gather(*map(work, connected))
        load.seconds += time.monotonic() - start
