"""Batches of drawn distributions."""
