"""Training runs: making one from a spec and a data file, and predicting from one."""
