"""The parts of `DPMixture`."""
