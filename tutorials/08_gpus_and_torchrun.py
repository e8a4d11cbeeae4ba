"""GPUs, several processes, and runs that survive being killed.

The same script runs alone, on every GPU of a machine, or on several machines::

    python tutorials/08_gpus_and_torchrun.py
    torchrun --nproc-per-node gpu tutorials/08_gpus_and_torchrun.py    # or 2, for two CPU processes
"""

# %% Every process builds the same graph, and takes its own part of each batch.
import matplotlib.pyplot as plt

import graphrec
from graphrec.datasets import generate
from graphrec.models import LightGCN
from graphrec.processes import is_first_process

graph = generate(users=1000, items=500, events=20_000, drift=0).graph()
train, valid = graphrec.split(graph, by="user", sizes=(0.9, 0.1))

# %% `fit` takes a GPU if there is one, and under torchrun each process takes its own.
# From 16 million likes on, a step reads only a sampled neighbourhood and updates only those
# rows. `sample_from=1` shows that here. Kill the script and start it again: it carries on.
ways = {
    "the whole graph": (LightGCN(learning_rate=0.003), "float32"),
    "in bfloat16": (LightGCN(learning_rate=0.003), "bfloat16"),
    "sampled neighbourhoods": (LightGCN(learning_rate=0.003, sample_from=1), "float32"),
}
fitted = {
    name: graphrec.fit(
        model,
        train,
        valid=valid,
        epochs=10,
        precision=precision,
        checkpoint="progress",
    )
    for name, (model, precision) in ways.items()
}

# %% All processes end with the same weights, and only the first writes. The file serves anywhere.
fitted["the whole graph"].save("model.graphrec")

if is_first_process():
    print(graphrec.load("model.graphrec", device="cpu").recommend("user1", k=3))
    figure, axes = plt.subplots()
    for name, recommender in fitted.items():
        recommender.history.plot("epoch", "ndcg@10", label=name, ylabel="NDCG@10", ax=axes)
    figure.savefig("ways.png")

# %% With real data: graph, test = graphrec.datasets.Gowalla()
