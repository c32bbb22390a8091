"""`fcgen diff`: what becomes of each spec's checkpoints, as a report."""
