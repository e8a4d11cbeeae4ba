"""PathRanker, and how its paths and its examples come from a graph."""
