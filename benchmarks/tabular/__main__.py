"""Measure detection on real tables, and write the tables into docs/results/tables.md.

That page says which files MATERIAL/data/tables must hold. Every result is cached; after a change to
how tables are guarded, delete tabular in the cache. A run uses one thread.
"""

import torch
from threadpoolctl import threadpool_limits

from benchmarks.tables import fill_page
from benchmarks.tabular.sections import tables_of

if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        fill_page("docs/results/tables.md", __doc__, tables_of)
