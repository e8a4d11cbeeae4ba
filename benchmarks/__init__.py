"""Benchmarks. Run one from the repository's root, as in ``python -m benchmarks.armf --quick``."""

import graphrec.pyg  # noqa: F401 (before PyG, whose import would warn)
