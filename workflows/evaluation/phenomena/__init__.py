"""The published results that the circuits reproduce."""
