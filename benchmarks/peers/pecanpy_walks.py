"""Times PecanPy's two exact modes, leaving out compiling, tables and the naming of nodes."""

import json
import sys
from timeit import repeat

import numpy as np
from numba_progress import ProgressBar
from pecanpy.pecanpy import PreComp, SparseOTF
from scipy import sparse

path, (walks, steps, q) = sys.argv[1], map(json.loads, sys.argv[2:])
nodes, pairs = np.unique(np.load(path), return_inverse=True)
count, pairs = len(nodes), pairs.reshape(2, -1)
matrix = sparse.csr_array((np.ones(pairs.shape[1]), tuple(pairs)), (count, count))
matrix = ((matrix + matrix.T) > 0).astype(np.float32).tocsr()
matrix.sort_indices()
starts = np.random.default_rng(0).permutation(np.arange(count, dtype=np.uint32).repeat(walks))
seconds = {}
for mode in SparseOTF, PreComp:
    graph = mode(p=1, q=q)
    graph.indptr, graph.indices = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
    graph.data = matrix.data
    graph.set_node_ids(list(map(str, range(count))))
    graph.preprocess_transition_probs()
    with ProgressBar(total=len(starts), disable=True) as bar:
        given = (
            len(starts),
            steps,
            None,
            starts,
            graph.get_has_nbrs(),
            graph.get_move_forward(),
            bar,
        )
        times = repeat(lambda g=graph, given=given: g._random_walks(*given), number=1, repeat=2)
    seconds[f"PecanPy {mode.__name__} s"] = min(times)
print(json.dumps(seconds))
