import json
import os

from nccr.serving.limits import MAX_PENDING_LINES
from nccr.serving.log import Lines


def test_a_pipe_that_nobody_reads_costs_lines_and_blocks_nothing():
    dropped, count = [], 2 * MAX_PENDING_LINES
    source, sink = os.pipe()
    lines = Lines(sink, lambda: dropped.append(1))
    for number in range(count):
        lines.write({"number": number, "text": "a\n\x1b" * 100})
    with os.fdopen(source) as reader:
        kept = [json.loads(reader.readline())["number"] for _ in range(count - len(dropped))]
    lines.close()
    os.close(sink)
    assert dropped
    assert kept == sorted(set(kept))
