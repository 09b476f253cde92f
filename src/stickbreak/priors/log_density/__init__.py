"""Gaussian priors on a log density."""
