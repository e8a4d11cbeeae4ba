"""PathRanker's kernels. ``graphrec.nn.path_features`` defines what they compute."""
