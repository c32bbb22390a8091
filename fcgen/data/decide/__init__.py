"""The second stage: what each column is, and which features it gives."""
