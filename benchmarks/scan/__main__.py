"""Measure the scan, and write the tables into docs/results/scan.md.

Every model and result is cached, so an interrupted run goes on where it stopped. After a change to
the scan, delete scan/results in the cache. A run uses one thread; to use more cores, start several
runs with different tables.
"""

import torch
from threadpoolctl import threadpool_limits

from benchmarks.scan.sections import tables_of
from benchmarks.scan.trials import Trials
from benchmarks.tables import fill_page

if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        fill_page("docs/results/scan.md", __doc__, lambda *folders: tables_of(Trials(*folders)))
