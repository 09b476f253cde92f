"""The theory's bounds, made computable."""
