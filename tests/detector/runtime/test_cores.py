import os
import subprocess
import sys

import pytest

THREADS = """
import os
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
from nccr.detector.runtime import options, session
for threads in (None, 3):
    runtime = options.RuntimeOptions("cpu", threads)
    print(session._options(runtime, optimise=True).intra_op_num_threads)
"""


@pytest.mark.skipif(sys.platform != "linux" or os.cpu_count() < 2, reason="needs Linux and 2 cores")
def test_a_limited_process_takes_only_its_share_unless_told_otherwise():
    assert subprocess.check_output([sys.executable, "-c", THREADS], text=True).split() == ["1", "3"]
