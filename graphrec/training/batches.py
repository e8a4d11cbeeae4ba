"""What each step of gradient descent sees: a batch of likes, its negatives, and a graph."""

from collections.abc import Iterator, Sequence
from copy import copy

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import HeteroData

from graphrec.data import RATES, TRUSTS
from graphrec.models import Batch, Model
from graphrec.nn import views
from graphrec.nn.views import REV_RATES
from graphrec.ops.sizes import numbered_sides
from graphrec.ops.sorting import sort_stably
from graphrec.samplers import NegativeSampler
from graphrec.samplers.neighbourhoods import Neighbourhoods

_SAMPLED_BATCH = 16_384


class Batches:
    """One epoch's steps for a model, each as the ``graph`` and ``batch`` that its loss takes::

        for step in Batches(model, graph):
            model.loss(*step).backward()

    A step's graph marks the batch's nodes as seeds, and hides the likes that ``edge_dropout`` and
    ``hide_targets`` ask for. From ``sample_from`` likes on it is a sampled neighbourhood.

    The model's ``batch_by`` says what a batch is. ``"edge"`` draws likes at random, ``"user"``
    keeps a user's together, and ``"sequence"`` those with the same ``batch_key``. ``"time"`` takes
    likes that are consecutive in ``batch_key``, and gives the graph the least of it as ``moment``.
    A model that propagates, shares its negatives and hides no target always takes whole users.

    Args:
        model: One that has been built for ``graph``.
        processes: How many processes share each step, each with a part of its own.
    """

    def __init__(self, model: Model, graph: HeteroData, processes: int = 1) -> None:
        self.model, self.graph, self.processes, settings = model, graph, processes, model.settings
        self.index, is_ranking = graph[RATES].edge_index, model.task == "ranking"
        self.dropout, hides = settings.get("edge_dropout", 0), settings.get("hide_targets", False)
        self.hides = not is_ranking if hides is None else hides
        self.is_sampled = is_sampled(model, model.task, self.index.shape[1])
        self.shared = settings.get("objective") == "softmax" and settings.get("shared_negatives")
        self.by, self.sampler = model.batch_by, None
        if is_ranking and self.shared and "fanouts" in settings and not self.hides:
            self.by = "user"  # who then meets the negatives once an epoch, and not in every step
        if is_ranking and self.shared:  # an item that nobody has liked yet may be new: no negative
            self.liked = views.item_degree(graph).nonzero().flatten()
            self.chance = normalize((views.item_degree(graph)[self.liked] + 1).sqrt(), p=1, dim=0)
            # On the host, since a GPU's running sums differ from run to run.
            self.reach = self.chance.cpu().double().cumsum(0).to(self.chance.device)
        elif is_ranking and "objective" in settings:
            self.sampler = NegativeSampler(self.index, model.sizes[:2])

    def __iter__(self) -> Iterator[tuple[HeteroData, Batch]]:
        return map(self.step, self.parts(None))

    def parts(self, rng: torch.Generator | None) -> Sequence[Tensor]:
        """The positions of the likes in each process's part of each of an epoch's batches."""
        model, count = self.model, self.index.shape[1]
        steps = -(-count // model.batch_size)
        most = max(model.max_steps or steps, count // _SAMPLED_BATCH * self.is_sampled)
        parts = min(min(steps, most) * self.processes, count)

        def shuffled(size: int) -> Tensor:
            return torch.randperm(size, generator=rng, device=self.index.device)

        if self.by == "edge":
            return shuffled(count).tensor_split(parts)
        if self.by == "time":
            order = shuffled(count)
            batches = order[sort_stably(model.batch_key[order])[1]].tensor_split(parts)
            return [batches[at] for at in shuffled(parts).tolist()]
        group = self.index[0] if self.by == "user" else model.batch_key
        groups = int(group.max()) + 1
        part, order = sort_stably(shuffled(groups)[group] * parts // groups)
        return order.split(part.unique_consecutive(return_counts=True)[1].tolist())

    def step(self, edges: Tensor) -> tuple[HeteroData, Batch]:
        users, items = targets = self.index[:, edges]
        negatives, expected = self._negatives(users)
        others = items[:0] if negatives is None else negatives.flatten().clamp(min=0)
        sides = numbered_sides(users, torch.cat([items, others]), self.model.sizes[:2])
        (seed_users, rows), (seed_items, columns) = sides
        if negatives is not None:
            negatives = columns[len(items) :].view(negatives.shape).where(negatives >= 0, -1)
        rating = self.graph[RATES].rating[edges] if "rating" in self.graph[RATES] else None
        batch = Batch(edges, rows, columns[: len(items)], rating, negatives, expected)
        if self.is_sampled:
            return self._neighbourhood(seed_users, seed_items, targets), batch
        graph = copy(self.graph)
        graph["user"].seed, graph["item"].seed = seed_users, seed_items
        if self.dropout or self.hides:
            graph[RATES].edge_mask = self._kept(self.index.shape[1])
            if self.hides:
                graph[RATES].edge_mask.index_fill_(0, edges, False)
        if self.by == "time":
            graph.moment = int(self.model.batch_key[edges].min())
        return graph, batch

    def _kept(self, edges: int) -> Tensor:
        return torch.rand(edges, device=self.index.device) >= self.dropout

    def _negatives(self, users: Tensor) -> tuple[Tensor | None, Tensor | None]:
        if self.model.task != "ranking" or not self.shared:
            return self.sampler.draw(users, self.model.negatives) if self.sampler else None, None
        if self.shared >= len(self.liked):
            return self.liked, None
        points = torch.rand(self.shared, dtype=torch.float64, device=users.device) * self.reach[-1]
        drawn = torch.searchsorted(self.reach, points)
        return self.liked[drawn], self.shared * self.chance[drawn]

    def _neighbourhood(self, users: Tensor, items: Tensor, targets: Tensor) -> HeteroData:
        """The nodes that the seeds and all the seed users' friends reach in the model's layers."""
        model, whole, graph = self.model, self.graph, HeteroData()
        edges = dict(zip((RATES, REV_RATES), views.likes(whole), strict=True))
        friends = views.trust(whole).flipped.rows.select(users)
        hops = (model.fanouts + model.fanouts[-1:] * model.layers)[: model.layers]
        hidden = {RATES: targets, REV_RATES: targets.flip(0)} if self.hides else None
        starts = {"user": torch.cat([users, friends.columns]), "item": items}
        found = Neighbourhoods(edges, hops)(starts, hidden)
        for edge_type, index in found.edge_index.items():
            graph[edge_type].edge_index = index[:, self._kept(index.shape[1])]
            nodes, store = found.nodes[edge_type[2]], graph[edge_type[2]]
            store.num_nodes, store.n_id, store.degree = (
                len(nodes),
                nodes,
                edges[edge_type].degree[nodes],
            )
        seeds, trustees = found.seeds["user"].split([len(users), len(friends.columns)])
        graph["user"].seed, graph["item"].seed = seeds, found.seeds["item"]
        graph["item"].log_popularity = views.log_popularity(whole)[graph["item"].n_id]
        graph[TRUSTS].edge_index = torch.stack([seeds[friends.owners()], trustees])
        return graph


def is_sampled(model: Model, task: str, likes: int) -> bool:
    """Whether a step reads, and so updates, only the nodes that its batch reaches."""
    is_large = likes >= model.settings.get("sample_from", likes + 1)
    return is_large and task == "ranking" and model.settings.get("linear", True)
