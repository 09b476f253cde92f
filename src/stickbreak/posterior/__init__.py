"""Posteriors, and every question that can be asked of them."""
