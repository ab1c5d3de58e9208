"""A sidecar in a child process, and just enough of a client to read its verdicts."""

import json
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import grpc
import numpy as np

from ..detector.tensors import Array
from .dataplane.tensors import DATATYPES
from .grpc.protocol.messages import SERVICE, ModelInferRequest, ModelInferResponse
from .records import Headers

_TIMEOUT_SECONDS = 60


@contextmanager
def child_sidecar(bundle: Path, *options: str) -> Iterator[dict[str, str]]:
    """Run `nccr serve` on free loopback ports. Yields what it prints when it is ready."""
    command = [sys.executable, "-m", "nccr", "serve", "--json", "--port=0", "--metrics-port=0"]
    with subprocess.Popen([*command, *options, "--", bundle], stdout=subprocess.PIPE) as process:
        try:
            line = process.stdout.readline() if process.stdout else b""
            if not line:
                raise RuntimeError(f"the sidecar did not start; its status was {process.wait()}")
            # The log is discarded. It must be read, or the sidecar would wait for that as it stops.
            threading.Thread(target=deque, args=(process.stdout, 0), daemon=True).start()
            yield json.loads(line)
        finally:
            process.terminate()
            process.wait()


def ask_reasons(
    address: str, model: str, input_name: str, x: Array, token: str = "", *, headers: Headers = ()
) -> Array:
    """Send each row in a request of its own. Returns why it was flagged, or "" if it was not."""
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        infer = channel.unary_unary(
            f"/{SERVICE.full_name}/ModelInfer",
            ModelInferRequest.SerializeToString,
            ModelInferResponse.FromString,
        )
        tensor = {"name": input_name, "datatype": DATATYPES[x.dtype.name], "shape": x[:1].shape}
        requests = (
            ModelInferRequest(model_name=model, inputs=[tensor], raw_input_contents=[row.tobytes()])
            for row in x
        )
        sent = (*headers, *[("authorization", f"Bearer {token}")] * bool(token))
        responses = (infer(request, _TIMEOUT_SECONDS, sent) for request in requests)
        return np.array([r.parameters["nccr_reason"].string_param for r in responses])
