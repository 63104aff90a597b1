"""Parsing of event rows into decisions and periods, and their validation.

``decisions.read_decisions`` is the entry point. It groups ``rows`` into ``trials``, then parses
``states``, ``options``, ``choices``, ``outcomes``, ``periods`` and ``supplied_signals``.
``consistency.validate_consistency`` then compares the decisions across the cohort.
"""
