"""A real sidecar on loopback in a thread of this process, and tritonclient to talk to it."""

import asyncio
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
import tritonclient.grpc as triton
import uvloop
from prometheus_client.parser import text_string_to_metric_families
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from nccr.detector.runtime.options import RuntimeOptions
from nccr.serving.options import ServeOptions
from nccr.serving.server import sidecar


class Served:
    def __init__(self, running, loop):
        self._hang_up = lambda: loop.call_soon_threadsafe(running.reload)
        self.address, self.metrics_url = running.grpc_address, running.metrics_url
        self.url = running.http_url
        self.client = triton.InferenceServerClient(self.address) if self.address else None

    def infer(self, x, *outputs, **options):
        return infer(self.client, x, *outputs, **options)

    def metric(self, name, model="digits", **labels):
        return read_metric(self.metrics_url, name, model=model, **labels)

    def reload(self):
        """As SIGHUP does. Returns when it is done."""

        def reloads():
            outcomes = ("loaded", "failed")
            return sum(self.metric("nccr_reloads_total", outcome=outcome) for outcome in outcomes)

        before = reloads()
        self._hang_up()
        eventually(lambda: reloads() > before)

    def unscored(self, cause):
        return self.metric("nccr_unscored_total", cause=cause)

    def unguarded(self, outcome):
        return read_metric(self.metrics_url, "nccr_unguarded_requests_total", outcome=outcome)


def tensors(x, name="image"):
    return [
        triton.InferInput(name, list(x.shape), np_to_triton_dtype(x.dtype)).set_data_from_numpy(x)
    ]


def infer(client, x, *outputs, model="digits", name="image", **options):
    wanted = [triton.InferRequestedOutput(o) if isinstance(o, str) else o for o in outputs]
    return client.infer(model, tensors(x, name), outputs=wanted or None, **options)


def refusal(call, *arguments, **options):
    with pytest.raises(InferenceServerException) as caught:
        call(*arguments, **options)
    return caught.value.status().removeprefix("StatusCode."), caught.value.message()


def fetch(url):
    return build_opener(ProxyHandler({})).open(url, timeout=30).read().decode()


def read_metric(url, name, **labels):
    samples = (s for family in text_string_to_metric_families(fetch(url)) for s in family.samples)
    return next((s.value for s in samples if s.name == name and s.labels == labels), None)


def eventually(condition, seconds=60):
    """The limit only ends a test that would hang. It asserts no speed."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "it never came true"
        time.sleep(0.02)
    return value


@contextmanager
def running(bundles, **settings):
    """`bundles` maps names to paths or to detectors."""
    loop = uvloop.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def wait(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result(60)

    try:
        with tempfile.TemporaryDirectory() as folder:
            paths = dict(bundles)
            for number, (name, bundle) in enumerate(bundles.items()):
                if not isinstance(bundle, Path):
                    paths[name] = Path(folder, str(number))
                    bundle.save(paths[name])
            defaults = {"port": 0, "metrics_port": 0, "runtime": RuntimeOptions("cpu", 1)}
            server = sidecar(paths, ServeOptions(**defaults | settings), lambda: None)
            served = Served(wait(server.__aenter__()), loop)
            try:
                yield served
            finally:
                if served.client:
                    served.client.close()
                wait(server.__aexit__(None, None, None))
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
