import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from graphrec.data import TRUSTS, Sizes
from graphrec.models.factorization.base import Factorization
from graphrec.models.factorization.social_prior import Neighbours
from graphrec.ops import edge_dot, row_overlaps


class SocialRec(Factorization):
    r"""Ratings and trust are factorised with the same user vectors (SoRec; Ma et al., 2008).

    The published term is :math:`\sum_{u \to v} (c_{uv} - p_u^\top z_v)^2`, with a second table
    :math:`z` and :math:`c_{uv} = t_{uv} \sqrt{in_v / (out_u + in_v)}`. It draws together users
    who trust the same people, so under Gibbs sampling those users set each other's prior.

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each ``[nodes, width]`` with the biases.
    """

    needs = (TRUSTS,)

    def build(self, sizes: Sizes) -> None:
        super().build(sizes)
        if self.descends:
            self.trustee = nn.Parameter(0.05 * torch.randn(sizes.users, self.factors))

    def neighbours(self, graph: HeteroData) -> list[Neighbours]:
        trust, users = graph[TRUSTS].edge_index, self.sizes.users
        if not self.descends:
            pairs, shared = row_overlaps(trust, (users, users), keep=25, sample=200)
            return [Neighbours(pairs.to(trust.device), shared.to(trust.device))]
        given, received = (end.bincount()[end] for end in trust)
        return [
            Neighbours(
                trust, graph[TRUSTS].get("weight", 1.0) * (received / (given + received)).sqrt()
            )
        ]

    def social_penalty(self) -> Tensor:
        assert self.social_edges.weight is not None
        products = edge_dot(self.social_edges, self.trustee, self.user)
        return (products - self.social_edges.weight).square().sum()
