"""Join a Ray cluster, or start one on this machine."""

import logging
import os
import secrets
import site
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from ....detector.errors import InputError
from ....detector.files import atomic_write
from ....detector.runtime.options import RuntimeOptions
from ....toolkit.progress import Progress

_SECONDS_TO_CONNECT = 5
_MINUTES_FOR_A_WORKER = 15
"""A cloud may take ten minutes to start a machine with a GPU and pull its image."""
_LOG_LEVEL = "RAY_BACKEND_LOG_LEVEL"


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A connection that the caller's program has made already is used, and left open."""
    if not (find_spec("ray") and find_spec("pyarrow")):
        raise InputError(
            "--ray needs Ray Data; install nccr with its ray extra, as pip install '.[ray]' does "
            "in a clone"
        )
    with ExitStack() as stack:
        # Ray's core logs an error about every pool of actors, though nothing is wrong.
        environment = {_LOG_LEVEL: os.environ.get(_LOG_LEVEL, "fatal")}
        if address == "local":
            home = stack.enter_context(TemporaryDirectory(prefix="nccr-"))
            environment |= _kept_to_this_machine(Path(home))
        with _environment(environment):
            import ray

            if not ray.is_initialized():
                if address not in ("local", "auto"):
                    _require_listener(address)
                stack.callback(ray.shutdown)
                try:
                    ray.init(
                        address,
                        include_dashboard=False,
                        logging_level=logging.ERROR,
                        log_to_driver=False,
                    )
                except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
                    raise InputError(f"cannot use the Ray cluster '{address}': {error}") from error
        yield


def gpus_for(runtime: RuntimeOptions) -> int:
    """How many GPUs each worker takes."""
    return int(runtime.device not in ("auto", "cpu"))


def on_the_head(address: str | None, runtime: RuntimeOptions) -> RuntimeOptions:
    """The scan's own share of the work. A cluster's head often lacks the GPU of its workers."""
    has_other_nodes = address not in (None, "local")
    return replace(runtime, device="auto") if has_other_nodes and gpus_for(runtime) else runtime


def wait_for_a_worker(gpus: int, progress: Progress) -> None:
    """A cluster may have no worker yet. A task that asks for one makes its autoscaler start it."""
    import ray

    if all(ray.cluster_resources().get(kind) for kind in ["CPU", *["GPU"] * gpus]):
        return
    wanted = "a worker with a GPU" if gpus else "a worker"
    stage = f"Waiting for the cluster to start {wanted}"
    progress(stage, 0, 1)
    task = ray.remote(num_cpus=1, num_gpus=gpus)(lambda: None).remote()
    if not ray.wait([task], timeout=60 * _MINUTES_FOR_A_WORKER)[0]:
        ray.cancel(task)
        raise InputError(
            f"the Ray cluster did not start {wanted} in {_MINUTES_FOR_A_WORKER} minutes; see "
            "`ray status`" + ", or leave out --device" * gpus
        )
    progress(stage, 1, 1)


def _kept_to_this_machine(home: Path) -> dict[str, str]:
    """Even with usage reports off, Ray asks the clouds' metadata addresses which cloud it is on,
    unless its home folder has a cluster configuration. So it gets a home with an empty one."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return _usual_token() | {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this means loopback.
    }


def _usual_token() -> dict[str, str]:
    """A process reads Ray's token only once, so every cluster that it starts must have the same:
    the one in the real home, which Ray makes there when it has none."""
    if os.environ.keys() & {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"}:
        return {}
    try:
        if not (token := Path.home() / ".ray" / "auth_token").exists():
            token.parent.mkdir(0o700, exist_ok=True)
            with atomic_write(token) as file:
                file.write(secrets.token_hex(32).encode())
    except (OSError, RuntimeError, InputError):
        return {}
    return {"RAY_AUTH_TOKEN_PATH": str(token)}


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


def _require_listener(address: str) -> None:
    """Ray itself would go on trying for many minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"no Ray cluster answers at {address} ({error}); start one, or give --ray local"
        ) from error
