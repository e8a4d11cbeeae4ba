"""Simple models that every claim must face."""
