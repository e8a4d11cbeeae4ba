import pytest
import torch
from torch.nn.functional import normalize

from graphrec import InputError
from graphrec.ops import Rows, SkipGram, nearest_neighbours, row_overlaps, top_k, top_k_dot


def rows_of(mask):
    return Rows.from_pairs(*mask.nonzero().T, len(mask))


def by_sorting(scores, excluded, k):
    best = scores.masked_fill(excluded, -torch.inf).sort(dim=1, descending=True, stable=True)
    return best.values[:, :k], best.indices.where(best.values > -torch.inf, -1)[:, :k]


@pytest.mark.parametrize("k", [1, 10, 500])
@pytest.mark.parametrize("tile_shape", [(1, 1000), (7, 33), (100, 16)])
def test_top_k_is_a_stable_sort_whatever_the_tile(k, tile_shape):
    scores = torch.randint(6, (20, 130)).float()
    excluded = torch.rand(20, 130) < torch.linspace(0, 1, 20)[:, None]
    found = top_k(scores, scores.shape, k, exclude=rows_of(excluded), tile_shape=tile_shape)
    torch.testing.assert_close(found, by_sorting(scores, excluded, k))


@pytest.mark.parametrize(("users", "items", "width"), [(900, 1500, 5), (1, 70, 64), (13, 5, 1)])
def test_top_k_of_products(users, items, width):
    queries, keys = (torch.randint(-9, 9, (count, width)).float() for count in (users, items))
    excluded = torch.rand(users, items) < 0.3
    found = top_k_dot(queries, keys, 20, exclude=rows_of(excluded))
    torch.testing.assert_close(found, by_sorting(queries @ keys.T, excluded, 20))


@pytest.mark.parametrize("score", [0.0, 1.0, -3.5])
def test_demoted_columns_lose_every_tie(score):
    demoted = rows_of(torch.tensor([[True, False, True, False]]))
    assert top_k(torch.full((1, 4), score), (1, 4), 3, demote=demoted)[1].tolist() == [[1, 3, 0]]


def test_nearest_neighbours_are_others_by_cosine():
    vectors, among = torch.randn(200, 8), torch.rand(200) < 0.5
    cosine = normalize(vectors) @ normalize(vectors).T
    expected = by_sorting(cosine, torch.eye(200).bool() | ~among, 5)[1]
    assert torch.equal(nearest_neighbours(vectors, 5, among=among), expected)
    assert nearest_neighbours(vectors[:2], 5).tolist() == [[1, -1], [0, -1]]


def test_clustered_search_finds_most_of_the_exact_neighbours():
    vectors = torch.randn(20_000, 4)
    exact, near = (
        nearest_neighbours(vectors, 10),
        nearest_neighbours(vectors, 10, exact_up_to=15_000),
    )
    assert 0.9 < (near[:, :, None] == exact[:, None]).any(2).float().mean() < 1


def test_overlaps_are_the_product_with_the_transpose():
    matrix = (torch.rand(40, 30) < 0.2).float()
    shared = (matrix @ matrix.T).fill_diagonal_(0)
    pairs, counts = row_overlaps(matrix.nonzero().T, (40, 30), min_shared=2)
    assert torch.equal(torch.zeros(40, 40).index_put_(tuple(pairs), counts), shared * (shared >= 2))

    pairs, _ = row_overlaps(matrix.nonzero().T, (40, 30), keep=3)
    strength = shared / matrix.sum(1).clamp(min=1).sqrt()
    kept = torch.zeros(40, 40).index_put_(tuple(pairs), strength[tuple(pairs)])
    assert pairs[0].bincount().max() == 3
    torch.testing.assert_close(kept.topk(3).values, strength.topk(3).values)


def test_a_column_in_every_row_is_sampled_or_refused():
    entries = torch.stack([torch.arange(300_000), torch.zeros(300_000).long()])
    assert row_overlaps(entries, (300_000, 1), keep=2, sample=10)[0].shape == (2, 600_000)
    with pytest.raises(InputError, match="needs about 7,200.0 GB"):
        row_overlaps(entries, (300_000, 1))


def test_skip_gram_separates_communities_and_repeats():
    walks = torch.randint(20, (3000, 12)) + 20 * torch.randint(5, (3000, 1))
    walks[::3, 6:] = -1
    vectors = SkipGram(100, 10, seed=1).train(walks).vectors
    assert (nearest_neighbours(vectors, 10) // 20 == torch.arange(100)[:, None] // 20).all()
    assert torch.equal(vectors, SkipGram(100, 10, seed=1).train(walks).vectors)
    with pytest.raises(InputError):
        SkipGram(50).train(walks)
