"""Tail-free priors: a binary tree of cells, each of which splits its mass between its halves.

Within a leaf, a draw follows the base. Rows that are cells of the tree are simply counted, and the
posterior is then exact. Any other row, and late entry, need a sampler for the splits they bear on.

    polya_tree.py            Beta splits
    adaptive_polya_tree.py   Beta splits whose precisions form a Markov chain down the tree
    tail_free.py             splits with any distribution, by quadrature
    splits.py                what those three have in common
    layout.py                where the cuts are, and the likelihood's terms counted between them
    posterior.py             the posterior of one tree, or the average of several
    target.py, sampler.py    the log density of the sampled splits, and the chain on it
    deep.py                  trees with too many leaves to list

References
----------
Ferguson (1974), Prior distributions on spaces of probability measures, Annals of Statistics.
Lavine (1992), Some aspects of Polya tree distributions for statistical modelling, Annals of
    Statistics.
Wong and Ma (2010), Optional Pólya tree and Bayesian inference, Annals of Statistics.
Ma (2017), Adaptive shrinkage in Pólya tree type models, Bayesian Analysis.
"""
