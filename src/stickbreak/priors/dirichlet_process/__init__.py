"""The Dirichlet process DP(M, G): the masses of any partition are Dirichlet(M·G(cell)).

The line is cut into *blocks* at the censoring and entry times. The rows then bear only on the
blocks' masses, and within each block the process is conjugate to the exact values there.

    prior.py     the prior, its evidence, and the posterior of M
    base.py      the default base
    blocks.py    the blocks, and the likelihood of their masses
    masses.py    those masses' posterior: Beta hazards, or the weighted bootstrap
    sampler.py   the same by MCMC, for rows that are censored on both sides
    draws.py     the draws within each block, and the predictive

References
----------
Ferguson (1973), A Bayesian analysis of some nonparametric problems, Annals of Statistics.
Susarla and Van Ryzin (1976), Nonparametric Bayesian estimation of survival curves from incomplete
    observations, Journal of the American Statistical Association.
Turnbull (1976), The empirical distribution function with arbitrarily grouped, censored and
    truncated data, Journal of the Royal Statistical Society B.
Rubin (1981), The Bayesian bootstrap, Annals of Statistics.
Newton and Raftery (1994), Approximate Bayesian inference with the weighted likelihood bootstrap,
    Journal of the Royal Statistical Society B.
Sethuraman (1994), A constructive definition of Dirichlet priors, Statistica Sinica.
"""
