"""Models that score with a neural network."""
