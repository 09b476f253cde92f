"""What all samplers share: the chain runner, diagnostics, hyperpriors and Hamiltonian steps."""
