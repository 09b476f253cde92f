"""Users' files as observations."""
