"""Serving PathRanker: the plan of its paths, what starts along them, and where it arrives."""
