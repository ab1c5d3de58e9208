"""Measure the audit and the repair, and write the tables into docs/results/audit.md.

Put other people's triggers into backdoors/triggers in the cache first: the files of triggers/ in
github.com/vtu81/backdoor-toolbox, and checkpoint/resnet18_trigger.npy of
github.com/reds-lab/Narcissus. Every model and result is cached. After a change to the searches,
delete audits in the cache. A run uses one thread.
"""

import torch
from threadpoolctl import threadpool_limits

from benchmarks.backdoors.sections import tables_of
from benchmarks.tables import fill_page

if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        fill_page("docs/results/audit.md", __doc__, tables_of)
