"""Batches of drawn distributions: all that a prior has to supply, and all that questions read.

`base` has the protocol, and `predictive` gives a batch of one the methods of a SciPy distribution.
The other files are kinds of batch (mixtures, log-linear and piecewise densities, point masses, a
process's draws), and wrappers that average, blend, reweight, truncate or warp another batch.
`scipy_adapter` alone reads private parts of SciPy's distributions.
"""
