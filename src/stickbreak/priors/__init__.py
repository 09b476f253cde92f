"""The priors, one to a file."""
