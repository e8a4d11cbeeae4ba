"""Models whose scores depend on the moment."""
