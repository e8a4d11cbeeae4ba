import pandas as pd
import torch
from torch_geometric.data import HeteroData

import graphrec
from graphrec.data import RATES
from graphrec.data.events import merge_repeats, restrict
from graphrec.models.registry import built_in_models

# Every model with each of its tasks, and as published.
MODELS = built_in_models()
DEFAULTS = {f"{name}-{task}": (cls(), task) for name, cls in MODELS.items() for task in cls.tasks}
PUBLISHED = {
    f"{name}.paper": (cls.paper(), cls.tasks[0]) for name, cls in MODELS.items() if cls.published
}
CASES = DEFAULTS | PUBLISHED


def rows_of(graph, edge_type=RATES):
    """A graph's edges as tuples of raw ids and attributes."""
    store = graph[edge_type]
    ends = zip(edge_type[::2], store.edge_index.numpy(), strict=True)
    columns = [graph[kind].raw_id[end].tolist() for kind, end in ends]
    columns += [store[name].tolist() for name in ("rating", "weight", "time") if name in store]
    return list(zip(*columns, strict=True))


def graph_of(rows, columns="user item", **tables):
    return graphrec.build_graph(pd.DataFrame(rows, columns=columns.split()), **tables)


def by_hand(users, items, **edges):
    """A graph from lists of index pairs, keyed by the middle name of their edge type."""
    graph = HeteroData()
    graph["user"].num_nodes, graph["item"].num_nodes = users, items
    for name, pairs in edges.items():
        target = "item" if name in ("rates", "likes") else "user"
        graph["user", name, target].edge_index = torch.tensor(pairs).long().view(-1, 2).T
    return graph


def random_edges(sources, targets, count, hub=0):
    """Repeats and empty rows included, and ``hub`` more edges into target 1."""
    target = torch.cat([torch.randint(max(1, targets - 2), (count,)), torch.ones(hub).long()])
    return torch.stack([torch.randint(sources, target.shape), target[torch.randperm(len(target))]])


def same_weights(one, other):
    ours, theirs = map(weights_and_state, (one, other))
    return ours.keys() == theirs.keys() and all(torch.equal(ours[k], theirs[k]) for k in ours)


def trained_part(graph, model):
    """The graph as ``fit`` hands it to a model when every row is a like."""
    return restrict(merge_repeats(graph), {RATES, *model.needs, *model.uses})


def state_of(recommender):
    return {name: torch.tensor(part) for name, part in recommender.scorer.state.items()}


def weights_and_state(recommender):
    return recommender.model.state_dict() | state_of(recommender)
