"""Quarantines with made-up records, and a real review of them in a thread of this process."""

import asyncio
import hashlib
import json
import queue
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import numpy as np

import nccr
from nccr.analysis.review.index import QuarantineIndex
from nccr.analysis.review.pages import ReviewPages
from nccr.analysis.review.server import ReviewServer
from nccr.detector.detector import bundle_of
from nccr.detector.quarantined import file_name, write_row
from tests.support.web import call

START = datetime(2026, 3, 1, tzinfo=UTC)


def quarantined(folder, x, second=0, *, name="image", sampled=False, **record):
    """Write the rows one second apart, from `second` on. Returns their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    record = {"prediction": 3, "reason": "adversarial", "p_value": 0.01} | record
    paths = []
    for at, row in enumerate(np.ascontiguousarray(x), second):
        when, sha256 = START + timedelta(seconds=at), hashlib.sha256(row).hexdigest()
        paths.append(folder / file_name(when, sha256, sampled=sampled))
        with paths[-1].open("wb") as file:
            write_row(file, {name: row[None]}, record)
    return paths


def marks_in(folder):
    return [len(list(folder.glob(f"marked-{mark}/*.npz"))) for mark in ("attack", "harmless")]


class Review:
    def __init__(self, url):
        self.url, self.root = url, urlsplit(url).path

    def get(self, path="", **headers):
        return call(self.url, self.root + path, headers=headers)

    def text(self, path=""):
        answer = self.get(path)
        assert answer.code == 200, answer.body
        return answer.body.decode()

    def mark(self, *changes, **headers):
        headers = {"Content-Type": "application/json"} | headers
        return call(self.url, f"{self.root}marks", json.dumps(changes), headers)


@contextmanager
def reviewing(bundle, folder, classes=()):
    detector = nccr.load(bundle, device="cpu", threads=1)
    index = QuarantineIndex(folder, bundle.stem, bundle_of(detector))
    index.refresh()
    server, told = ReviewServer(ReviewPages(detector, bundle, index, classes)), queue.Queue()

    async def serve():
        told.put((asyncio.get_running_loop(), asyncio.current_task()))
        with suppress(asyncio.CancelledError):
            await server.run(0, told.put)

    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    thread.start()
    loop, task = told.get(timeout=60)
    try:
        yield Review(told.get(timeout=60))
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join()
