"""The third stage: the decisions that a run stores, applied to any rows."""
