"""PecanPy's node2vec walks, without its compiling and without turning nodes back into names."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba_progress import ProgressBar
from pecanpy.pecanpy import PreComp, SparseOTF
from scipy import sparse
from torch import Tensor

from graphrec.samplers import BiasedWalk


def node2vec(edge_index: Tensor, walk: BiasedWalk) -> dict[str, Callable[[], object]]:
    """Its two exact modes. The second's tables are built beforehand and not timed."""
    nodes, pairs = edge_index.unique(return_inverse=True)
    ones, count = np.ones(pairs.shape[1], np.float32), len(nodes)
    matrix = sparse.csr_array((ones, tuple(pairs.numpy())), (count, count))
    matrix = ((matrix + matrix.T) > 0).astype(np.float32).tocsr()
    matrix.sort_indices()
    starts = np.random.default_rng(0).permutation(
        np.arange(count, dtype=np.uint32).repeat(walk.walks)
    )
    walkers = {}
    for mode in SparseOTF, PreComp:
        graph = mode(p=1, q=walk.gamma / (1 - walk.gamma))
        graph.indptr, graph.indices = (
            matrix.indptr.astype(np.uint32),
            matrix.indices.astype(np.uint32),
        )
        graph.data = matrix.data
        graph.set_node_ids(list(map(str, range(count))))
        graph.preprocess_transition_probs()
        moves = graph.get_has_nbrs(), graph.get_move_forward(), ProgressBar(total=1, disable=True)
        walkers[f"PecanPy {mode.__name__} s"] = partial(
            graph._random_walks, len(starts), walk.length - 1, None, starts, *moves
        )
    return walkers
