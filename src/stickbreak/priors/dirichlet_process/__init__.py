"""The Dirichlet process."""
