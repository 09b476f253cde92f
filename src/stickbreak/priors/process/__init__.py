"""The parts of the Dirichlet process's posterior.

Censoring and entry times cut the line into blocks. Censored rows tell only of the blocks' masses,
and within each block the posterior is an independent Dirichlet process on its exact values.
"""
