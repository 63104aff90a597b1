"""The whole analysis, scored against simulated truth."""
