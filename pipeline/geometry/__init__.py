"""Atlases, named regions and mask files, resampled to the grid of a study."""
