"""General numerical tools, which know nothing of data or priors."""
