"""Run MLServer on loopback, from the environment that scripts/setup-mlserver makes."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import grpc

from nccr.serving.grpc.protocol.messages import SERVICE, message_class

PROGRAM = Path(__file__).parents[2] / "build" / "mlserver" / "bin" / "mlserver"

_START_SECONDS = 120


@dataclass(frozen=True)
class MLServer:
    address: str
    url: str
    process: "subprocess.Popen[bytes]"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def mlserver(
    models: Mapping[str, bytes], port: int = 0, *, runtime: str = "runtime.OnnxModel"
) -> Iterator[MLServer]:
    """`models` are ONNX files' contents, by name. Yields once all of them are ready."""
    port, http_port = port or free_port(), free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_repository(folder, models, port, http_port, runtime)
        environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
        with (
            (folder / "log").open("wb") as log,
            subprocess.Popen(
                [PROGRAM, "start", folder], cwd=folder, env=environment, stdout=log, stderr=log
            ) as process,
        ):
            try:
                server = MLServer(f"127.0.0.1:{port}", f"http://127.0.0.1:{http_port}", process)
                if not all(_becomes_ready(server, model) for model in models):
                    raise RuntimeError(f"MLServer did not start:\n{(folder / 'log').read_text()}")
                yield server
            finally:
                process.kill()


def _write_repository(
    folder: Path, models: Mapping[str, bytes], port: int, http_port: int, runtime: str
) -> None:
    settings = {"host": "127.0.0.1", "grpc_port": port, "http_port": http_port, "debug": False}
    # It fails to start with its default of one worker process.
    settings |= {"parallel_workers": 0, "metrics_endpoint": None, "grpc_max_message_length": 2**27}
    (folder / "settings.json").write_text(json.dumps(settings))
    for name, content in models.items():
        place = folder / name
        place.mkdir()
        (place / "model.onnx").write_bytes(content)
        shutil.copytree(Path(__file__).parent, place / "runtimes")
        model = {"name": name, "implementation": f"runtimes.{runtime}"}
        parameters = {"parameters": {"uri": str(place / "model.onnx")}}
        (place / "model-settings.json").write_text(json.dumps(model | parameters))


def _becomes_ready(server: MLServer, model: str) -> bool:
    request = message_class("ModelReadyRequest")(name=model).SerializeToString()
    end = time.monotonic() + _START_SECONDS
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    while server.process.poll() is None and time.monotonic() < end:
        with grpc.insecure_channel(server.address, options) as channel, suppress(grpc.RpcError):
            answer: bytes = channel.unary_unary(f"/{SERVICE.full_name}/ModelReady")(request, 5)
            if message_class("ModelReadyResponse").FromString(answer).ready:
                return True
        time.sleep(0.1)
    return False
