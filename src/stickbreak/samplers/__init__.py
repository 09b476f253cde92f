"""Numerical kernels: arrays in, arrays out, with no knowledge of priors or files."""
