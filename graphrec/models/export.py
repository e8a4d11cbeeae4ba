"""Exporting a trained model as one of the three scorers that serving knows."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from graphrec.data import RATES
from graphrec.models.device_scores import DeviceState
from graphrec.models.fallback import fallback_scores
from graphrec.nn import CosineDecoder, views
from graphrec.serving.scorers import FactorScorer, Fallback, NetworkScorer, Scorer
from graphrec.serving.trained_model import Arrays, TrainedModel


def as_factors(model: Any, graph: HeteroData, **options: Any) -> Scorer:
    """A scorer that multiplies the states ``"user"`` and ``"item"``, and needs no torch."""
    return exported(FactorScorer, model, graph, **options)


def as_network(model: Any, graph: HeteroData, **options: Any) -> Scorer:
    """A scorer that runs the model's own ``score``."""
    options.setdefault("tile_shape", (64, 1024))
    return exported(NetworkScorer, model, graph, **options)


@torch.no_grad()
def exported(
    cls: type[Scorer],
    model: Any,
    graph: HeteroData,
    fallback: Sequence[Tensor] | None = None,
    **options: Any,
) -> Scorer:
    """Run the model over the whole graph. ``options`` replace those of :class:`Scorer`.

    By default a newcomer's state comes from a regression on their edges, and then from the model's
    own ``fold_in(state, profiles)`` if it has one.
    """
    state, bounds = model.eval()(graph), None
    if model.task == "rating":
        bounds = float(graph[RATES].rating.min()), float(graph[RATES].rating.max())
    fallback = fallback or fallback_scores(model, graph, state)
    if model.needs_time:
        state |= {f"event_{name}": part for name, part in views.timeline(graph)._asdict().items()}
    has_bias = isinstance(getattr(model, "decoder", None), CosineDecoder)
    usual: dict[str, Any] = {
        "fold_in": ("regression",) * ("user" in state) + ("network",) * hasattr(model, "fold_in"),
        "embedding": ("", None, -1 if has_bias else None),
    }
    device = graph[RATES].edge_index.device
    return cls(
        model=trained_model(model, device),
        state=DeviceState(_stored(state)) if device.type == "cuda" else as_arrays(state),  # type: ignore[arg-type]
        fallback=Fallback(**as_arrays(dict(zip(Fallback._fields, fallback, strict=True)))),
        bounds=bounds,
        **usual | options,
    )


def trained_model(model: Any, device: torch.device) -> TrainedModel:
    from graphrec.models.registry import name_of  # which needs every model first

    settings = {name: value for name, value in model.settings.items() if name != "members"}
    trained = TrainedModel(name_of(type(model)), repr(model), settings, model.sizes, model.task)
    trained.module, trained.device = model, device
    return trained


def as_arrays(tensors: dict[str, Tensor]) -> Arrays:
    return {name: x.cpu().numpy() for name, x in _stored(tensors).items()}


def _stored(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        name: (x.float() if x.is_floating_point() else x).detach().contiguous()
        for name, x in tensors.items()
    }
