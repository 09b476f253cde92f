"""Several columns at once: a Dirichlet process or Pitman–Yor mixture of multivariate normals."""

from stickbreak.multivariate.base import NormalInverseWishart
from stickbreak.multivariate.fitting import fit_joint
from stickbreak.multivariate.posterior import JointPosterior

__all__ = ["JointPosterior", "NormalInverseWishart", "fit_joint"]
