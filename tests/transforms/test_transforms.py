import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.transforms import Compose

from graphrec.data import LIKES, PSEUDO_SIMILAR, RATES, RELATES, SIMILAR, TRUSTS
from graphrec.transforms import (
    AddReverseEdges,
    KCore,
    MinRating,
    PseudoSimilar,
    SimilarFriends,
    TrustSimilarity,
)
from tests.helpers import by_hand, graph_of, rows_of

RATINGS = [("a", 1, 5), ("a", 2, 1), ("b", 1, 2), ("b", 2, 3), ("c", 1, 4), ("c", 3, 4)]


def test_the_pseudo_similar_network_is_definition_1():
    graph = graph_of(RATINGS, "user item rating", trust=pd.DataFrame([("d", "a"), ("a", "b")]))
    network = PseudoSimilar(min_shared=2, like_above=3, keep=None, sample=None)(graph)
    assert rows_of(network, PSEUDO_SIMILAR) == [("a", "b", 2), ("b", "a", 2), ("d", "a", 1)]
    assert rows_of(network, LIKES) == [("a", 1), ("c", 1), ("c", 3)]
    assert PSEUDO_SIMILAR not in graph.edge_types
    among_likes = PseudoSimilar(1, 3, among="likes", trust=False)(graph)
    assert sorted(rows_of(among_likes, PSEUDO_SIMILAR)) == [("a", "c", 1), ("c", "a", 1)]


def test_similar_friends_come_from_ones_own_community():
    user = torch.arange(90).repeat_interleave(8)
    pairs = torch.stack([user, 20 * (user // 30) + torch.randint(20, user.shape)], 1).tolist()
    # User 90 only trusts user 0, user 91 has a private item, and user 92 has nothing.
    graph = by_hand(93, 61, rates=[*pairs, (91, 60)], trusts=[(90, 0)])
    network = Compose([PseudoSimilar(), SimilarFriends(friends=5, raters_only=True)])(graph)
    user, friend = network[SIMILAR].edge_index
    assert user.bincount().tolist() == [5] * 91
    assert (user != friend).all() and (user % 90 // 30 == friend // 30).all()


def test_trust_similarity_is_pearson_on_shared_items():
    rows = [("a", i, r) for i, r in enumerate([0, 2, 5, 3])] + [("c", 0, 3), ("c", 1, 3)]
    rows += [("b", i, r) for i, r in enumerate([1, 1, 4])] + [("b", 9, 5)]
    trust = pd.DataFrame([("a", "b"), ("a", "c"), ("a", "d")])
    weight = TrustSimilarity()(graph_of(rows, "user item rating", trust=trust))[SIMILAR].weight
    expected = (1 + np.corrcoef([0, 2, 5], [1, 1, 4])[0, 1]) / 2
    assert weight.tolist() == pytest.approx([expected, 0.5, 0.5])


def test_reverse_edges_keep_relation_ids_and_the_direction_of_trust(tables):
    graph = tables.graph()
    both = AddReverseEdges()(AddReverseEdges()(graph))
    assert len(both.edge_types) == 2 * len(graph.edge_types)
    assert torch.equal(both["rev_relates"].relation, graph[RELATES].relation)
    assert torch.equal(both[TRUSTS].edge_index, graph[TRUSTS].edge_index)
    assert torch.equal(
        both["item", "rev_rates", "user"].edge_index, graph[RATES].edge_index.flip(0)
    )


def test_k_core_peels_until_nothing_changes_and_counts_a_repeat_once():
    core = [(0, 0), (0, 1), (1, 0), (1, 1)]
    graph = by_hand(5, 4, rates=[*core, (2, 1), (2, 2), (3, 2), (3, 3), (4, 0), (4, 0), (0, 0)])
    assert KCore(2)(graph)[RATES].edge_index.T.tolist() == [*map(list, core), [0, 0]]
    assert KCore(9)(graph).num_edges == 0
    assert KCore(2, item_k=1)(graph).num_edges == 9


def test_min_rating_is_inclusive():
    kept = MinRating(4)(graph_of(RATINGS, "user item rating"))
    assert rows_of(kept) == [("a", 1, 5), ("c", 1, 4), ("c", 3, 4)]
