"""Python as data, and printing it as ruff would."""
