"""Several columns at once: a Dirichlet process or Pitman–Yor mixture of multivariate normals."""

from stickbreak.priors.joint.base import NormalInverseWishart
from stickbreak.priors.joint.fitting import fit_joint
from stickbreak.priors.joint.posterior import JointPosterior

__all__ = ["JointPosterior", "NormalInverseWishart", "fit_joint"]
