"""What serving needs of the training graph, as arrays."""

from dataclasses import replace

import numpy as np
import torch
from torch_geometric.data import HeteroData

from graphrec.data import IS, RATES, RELATES, TRUSTS, Ids, Sizes, edges
from graphrec.data.events import has_order, with_rows_as_times
from graphrec.data.timeline import Timeline
from graphrec.models.fallback import biases
from graphrec.nn import views
from graphrec.nn.facts import ItemFacts
from graphrec.ops import Adjacency
from graphrec.ops.csr import Csr
from graphrec.ops.threads import SERIAL_BLAS
from graphrec.serving import Catalogue, Scorer
from graphrec.serving.catalogue import TrainingEdges
from graphrec.serving.fold_in import least_squares, regression
from graphrec.serving.profiles import Profiles
from graphrec.serving.trained_model import Arrays


def catalogue_of(trained: HeteroData, *seen: HeteroData) -> Catalogue:
    """For a model with the nodes of ``trained``, whose users have seen the events given."""
    ids = [Ids(trained[kind].raw_id) for kind in ("user", "item")]
    ends: list[list[np.ndarray]] = [[], []]
    for graph in seen:
        for side, kind in enumerate(("user", "item")):
            raw, end = graph[kind].raw_id, graph[RATES].edge_index[side].numpy()
            ids[side] = ids[side].extended(raw[np.bincount(end, minlength=len(raw)) > 0])
            ends[side].append(ids[side].find(raw)[end])
        ids[0] = ids[0].extended(graph["user"].raw_id[np.unique(edges(graph, TRUSTS))])
    rows = len(ids[0]) + 1
    pairs = Csr.from_pairs(np.concatenate(ends[0]), np.concatenate(ends[1]), rows)
    return Catalogue(
        ids[0], ids[1], pairs, np.bincount(trained[RATES].edge_index[0], minlength=rows)
    )


def profiles_of(graph: HeteroData, later: Arrays | None = None) -> Profiles:
    """Of every user of a graph, with any ``later`` events of theirs."""
    by_user = views.likes(graph)[1]
    rating = graph[RATES].get("rating", torch.ones(len(by_user), device=by_user.source.device))
    if has_order(graph):
        events = views.timeline(graph if "time" in graph[RATES] else with_rows_as_times(graph))
        if later is not None:
            own = Timeline(*map(torch.from_numpy, later.values()))
            events = events.joined(own.select(own.user >= 0))
        by_user, rating = Adjacency(torch.stack(events[1::-1]), by_user.size), events.rating
    friends = Csr.of(views.trust(graph).flipped.rows)
    return Profiles(Csr.of(by_user.rows), rating[by_user.order].cpu().numpy(), friends)


def training_edges(graph: HeteroData, later: Arrays | None) -> TrainingEdges:
    entities = relations = np.zeros(0, np.int64)
    if "entity" in graph.node_types:
        entities, relations = graph["entity"].raw_id, np.arange(Sizes.of(graph).relations)
    if RELATES in graph.edge_types and "relation_names" in graph[RELATES]:
        relations = np.array(graph[RELATES].relation_names[: len(relations)], object)
    (neighbours, relation), links = ItemFacts.of(graph), edges(graph, IS).numpy()
    facts = Csr.of(neighbours), relation.numpy(), links, Ids(entities), Ids(relations)
    return TrainingEdges(profiles_of(graph, later), *facts)


def with_fold_in(scorer: Scorer, graph: HeteroData) -> Scorer:
    """Learn from the trained nodes how to give a state to any other."""
    terms = dict(scorer.terms)
    with SERIAL_BLAS:  # NumPy's threads would spin on, and slow down torch's next tenth of a second
        if "regression" in scorer.fold_in:
            usual_rating = biases(graph)[1].float().numpy() if scorer.bounds else None
            terms |= regression.learn_users(scorer, profiles_of(graph), usual_rating)
        if "posterior" in scorer.fold_in:
            terms |= least_squares.learn_prior(scorer, profiles_of(graph))
        if "entity" in scorer.state and "entity_slopes" not in terms:
            terms |= regression.learn_items(scorer, Csr.of(ItemFacts.of(graph).neighbours))
    return replace(scorer, terms=terms)
