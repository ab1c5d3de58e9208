"""When a share may be shown. The command line reads this, so it imports nothing."""

FEWEST_FOR_A_SHARE = 20
"""On fewer rows a share or an AUROC says too little, and only the count is given."""
