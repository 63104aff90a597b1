"""Experiments that compare the circuits with published results."""
