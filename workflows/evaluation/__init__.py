"""Validation, power and the published phenomena, on simulated studies."""
