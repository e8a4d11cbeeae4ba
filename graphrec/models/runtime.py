"""What serving asks of a model's module, with arrays in and out; see ``TrainedModel.run``."""

from typing import Any

import numpy as np
import torch
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Sizes
from graphrec.data.timeline import Timeline
from graphrec.errors import InputError
from graphrec.models.base import Model
from graphrec.models.device_scores import DeviceState, top_lists
from graphrec.models.export import as_arrays
from graphrec.models.objectives import State
from graphrec.models.registry import find_model
from graphrec.serving.profiles import Profiles
from graphrec.serving.scorers import Fallback, Lists, Scorer
from graphrec.serving.trained_model import Arrays, TrainedModel
from graphrec.torch_state import seeded, usual_defaults


@usual_defaults()
def restore(trained: TrainedModel) -> Model:
    members = {"members": [each.module for each in trained.members]} if trained.members else {}
    model = find_model(trained.name, may_import=False).inheriting(trained.settings | members)
    model.sizes, model.task = Sizes(*trained.sizes), trained.task
    with seeded(torch.device("cpu"), 0):
        model.build(model.sizes)
    try:
        model.load_state_dict(as_tensors(trained, trained.weights or {}), assign=True)
    except RuntimeError as error:
        raise InputError(f"the saved weights do not fit {trained.name}: {error}") from None
    return model.to(trained.device).eval()


def has_own_score(trained: TrainedModel) -> bool:
    return find_model(trained.name, may_import=False).score is not Model.score


def weights(trained: TrainedModel) -> Arrays:
    return {name: each.cpu().numpy() for name, each in trained.module.state_dict().items()}


def as_tensors(trained: TrainedModel, arrays: Arrays) -> State:
    if isinstance(arrays, DeviceState):
        return arrays.tensors
    return {name: torch.from_numpy(each).to(trained.device) for name, each in arrays.items()}


@usual_defaults()
@torch.no_grad()
def scores(trained: TrainedModel, method: str, state: State, *pair: np.ndarray) -> np.ndarray:
    ends = (torch.from_numpy(end).to(trained.device) for end in pair)
    return getattr(trained.module, method)(state, *ends).float().cpu().contiguous().numpy()


@usual_defaults()
def top(_: TrainedModel, scorer: Scorer, *request: Any) -> Lists:
    return top_lists(scorer, *request)


@usual_defaults()
@torch.no_grad()
def fold_in(trained: TrainedModel, state: Arrays, profiles: Profiles) -> Arrays:
    return as_arrays(trained.module.fold_in(as_tensors(trained, state), profiles))


@usual_defaults()
def state_at(
    trained: TrainedModel, state: Arrays, moment: int | None, later: Arrays | None
) -> tuple[Arrays, Fallback]:
    """A model over time, run again on its saved events and any ``later`` ones."""
    events = {name: state[f"event_{name}"] for name in Timeline._fields}
    if later is not None:
        events = {name: np.concatenate([own, later[name]]) for name, own in events.items()}
    user, item, time, rating = as_tensors(trained, events).values()
    graph = HeteroData()
    graph["user"].num_nodes, graph["item"].num_nodes = trained.sizes[:2]
    graph[RATES].update({"edge_index": torch.stack([user, item]), "time": time, "rating": rating})
    graph.moment = moment
    scorer = trained.module.export(graph)
    return dict(scorer.state), scorer.fallback
