"""The data plane's entrance: admit a request, hand it to its model, and count how it ends."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path

from ...detector.errors import InputError
from ..errors import OverloadedError, Status, StatusError, status_of
from ..limits import MAX_OPEN_REQUESTS
from ..monitoring.log import Log
from ..monitoring.metrics import UNKNOWN_MODEL, Metrics
from ..options import ServeOptions
from .api import InferenceRequest, InferenceResponse
from .local import LocalModel
from .model import GuardedModel
from .policy import Policy
from .proxied import ProxiedModel

VERSION = "1"
"""The version of every model that the sidecar runs itself."""

_CLOCK_SLACK_SECONDS = 0.02
"""A client gives up a little before the deadline that it sent, which was rounded up."""
_QUIET_SECONDS, _QUIET_ATTEMPTS = 0.1, 10
_MAX_NAME = 128


class DataPlane:
    """The guarded models, behind one bound on the open requests. Use it from one event loop.

    The bound is not left to a front's server, which would also refuse health checks and so get a
    busy sidecar restarted.
    """

    def __init__(self, options: ServeOptions, metrics: Metrics, log: Log) -> None:
        self.options, self.metrics, self.log = options, metrics, log
        self.models: dict[str, GuardedModel] = {}
        self.stopping = asyncio.Event()
        self._drained = asyncio.Event()
        self._open_requests = self._open_bytes = self._turned_away = 0

    async def infer(self, request: InferenceRequest) -> InferenceResponse:
        """Answer a request, or raise an error that `status_of` turns into the client's status."""
        model = self.models.get(request.model)
        start, status = time.perf_counter(), Status.OK
        try:
            with self._admitted(request, model):
                if not self.options.upstream:
                    model = self.find(request.model, request.version)
                # In front of an upstream, every version of a guarded name is scored.
                return await (model.infer(request) if model else self._forward_unguarded(request))
        except asyncio.CancelledError:
            # A front cancels a request in the same way whether the client left or its time ran out.
            left = request.caller.time_left()
            timed_out = left is not None and left < _CLOCK_SLACK_SECONDS
            status = Status.DEADLINE_EXCEEDED if timed_out else Status.CANCELLED
            raise
        except Exception as error:
            status, _ = status_of(error)
            raise
        finally:
            label = model.name if model else UNKNOWN_MODEL
            self.metrics.count_request(label, status, time.perf_counter() - start)

    def serves(self, name: str, version: str) -> bool:
        return name in self.models and version in ("", VERSION)

    def find(self, name: str, version: str) -> GuardedModel:
        if not self.serves(name, version):
            raise StatusError(
                Status.NOT_FOUND,
                f"this sidecar serves version {VERSION} of {', '.join(map(repr, self.models))}, "
                f"not '{name}'" + (f" version '{version}'" if version else ""),
            )
        return self.models[name]

    async def drain(self) -> None:
        """Admit no more requests, wait for the open ones, and then wait for a quiet moment.

        The last answers set off new calls. A server cancels the calls that it holds when it stops,
        and clients do not retry a cancellation as they do a refusal.
        """
        self.stopping.set()
        if self._open_requests:
            await self._drained.wait()
        for _ in range(_QUIET_ATTEMPTS):
            before = self._turned_away
            await asyncio.sleep(_QUIET_SECONDS)
            if self._turned_away == before:
                return

    @contextmanager
    def _admitted(self, request: InferenceRequest, model: GuardedModel | None) -> Iterator[None]:
        if self.stopping.is_set():
            self._turned_away += 1
            raise StatusError(Status.UNAVAILABLE, "nccr: the sidecar is stopping; retry")
        if (
            self._open_requests >= MAX_OPEN_REQUESTS
            or self._open_bytes + request.size > self.options.held_bytes
        ):
            if model:
                model.metrics.count_unscored(request.claimed_rows, "overload")
            raise OverloadedError("nccr: too many requests are open; retry later, or add replicas")
        self._open_requests += 1
        self._open_bytes += request.size
        try:
            yield
        finally:
            self._open_requests -= 1
            self._open_bytes -= request.size
            if not self._open_requests and self.stopping.is_set():
                self._drained.set()

    async def _forward_unguarded(self, request: InferenceRequest) -> InferenceResponse:
        """A name without a bundle may be an alias of a guarded model, or an ensemble with one.

        So outside shadow mode it is refused, unless it is listed to pass through.
        """
        name, listed = request.model[:_MAX_NAME], request.model in self.options.pass_through
        if not listed and self.options.mode != "shadow":
            self._count_unguarded(name, "refused")
            raise StatusError(
                Status.PERMISSION_DENIED,
                f"nccr: no bundle guards '{name}', and --pass-through does not list it",
            )
        assert request.upstream
        request.upstream.send()
        await request.upstream.receive()
        self._count_unguarded(name, "passed_through" if listed else "answered")
        return InferenceResponse({}, Policy(self.options).parameters(None))

    def _count_unguarded(self, name: str, outcome: str) -> None:
        self.metrics.unguarded[outcome].inc()
        if outcome != "passed_through":
            self.log.warn_throttled(
                "unguarded",
                f"a request for '{name}', which no bundle guards, was {outcome}; "
                "serve a bundle as NAME=BUNDLE, or give --pass-through NAME",
            )


@asynccontextmanager
async def open_data_plane(
    bundles: Mapping[str, Path], options: ServeOptions, metrics: Metrics, log: Log
) -> AsyncIterator[DataPlane]:
    """Load and warm every bundle. On leaving, finish the rows that still wait to be scored."""
    if both := sorted(bundles.keys() & options.pass_through):
        raise InputError(f"'{both[0]}' has a bundle and is in --pass-through; drop one of the two")
    plane = DataPlane(options, metrics, log)
    kind = ProxiedModel if options.upstream else LocalModel
    async with AsyncExitStack() as stack:
        for name, path in bundles.items():
            plane.models[name] = model = kind(name, path, options, metrics, log)
            stack.push_async_callback(model.close)
        yield plane
