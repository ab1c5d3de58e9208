"""A real sidecar on loopback in a thread of this process, and tritonclient to talk to it."""

import asyncio
import threading
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import tritonclient.grpc as triton
from prometheus_client.parser import text_string_to_metric_families
from tritonclient.utils import np_to_triton_dtype

from nccr.serving.policy import Policy
from nccr.serving.server import Endpoints, sidecar


class Running:
    def __init__(self, endpoints):
        self.endpoints = endpoints
        self.client = triton.InferenceServerClient(endpoints.grpc_address)

    def infer(self, x, *outputs, model="digits", name="image", **options):
        return infer(self.client, x, *outputs, model=model, name=name, **options)

    def metric(self, name, model="digits", **labels):
        return read_metric(self.endpoints.metrics_url, name, model=model, **labels)


def infer(client, x, *outputs, model="digits", name="image", **options):
    tensor = triton.InferInput(name, list(x.shape), np_to_triton_dtype(x.dtype))
    tensor.set_data_from_numpy(x)
    wanted = [triton.InferRequestedOutput(output) for output in outputs]
    return client.infer(model, [tensor], outputs=wanted or None, **options)


def read_metric(url, name, **labels):
    page = build_opener(ProxyHandler({})).open(url, timeout=30).read().decode()
    samples = (s for family in text_string_to_metric_families(page) for s in family.samples)
    return next((s.value for s in samples if s.name == name and s.labels == labels), None)


@contextmanager
def running(detectors, **policy):
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def wait(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result(60)

    server = sidecar(detectors, Policy(**policy), Endpoints("127.0.0.1", 0, 0))
    try:
        served = Running(wait(server.__aenter__()))
        try:
            yield served
        finally:
            served.client.close()
            wait(server.__aexit__(None, None, None))
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
