import errno
import json
import os

from nccr.serving.limits import MAX_PENDING_LINES
from nccr.serving.monitoring.log import LineWriter


def test_a_pipe_that_nobody_reads_costs_lines_and_blocks_nothing():
    dropped, count = [], 2 * MAX_PENDING_LINES
    source, sink = os.pipe()
    lines = LineWriter(sink, lambda: dropped.append(1))
    for number in range(count):
        lines.write({"number": number, "text": "a\n\x1b" * 100})
    with os.fdopen(source) as reader:
        kept = [json.loads(reader.readline())["number"] for _ in range(count - len(dropped))]
    lines.close()
    os.close(sink)
    assert dropped
    assert kept == sorted(set(kept))


def test_a_line_that_a_full_disk_cuts_short_does_not_spoil_the_next(tmp_path, monkeypatch):
    room, write = iter([5, 0, 0, 100]), os.write

    def filling(descriptor, data):
        if not (count := next(room)):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(descriptor, data[:count])

    dropped = []
    with (tmp_path / "log").open("wb") as file, monkeypatch.context() as patch:
        patch.setattr(os, "write", filling)
        lines = LineWriter(file.fileno(), lambda: dropped.append(1))
        for number in range(3):
            lines.write({"number": number})
        lines.close()
    assert (tmp_path / "log").read_text().splitlines() == ['{"num', '{"number": 2}']
    assert len(dropped) == 2
