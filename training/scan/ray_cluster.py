"""Join a Ray cluster, or start one on this machine."""

import logging
import os
import site
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from ...detector.errors import InputError

_SECONDS_TO_CONNECT = 5


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A connection that the caller's program has made already is used, and left open."""
    if not (find_spec("ray") and find_spec("pyarrow")):
        raise InputError("--ray needs Ray Data; install it with: pip install 'nccr[ray]'")
    with ExitStack() as stack:
        if address == "local":
            home = stack.enter_context(TemporaryDirectory(prefix="nccr-"))
            environment = _kept_to_this_machine(Path(home))
        else:
            environment = {}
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


def _kept_to_this_machine(home: Path) -> dict[str, str]:
    """Even with usage reports off, Ray asks the clouds' metadata addresses which cloud it is on,
    unless its home folder has a cluster configuration. So it gets a home with an empty one."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this means loopback.
    }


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
