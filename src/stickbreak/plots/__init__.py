"""Pictures of posteriors. Importing this package does not import Matplotlib."""
