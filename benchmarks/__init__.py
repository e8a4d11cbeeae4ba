"""Benchmarks. Run one from the repository's root, as in ``python -m benchmarks.armf --quick``."""
