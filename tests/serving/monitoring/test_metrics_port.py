import asyncio
from urllib.error import HTTPError

import pytest
from prometheus_client import CollectorRegistry

from nccr.serving.monitoring.metrics_port import metrics_port
from tests.support.sidecars import fetch


def test_a_stuck_event_loop_is_not_live(monkeypatch):
    monkeypatch.setattr("nccr.serving.monitoring.metrics_port._LOOP_TIMEOUT_SECONDS", 0.01)

    async def block():
        with metrics_port(
            "127.0.0.1", 0, CollectorRegistry(), lambda: asyncio.sleep(0, True)
        ) as url:
            fetch(url.replace("metrics", "livez"))

    with pytest.raises(HTTPError, match="503"):
        asyncio.run(block())
