"""What the tree priors share: their cuts, the data's counts on them, and the posterior."""
