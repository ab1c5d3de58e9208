"""`nccr serve` in a process of its own, and what can be seen of it from outside (on Linux)."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families

_PATIENCE_SECONDS = 120


def fetch(url: str) -> str:
    with build_opener(ProxyHandler({})).open(url, timeout=_PATIENCE_SECONDS) as page:
        return str(page.read().decode())


def seconds_until(condition: Callable[[], object]) -> float:
    start = time.monotonic()
    while not condition():
        if time.monotonic() - start > _PATIENCE_SECONDS:
            raise TimeoutError(f"still false after {_PATIENCE_SECONDS} s")
        time.sleep(0.02)
    return time.monotonic() - start


def process_status(pid: int, key: str) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{key}:"))


@dataclass(frozen=True)
class SidecarProcess:
    """A running `nccr serve`, with readers of its metrics and of its use of resources."""

    process: "subprocess.Popen[bytes]"
    address: str
    url: str
    """That of its HTTP port, if it has one."""
    metrics_url: str

    @property
    def addresses(self) -> list[str]:
        return [address for address in (self.address, self.url) if address]

    def total(self, name: str, **labels: str) -> float:
        """The sum of the series that have these labels."""
        families = text_string_to_metric_families(fetch(self.metrics_url))
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def family(self) -> list[int]:
        """The ids of the process itself, and then of its children."""
        pid = self.process.pid
        return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]

    def status(self, key: str) -> int:
        return sum(process_status(pid, key) for pid in self.family())

    def cpu_seconds(self) -> float:
        return self.total("process_cpu_seconds_total")

    def memory_mb(self) -> float:
        return self.status("VmRSS") / 1000

    def open_files(self) -> int:
        return sum(len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in self.family())


@contextmanager
def sidecar(*arguments: str | Path, inside: Sequence[str] = ()) -> Iterator[SidecarProcess]:
    """Run `nccr serve`. `inside` is a wrapper command, such as `unshare`, to run it under."""
    command = [sys.executable, "-m", "nccr", "serve", "--json", "--port=0", "--metrics-port=0"]
    with tempfile.TemporaryDirectory() as folder:
        out, err = Path(folder, "out"), Path(folder, "err")
        with (
            out.open("wb") as stdout,
            err.open("wb") as stderr,
            subprocess.Popen(
                [*inside, *command, "--threads=1", "--device=cpu", *arguments],
                stdout=stdout,
                stderr=stderr,
            ) as process,
        ):
            try:
                seconds_until(lambda: b"\n" in out.read_bytes() or process.poll() is not None)
                if process.returncode is not None:
                    raise RuntimeError(f"the sidecar did not start: {err.read_text()}")
                ready = json.loads(out.read_text().partition("\n")[0])
                yield SidecarProcess(process, ready["grpc"], ready["http"], ready["metrics"])
            finally:
                process.kill()
            if "Traceback" in (news := err.read_text()):
                raise RuntimeError(f"the sidecar had a fault: {news}")
