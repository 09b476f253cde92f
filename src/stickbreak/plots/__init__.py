"""Pictures of posteriors. Only `terminal` and `layout` can be imported without Matplotlib."""
