"""The Bernstein–Dirichlet prior."""
