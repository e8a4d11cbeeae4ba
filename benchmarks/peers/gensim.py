"""gensim's skip-gram, with the settings of ``graphrec.ops.SkipGram``."""

import torch
from gensim.models import Word2Vec
from torch import Tensor

from benchmarks.runner import timed


def skip_gram(walks: Tensor, nodes: int, width: int) -> tuple[Tensor, Tensor, float]:
    """Centre vectors, context vectors, and the seconds of training without the vocabulary."""
    shuffled = walks[torch.randperm(len(walks), generator=torch.Generator().manual_seed(0))]
    sentences = [[str(node) for node in walk if node >= 0] for walk in shuffled.tolist()]
    model = Word2Vec(
        vector_size=width, sg=1, min_count=1, sample=0, alpha=0.05, workers=torch.get_num_threads()
    )
    model.build_vocab(sentences)
    _, seconds = timed(lambda: model.train(sentences, total_examples=len(sentences), epochs=1))
    centres, contexts = torch.zeros(2, nodes, width)
    rows = list(map(int, model.wv.index_to_key))
    centres[rows], contexts[rows] = map(torch.from_numpy, (model.wv.vectors, model.syn1neg))
    return centres, contexts, seconds
