"""The data plane's entrance: admit a request, hand it to its model, and count how it ends."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from ...detector.errors import InputError
from ...detector.runtime.cores import usable_cores
from ..errors import OverloadedError, Status, StatusError, is_fault, status_of
from ..limits import MAX_DECODING_THREADS
from ..monitoring.log import Log
from ..monitoring.metrics import UNKNOWN_MODEL, Metrics
from ..options import ServeOptions
from .admission import Admission
from .api import InferenceRequest, InferenceResponse
from .context import Coordinator, PlaneContext
from .decoding import DecodingPool
from .local import LocalModel
from .model import GuardedModel
from .pass_through import PassThrough
from .policy import Policy
from .proxied import ProxiedModel

VERSION = "1"
"""The version of every model that the sidecar runs itself."""

_CLOCK_SLACK_SECONDS = 0.02
"""A client gives up a little before the deadline that it sent, which was rounded up."""


class DataPlane:
    """The guarded models, behind one bound on the open requests. Use it from one event loop."""

    def __init__(self, context: PlaneContext) -> None:
        self.options, self.metrics, self.log = context.options, context.metrics, context.log
        self.admission, self.coordinator = context.admission, context.coordinator
        self.models: dict[str, GuardedModel] = {}
        self.pass_through = PassThrough(self.models, self.options, self.metrics, self.log)
        self.policy = Policy(self.options)

    async def infer(self, request: InferenceRequest) -> InferenceResponse:
        """Answer a request, or raise an error that `status_of` turns into the client's status."""
        model = self.models.get(request.model)
        start, status, admitted = time.perf_counter(), Status.OK, False
        try:
            self.admission.enter(request.size, request.caller)
            admitted = True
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
            if model and not admitted and isinstance(error, OverloadedError):
                model.metrics.count_unscored(request.claimed_rows, "overload")
            raise
        finally:
            if admitted:
                self.admission.leave(request.size)
            label = model.name if model else UNKNOWN_MODEL
            self.metrics.count_request(label, status, time.perf_counter() - start)

    def count_unread(self, error: Exception, model: str = "") -> None:
        """Count an inference request that a front has refused before it could hand it over."""
        label = model if model in self.models else UNKNOWN_MODEL
        self.metrics.count_request(label, status_of(error)[0], 0)

    def report(self, error: Exception) -> tuple[Status, str]:
        """What the client is told of an error. A fault goes to the log."""
        if is_fault(error):
            self.log.fault(error)
        return status_of(error)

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

    async def _forward_unguarded(self, request: InferenceRequest) -> InferenceResponse:
        self.pass_through.admit(request.model)
        assert request.upstream
        request.upstream.send()
        await request.upstream.receive()
        return InferenceResponse({}, self.policy.parameters(None))


@asynccontextmanager
async def open_data_plane(
    bundles: Mapping[str, Path],
    options: ServeOptions,
    metrics: Metrics,
    log: Log,
    coordinator: Coordinator,
) -> AsyncIterator[DataPlane]:
    """Load and warm every bundle. On leaving, finish the rows that still wait to be scored."""
    if both := sorted(bundles.keys() & options.pass_through):
        raise InputError(f"'{both[0]}' has a bundle and is in --pass-through; drop one of the two")
    admission = Admission(options.held_bytes)
    # One thread would leave a small file waiting behind a huge one.
    threads = min(max(usable_cores() // options.workers, 2), MAX_DECODING_THREADS)
    decoding = DecodingPool(admission, threads=threads, max_bytes=options.message_bytes)
    context = PlaneContext(options, metrics, log, coordinator, admission, decoding)
    plane, kind = DataPlane(context), ProxiedModel if options.upstream else LocalModel
    async with AsyncExitStack() as stack:
        stack.callback(decoding.close)
        for name, path in bundles.items():
            plane.models[name] = model = kind(name, path, context)
            stack.push_async_callback(model.close)
            await coordinator.watch(name, model.spec.classes)
        yield plane
