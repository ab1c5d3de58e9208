"""Whether the sidecar should get traffic. It is live for as long as it answers at all."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from .addresses import UpstreamAddress
from .dataplane.plane import DataPlane

READY_SECONDS = 2
"""How long an upstream may take to say whether it is ready."""

_POLL_SECONDS = 1
_MISSING = (
    "the upstream has no ready model of this name, so the sidecar is not ready; if the model has "
    "another name there, serve the bundle as NAME=BUNDLE"
)


class UpstreamHealth(Protocol):
    """An upstream's health checks. One that will not say, for want of a token, counts as well."""

    address: UpstreamAddress

    async def why_unready(self) -> str | None:
        """None if it is ready."""

    async def serves(self, model: str) -> bool:
        """Whether it has a ready model of this name."""


class Readiness:
    """The ready flag, and those who must be told when it changes."""

    def __init__(self) -> None:
        self.ready = False
        self.listeners: list[Callable[[bool], Awaitable[None]]] = []

    async def set(self, ready: bool) -> None:
        self.ready = ready
        for listener in self.listeners:
            await listener(ready)

    async def follow(self, upstreams: Sequence[UpstreamHealth], plane: DataPlane) -> None:
        """Until cancelled, be ready whenever each upstream is ready and has every guarded model."""
        log, missing = plane.log, frozenset[str]()
        was_up: dict[UpstreamAddress, bool] = {}
        while True:
            for upstream in upstreams:
                problem = await upstream.why_unready()
                if (problem is None) != was_up.get(upstream.address):
                    was_up[upstream.address] = problem is None
                    state = f"not ready: {problem}" if problem else "ready"
                    message = f"the upstream {upstream.address} is {state}"
                    log.write("warning" if problem else "info", "upstream", message)
            if up := all(was_up.values()):
                before = missing
                missing = frozenset(
                    [m for m in plane.models for each in upstreams if not await each.serves(m)]
                )
                for model in sorted(missing - before):
                    log.write("warning", "upstream", _MISSING, model=model)
                for model in sorted(before - missing):
                    log.write("info", "upstream", "the upstream has it now", model=model)
            if (ready := up and not missing) != self.ready:
                await self.set(ready)
            for model in plane.models:
                plane.metrics.upstream_up.labels(model).set(up and model not in missing)
            await asyncio.sleep(_POLL_SECONDS)
