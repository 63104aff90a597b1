"""Simulated studies whose agent is a behavioural model, with BOLD from its signals."""
