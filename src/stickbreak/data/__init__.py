"""Observations, their validation and their reductions."""
