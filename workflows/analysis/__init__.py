"""The analysis of a study as a graph of steps."""
