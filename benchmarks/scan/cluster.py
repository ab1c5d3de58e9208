"""Scan on a Ray cluster of two nodes, and break it midway. It needs Linux, root and iproute2.

Each node is a network namespace. They are joined to each other and to nothing else.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.scan.scale import write_set
from benchmarks.tables import Table, markdown

_ROWS, _KILLED_AFTER_SHARDS, _PATIENCE = 60_000, 20, 600
_HEAD, _WORKER, _PORT = "10.77.0.1", "10.77.0.2", 6379
_NCCR = (sys.executable, "-m", "nccr")
_RAY = str(Path(sys.executable).with_name("ray"))


@dataclass(frozen=True)
class Node:
    """A network namespace, and the processes in it."""

    name: str
    address: str
    home: Path

    def command(self, *words: object) -> list[str]:
        # With this file in its home, Ray does not ask which cloud it is on.
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        variables = [f"HOME={self.home}", "RAY_USAGE_STATS_ENABLED=0", "RAY_AUTH_MODE=disabled"]
        return ["ip", "netns", "exec", self.name, "env", *variables, *map(str, words)]

    def start_ray(self, *options: str) -> None:
        head = ["--head", f"--port={_PORT}", "--include-dashboard=false", f"--temp-dir={self.home}"]
        role = head if self.address == _HEAD else [f"--address={_HEAD}:{_PORT}"]
        own = [f"--node-ip-address={self.address}", "--object-store-memory=200000000"]
        subprocess.run(
            self.command(_RAY, "start", *role, *own, *options), check=True, capture_output=True
        )

    def processes(self, title: bytes = b"") -> list[int]:
        found = []
        for number in subprocess.check_output(["ip", "netns", "pids", self.name]).split():
            with suppress(OSError):
                if title in Path(f"/proc/{int(number)}/cmdline").read_bytes():
                    found.append(int(number))
        return found

    def kill(self, title: bytes = b"") -> None:
        for number in self.processes(title):
            with suppress(ProcessLookupError):
                os.kill(number, signal.SIGKILL)


@contextmanager
def two_nodes() -> Iterator[tuple[Node, Node]]:
    def ip(words: str) -> None:
        subprocess.run(["ip", *words.split()], check=True)

    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        head, worker = (
            Node(f"nccr-{os.getpid()}-{address}", address, home) for address in (_HEAD, _WORKER)
        )
        for node in (head, worker):
            ip(f"netns add {node.name}")
            stack.callback(ip, f"netns delete {node.name}")
            stack.callback(node.kill)
        ip(f"-n {head.name} link add eth0 type veth peer name eth0 netns {worker.name}")
        for node in (head, worker):
            ip(f"-n {node.name} address add {node.address}/24 dev eth0")
            for link in ("lo", "eth0"):
                ip(f"-n {node.name} link set {link} up")
        yield head, worker


class RunningScan:
    """`nccr scan --ray` on the head."""

    def __init__(self, head: Node, scan: list[object], *options: str) -> None:
        self.folder, self._log = head.home / "scan", head.home / "scan.log"
        command = head.command(*scan, "-o", self.folder, f"--ray={_HEAD}:{_PORT}", *options)
        with self._log.open("w") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log)

    def shards(self) -> int:
        return len(list(self.folder.glob("features/shard-*.npz")))

    def is_waiting(self) -> bool:
        return "Waiting for the cluster" in self._log.read_text()

    def until(self, happened: Callable[[], object]) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not happened():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the scan did not get that far:\n{self._log.read_text()}")
            time.sleep(0.05)

    def outcome(self, expected: bytes) -> str:
        if self._process.wait(_PATIENCE) != 1:
            return self._log.read_text().splitlines()[-1]
        same = (self.folder / "samples.csv").read_bytes() == expected
        return "the same samples.csv as without Ray" if same else "**another samples.csv**"


def node_dies(head: Node, worker: Node, scan: list[object]) -> RunningScan:
    """Each node has one CPU. The second node is killed"""
    head.start_ray("--num-cpus=1")
    worker.start_ray("--num-cpus=1")
    running = RunningScan(head, scan)
    running.until(lambda: running.shards() >= _KILLED_AFTER_SHARDS and worker.processes(b"_Worker"))
    worker.kill()
    print(f"The node was killed after {running.shards()} shards.", file=sys.stderr)
    return running


def from_zero(head: Node, worker: Node, scan: list[object]) -> RunningScan:
    """The head has no CPU. A node joins once the scan waits, and its worker process is killed"""
    head.start_ray("--num-cpus=0")
    running = RunningScan(head, scan)
    running.until(running.is_waiting)
    worker.start_ray("--num-cpus=1")
    running.until(lambda: running.shards() >= _KILLED_AFTER_SHARDS and worker.processes(b"_Worker"))
    worker.kill(b"ray::MapWorker")
    print(f"The process was killed after {running.shards()} shards.", file=sys.stderr)
    return running


def gpu_from_zero(head: Node, worker: Node, scan: list[object]) -> RunningScan:
    """`--device cuda`. The head has no GPU. A node that declares one joins once the scan waits"""
    head.start_ray("--num-cpus=0", "--num-gpus=0")
    running = RunningScan(head, scan, "--device=cuda")
    running.until(running.is_waiting)
    worker.start_ray("--num-cpus=1", "--num-gpus=1")
    return running


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("material", type=Path, help="the folder that holds data/")
    material, table = parser.parse_args().material, Table([["Cluster", "Result"]])
    with tempfile.TemporaryDirectory() as name:
        data, model, alone = (Path(name) / each for each in ("set.npz", "model.onnx", "alone"))
        write_set(material, data, model, _ROWS)
        scan: list[object] = [*_NCCR, "scan", data, "--model", model, "--threads=1"]
        subprocess.run([*map(str, scan), "-o", alone], capture_output=True)
        expected = (alone / "samples.csv").read_bytes()
        for trial in (node_dies, from_zero, gpu_from_zero):
            with two_nodes() as nodes:
                table.append([str(trial.__doc__), trial(*nodes, scan).outcome(expected)])
    print(markdown(table))


if __name__ == "__main__":
    main()
