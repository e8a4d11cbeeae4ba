"""What each process runs in test_distributed.py."""

import os
import sys
from pathlib import Path

import torch

import graphrec
from graphrec.datasets import generate
from graphrec.models import ARMF, KGCMC, MAGN, NFM, DriftLSTM, GRU4Rec, LightGCN

MODELS = {
    "dense": LightGCN(),
    "sparse": LightGCN(factors=700, sample_from=1, epochs=4),
    "friends": MAGN(factors=32, epochs=12),
    "knowledge": KGCMC(epochs=4),
    "batch norm": NFM(epochs=8),
    "bins": DriftLSTM(epochs=5),
    "sequences": GRU4Rec(epochs=8),  # it leaps in its fifth
    "sampled": ARMF(epochs=10),
}


def fitted(name, **options):
    graph = generate(users=240, items=160, events=6000, groups=4, drift=0).graph()
    train, valid = graphrec.split(graph, by="random", sizes=(0.7, 0.3))
    return graphrec.fit(MODELS[name], train, valid=valid, **options)


if __name__ == "__main__":
    folder, rank = Path(sys.argv[1]), os.environ["RANK"]
    for name in MODELS:
        recommender = fitted(name, checkpoint=folder / f"checkpoints{rank}")
        recommender.save(folder / f"{name}{rank}.graphrec")
        torch.save(recommender.model.state_dict(), folder / f"{name}{rank}.weights")
    resumed = fitted("dense", checkpoint=folder / f"checkpoints{rank}")
    torch.save(resumed.model.state_dict(), folder / f"resumed{rank}.weights")
