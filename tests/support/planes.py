"""A data plane on the test's own event loop, which takes arrays and opens no socket."""

import asyncio
from contextlib import closing
from functools import partial

from nccr.detector.batch import Batch
from nccr.detector.runtime.options import RuntimeOptions
from nccr.serving.coordinator import LocalCoordinator
from nccr.serving.dataplane.api import InferenceRequest, RequestedOutput, UpstreamAnswer
from nccr.serving.dataplane.plane import open_data_plane
from nccr.serving.errors import status_of
from nccr.serving.monitoring.log import Log
from nccr.serving.monitoring.metrics import Metrics
from nccr.serving.options import ServeOptions

UPSTREAM = "127.0.0.1:1"
"""For the `upstream` option. The data plane never connects to it, as each request has its call."""


def run_plane(scene, path, **options):
    """Await `scene` with a plane that serves `path` as "digits". Returns the closed plane."""

    async def main():
        given = ServeOptions(runtime=RuntimeOptions("cpu", 1), **{"scoring_deadline": 60} | options)
        with closing(LocalCoordinator(given, metrics, log)) as coordinator:
            async with open_data_plane({"digits": path}, given, metrics, log, coordinator) as plane:
                await asyncio.wait_for(scene(plane), 60)
        return plane

    metrics = Metrics()
    log = Log(metrics.dropped_lines.inc)
    try:
        return asyncio.run(main())
    finally:
        log.close()


def request(x, *outputs, model="digits", **fields):
    wanted = [RequestedOutput(o) if isinstance(o, str) else o for o in outputs]
    return InferenceRequest(
        model, partial(Batch.of, x), outputs=wanted, size=x.nbytes, claimed_rows=len(x), **fields
    )


async def status(answering):
    try:
        await answering
    except Exception as error:
        return status_of(error)[0].name
    return "OK"


def count(plane, name, model="digits", **labels):
    return plane.metrics.registry.get_sample_value(f"nccr_{name}_total", {"model": model, **labels})


def verdicts(plane):
    """How many rows were counted as clean, as flagged and as unscored."""
    return [count(plane, "inputs", verdict=v) for v in ("clean", "flagged", "unscored")]


class FakeUpstreamCall:
    """An upstream that answers with `logits`, or raises them. If `held`, it waits for `release`."""

    def __init__(self, logits, *, held=False):
        self.logits, self.without, self.cancelled = logits, None, False
        self.sent, self.release = asyncio.Event(), asyncio.Event()
        if not held:
            self.release.set()

    def send(self, without=()):
        self.without = list(without)
        self.sent.set()

    async def receive(self):
        await self.release.wait()
        if isinstance(self.logits, Exception):
            raise self.logits

    def cancel(self):
        self.cancelled = not self.release.is_set()

    def read(self):
        return UpstreamAnswer("1", [("logits", self.logits)])

    def replace_output(self, position, value):
        self.logits = value
