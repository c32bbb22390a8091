"""From a data file to the numbers that a network takes, and back to labels and units."""
