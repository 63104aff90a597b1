"""Behavioural tasks, as generators of trials."""
