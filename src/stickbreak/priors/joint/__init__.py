"""Several columns at once: a Dirichlet process or Pitman–Yor mixture of multivariate normals.

    fitting          from a table to the posterior: units, the run and its verdict
    columns, ties    checked tables; rounded values and repeated rows
    base             the normal–inverse-Wishart base, its conjugate algebra and its hyperprior
    moves            Gibbs sweeps, and split–merge moves
    tiles            log densities of many rows at once
    chain, start     one Markov chain, and where it starts
    normal_mixtures  the batch of draws
    posterior        the questions that can be asked of them

Neal (2000), Markov chain sampling methods for Dirichlet process mixture models, Journal of
Computational and Graphical Statistics. Jain and Neal (2004), A split-merge Markov chain Monte Carlo
procedure for the Dirichlet process mixture model, in the same journal. Dahl and Newcomb (2022),
Sequentially allocated merge-split samplers for conjugate Bayesian nonparametric models, Journal of
Statistical Computation and Simulation. Pitman and Yor (1997), The two-parameter Poisson–Dirichlet
distribution derived from a stable subordinator, Annals of Probability.
"""

from stickbreak.priors.joint.base import NormalInverseWishart
from stickbreak.priors.joint.fitting import fit_joint
from stickbreak.priors.joint.posterior import JointPosterior

__all__ = ["JointPosterior", "NormalInverseWishart", "fit_joint"]
