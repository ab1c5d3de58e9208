import json
import threading

import pytest

from nccr.detector.detector import Detector


class Stall:
    """Holds the scoring thread until it is released, as a hung device would."""

    def __init__(self):
        self.entered, self.release = threading.Event(), threading.Event()
        self.runs = 0


@pytest.fixture
def stall(monkeypatch):
    """Call it once the sidecar is up. Release it before the sidecar stops."""
    held, real = Stall(), Detector._check

    def check(*given):
        held.runs += 1
        held.entered.set()
        held.release.wait(60)
        return real(*given)

    def start():
        monkeypatch.setattr(Detector, "_check", check)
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
