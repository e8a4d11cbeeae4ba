import itertools

import pytest
import torch
from scipy.stats import chisquare
from torch.utils.data import DataLoader

from graphrec import InputError
from graphrec.data import PSEUDO_SIMILAR
from graphrec.samplers import DeepWalk, VDWalk, WeightedWalk
from tests.helpers import by_hand, random_edges

every_sampler = pytest.mark.parametrize("sampler", [VDWalk, DeepWalk, WeightedWalk])


def random_network(users=30, items=12, ties=45, likes=40):
    return by_hand(
        users,
        items,
        pseudo_similar=random_edges(users, users, ties).T.tolist(),
        likes=random_edges(users, items, likes).T.tolist(),
    )


def from_zero(sampler, graph, starts=1):
    return sampler(graph, start=torch.zeros(starts).long(), seed=0)


def assert_frequencies(draws, weights):
    counts, weights = draws.bincount(minlength=len(weights)), torch.tensor(weights).double()
    assert not counts[weights == 0].any()
    expected = weights / weights.sum() * len(draws)
    assert chisquare(counts[weights > 0], expected[weights > 0]).pvalue > 0.001


def test_definition_3_orders_the_four_classes():
    # User 0 has the friends 1 and 2, and an item that bridges to 3.
    graph = by_hand(4, 1, pseudo_similar=[(0, 1), (0, 2)], likes=[(0, 0), (3, 0)])
    steps = from_zero(VDWalk(walks=6, length=2), graph, 500)[:, 1].view(500, 6)
    assert (steps[:, :2].sort().values == torch.tensor([1, 2])).all()  # unvisited users
    assert (steps[:, 2] == 3).all()  # then the unvisited item
    assert_frequencies(steps[:, 3:].flatten(), [0, 1, 1, 0])  # then visited users, never the item
    assert_frequencies(steps[:, 0], [0, 1, 1, 0])


def test_a_bridge_prefers_unvisited_users_and_turns_back_only_if_it_must():
    graph = by_hand(3, 1, likes=[(0, 0), (1, 0), (2, 0)])
    steps = from_zero(VDWalk(walks=5, length=2), graph, 300)[:, 1].view(300, 5)
    assert (steps[:, :2].sort().values == torch.tensor([1, 2])).all()
    assert_frequencies(steps[:, 2:].flatten(), [0, 1, 1])
    assert from_zero(VDWalk(1, 3), by_hand(1, 1, likes=[(0, 0)])).tolist() == [[0, 0, 0]]


def test_the_papers_example_2():
    ties = [(3, 1), (3, 5), (5, 3), (1, 7), (2, 4)]
    graph = by_hand(8, 4, pseudo_similar=ties, likes=[(3, 1), (3, 2), (7, 3), (2, 3)])
    walks = VDWalk(1, 5)(graph, start=torch.full((50,), 3), seed=0)
    assert walks[walks[:, 1] == 1].unique(dim=0).tolist() == [[3, 1, 7, 2, 4]]


def test_every_step_on_random_networks_keeps_the_priorities():
    for _ in range(10):
        graph = random_network()
        friends, liked, fans = ([set() for _ in range(30)] for _ in range(3))
        for user, friend in graph[PSEUDO_SIMILAR].edge_index.T.tolist():
            friends[user].add(friend)
        for user, item in graph["likes"].edge_index.T.tolist():
            liked[user].add(item), fans[item].add(user)

        def outcomes(user, step, met, crossed, friends=friends, liked=liked, fans=fans):
            """The sets of visited items under which Definition 3 allows the step."""
            if friends[user] - met or (friends[user] and not liked[user] - crossed):
                return {crossed} if step in (friends[user] - met or friends[user]) else set()
            if not liked[user]:
                return {crossed} if step == -1 else set()
            return {
                crossed | {item}
                for item in liked[user] - crossed or liked[user]
                if step in (fans[item] - met or fans[item] - {user} or {user})
            }

        for walks in VDWalk(5, 8)(graph).view(-1, 5, 8).tolist():
            met, possible = {walks[0][0]}, {frozenset()}
            for walk in walks:
                for user, step in itertools.pairwise(walk):
                    if user >= 0:
                        possible = {o for c in possible for o in outcomes(user, step, met, c)}
                        assert possible
                        met.add(step)


def test_a_hub_is_exhausted_before_any_repeat():
    graph = by_hand(2001, 0, trusts=[(0, friend) for friend in range(1, 2001)])
    assert from_zero(VDWalk(2000, 2), graph)[:, 1].sort().values.tolist() == list(range(1, 2001))


def test_deep_walk_is_uniform_over_users_and_bridges():
    graph = by_hand(4, 1, pseudo_similar=[(0, 1), (0, 2)], likes=[(0, 0), (3, 0)])
    assert_frequencies(from_zero(DeepWalk(6000, 2), graph)[:, 1], [1, 2, 2, 1])


def test_weighted_walk_follows_weights_among_the_unvisited():
    graph = by_hand(
        4, 0, pseudo_similar=[(0, 1), (0, 2), (0, 3), (1, 0), (1, 2), (1, 3), (2, 0), (2, 1)]
    )
    graph[PSEUDO_SIMILAR].weight = torch.tensor([5.0, 2, 1, 50, 1, 3, 9, 1])
    walks = from_zero(WeightedWalk(8000, 4), graph)
    assert_frequencies(walks[:, 1], [0, 5, 2, 1])
    assert_frequencies(walks[walks[:, 1] == 1, 2], [0, 0, 1, 3])
    assert_frequencies(walks[(walks[:, 1] == 1) & (walks[:, 2] == 2), 3], [1, 1, 0, 0])


@every_sampler
def test_trust_is_walked_one_way_and_dead_ends_are_padded(sampler):
    graph = by_hand(3, 0, trusts=[(0, 1)])
    assert sampler(2, 4)(graph).tolist() == [[0, 1, -1, -1]] * 2
    assert sampler(1, 2)(graph, start=torch.tensor([1, 2])).tolist() == [[1, -1], [2, -1]]
    with pytest.raises(InputError):
        sampler()(graph, start=torch.tensor([3]))


@every_sampler
def test_a_seed_repeats_whatever_the_threads_and_blocks(sampler, threads):
    graph = random_network(400, 50, 3000, 500)
    threads(1)
    walks = sampler()(graph, seed=5)
    assert torch.get_num_threads() == 1
    threads(3)
    assert torch.equal(torch.cat(list(sampler().stream(graph, seed=5, starts_at_once=170))), walks)
    assert not torch.equal(sampler()(graph, seed=6), walks)


@pytest.mark.filterwarnings("ignore:.*use of fork")  # which is what it tests
def test_sampling_in_the_parent_does_not_break_forked_loader_workers():
    graph = random_network(400, 50, 3000, 500)
    expected = VDWalk()(graph, seed=0)
    loader = DataLoader(
        [0, 0],
        collate_fn=lambda seeds: VDWalk()(graph, seed=seeds[0]),
        num_workers=2,
        multiprocessing_context="fork",
        timeout=120,
    )
    assert [torch.equal(walks, expected) for walks in loader] == [True, True]
