"""Large requests over a link with delay."""

from contextlib import AsyncExitStack, ExitStack
from pathlib import Path

import numpy as np
import uvloop
from torch import nn

import nccr
from benchmarks.mlserver.launch import mlserver
from benchmarks.operations.sidecar import sidecar
from benchmarks.operations.traffic import MODEL, Payload, connect
from benchmarks.speed.idle_server import idle_server
from benchmarks.speed.relay import delayed
from benchmarks.store import Store
from benchmarks.subjects.training import write

ROWS, _CALLS = 16, 30


def seconds_over_a_slow_link(cache: Path) -> dict[str, float]:
    """The median call to each server. The model is all but free, so that the link is what shows."""
    x = np.random.default_rng(0).random((240, 3, 224, 224), np.float32)
    store = Store(cache / "link")
    layers = nn.Conv2d(3, 8, 4, stride=32), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 7 * 7, 10)
    model = store.file("model.onnx", lambda path: write(nn.Sequential(*layers).eval(), x, path))

    def fit(path: Path) -> None:
        nccr.fit(model, x, 0.05, encoder="none", budget=0.3, seed=0).save(path)

    served = f"{MODEL}={store.file('model.nccr', fit)}", "--on-error=closed"
    with mlserver({MODEL: model.read_bytes()}) as peer, ExitStack() as stack:
        servers = {
            "An empty server": stack.enter_context(idle_server())[0],
            "MLServer": peer.address,
            "The sidecar alone": stack.enter_context(sidecar(*served)).address,
            "The sidecar in front of MLServer": stack.enter_context(
                sidecar(*served, f"--upstream={peer.address}")
            ).address,
        }
        links = {name: stack.enter_context(delayed(at)) for name, at in servers.items()}
        return uvloop.run(_in_turns(links, Payload(x[:ROWS])))


async def _in_turns(links: dict[str, str], payload: Payload) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in links}
    async with AsyncExitStack() as stack:
        clients = {name: await stack.enter_async_context(connect(at)) for name, at in links.items()}
        for _ in range(_CALLS):
            for name, client in clients.items():
                outcome = await client.send(payload)
                if outcome.code != "OK":
                    raise RuntimeError(f"a request to {name} ended with {outcome.code}")
                times[name].append(outcome.seconds)
    return {name: float(np.median(seconds)) for name, seconds in times.items()}
