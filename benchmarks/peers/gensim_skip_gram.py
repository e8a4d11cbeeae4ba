"""Times gensim's skip-gram, with the settings of ``graphrec.ops.SkipGram``, and saves its vectors.

The time leaves out the vocabulary.
"""

import json
import sys
from time import perf_counter

import numpy as np
from gensim.models import Word2Vec

folder, (nodes, width, threads) = sys.argv[1], map(int, sys.argv[2:])
walks = np.random.default_rng(0).permutation(np.load(f"{folder}/walks.npy"))
sentences = [[str(node) for node in walk if node >= 0] for walk in walks.tolist()]
model = Word2Vec(vector_size=width, sg=1, min_count=1, sample=0, alpha=0.05, workers=threads)
model.build_vocab(sentences)
began = perf_counter()
model.train(sentences, total_examples=len(sentences), epochs=1)
print(json.dumps({"seconds": perf_counter() - began}))
centres_and_contexts = np.zeros((2, nodes, width), np.float32)
centres_and_contexts[:, list(map(int, model.wv.index_to_key))] = model.wv.vectors, model.syn1neg
np.save(f"{folder}/vectors.npy", centres_and_contexts)
