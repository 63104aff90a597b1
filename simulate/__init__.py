"""Basal-ganglia circuits that generate behaviour and BOLD signals with known ground truth."""
