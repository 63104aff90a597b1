"""Drafts of a study file, inferred from a dataset. ``draft.draft_study`` is the entry point."""
