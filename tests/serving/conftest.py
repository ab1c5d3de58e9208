import json
import threading

import pytest

from nccr.detector.detector import check_rows


class Stall:
    """Holds the scoring thread until it is released, as a hung device would."""

    def __init__(self):
        self.entered, self.release = threading.Event(), threading.Event()
        self.runs = 0


@pytest.fixture
def instead_of_scoring(monkeypatch):
    """Call it with a stand-in for `check_rows`, or with None to have the real one back."""

    def replace(function):
        monkeypatch.setattr("nccr.serving.dataplane.model.check_rows", function or check_rows)

    return replace


@pytest.fixture
def stall(instead_of_scoring, monkeypatch):
    """Call it once the sidecar is up. Release it before the sidecar stops."""
    held = Stall()

    def check(*given):
        held.runs += 1
        held.entered.set()
        held.release.wait(60)
        return check_rows(*given)

    def start():
        monkeypatch.setattr("nccr.serving.dataplane.batcher._QUICK_SECONDS", 0)
        instead_of_scoring(check)
        return held

    return start


@pytest.fixture
def logged(capfd):
    """Once the sidecar has stopped, gives the JSON lines of its stdout and of its stderr."""

    def read():
        return [
            [json.loads(line) for line in text.splitlines() if line.startswith("{")]
            for text in capfd.readouterr()
        ]

    return read
