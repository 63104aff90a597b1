"""Mediation between regions, within and across participants."""
