"""A real Prometheus on loopback, scraping one sidecar."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from benchmarks.mlserver.launch import free_port
from benchmarks.operations.sidecar import fetch, seconds_until


@dataclass(frozen=True)
class Prometheus:
    """A client of Prometheus's HTTP API."""

    url: str

    def get(self, path: str, **parameters: str) -> Any:
        return json.loads(fetch(f"{self.url}/api/v1/{path}?{urlencode(parameters)}"))["data"]

    def query(self, expression: str) -> list[tuple[dict[str, str], float]]:
        found = self.get("query", query=expression)["result"]
        return [(series["metric"], float(series["value"][1])) for series in found]

    def alerts(self, state: str = "firing") -> set[tuple[str, str]]:
        """The alerts in this state, as pairs of a model and an alert's name."""
        found = self.query(f'ALERTS{{alertstate=~"{state}"}}')
        return {(labels["model"], labels["alertname"]) for labels, _ in found}


@contextmanager
def prometheus(metrics_url: str, rules: str, *, scrape: str) -> Iterator[Prometheus]:
    """Yields once the first scrape is in."""
    target = {"targets": [urlsplit(metrics_url).netloc]}
    config = {
        "global": {"scrape_interval": scrape},
        "rule_files": ["rules.yml"],
        "scrape_configs": [{"job_name": "nccr", "static_configs": [target]}],
    }
    address = f"127.0.0.1:{free_port()}"
    command = ["prometheus", "--config.file=config.yml", "--storage.tsdb.path=data"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.yml").write_text(json.dumps(config))
        Path(folder, "rules.yml").write_text(rules)
        with subprocess.Popen(
            [*command, f"--web.listen-address={address}", "--log.level=warn"], cwd=folder
        ) as process:
            server = Prometheus(f"http://{address}")

            def has_scraped() -> bool:
                if process.poll() is not None:
                    raise RuntimeError("Prometheus did not start")
                with suppress(OSError):
                    return bool(server.query("up == 1"))
                return False

            try:
                seconds_until(has_scraped)
                yield server
            finally:
                process.kill()
