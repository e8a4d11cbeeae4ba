"""The arrays that the kernels read and write. Node indices are unsigned, which is quicker."""

from typing import NamedTuple

import numpy as np

OPERATIONS = ("start", "send", "best", "meet", "gather", "project")
START, SEND, BEST, MEET, GATHER, PROJECT = range(len(OPERATIONS))
INPUTS_A_PATH = 3
UNREACHED = 1e-7  # the first-stage score of the most popular item, where no path leads to it


class Program(NamedTuple):
    """The steps, each with an entry in the first arrays, and then the tables that they read."""

    operation: np.ndarray
    source: np.ndarray  # an earlier step, or for a start its signal
    operand: np.ndarray  # a table's first row, a power, a second step or two columns of factors
    size: np.ndarray  # how many nodes to keep, or factors to use
    on_items: np.ndarray
    path: np.ndarray  # the number of the step's feature, or -1
    proposal: np.ndarray  # its weight in the first stage
    ptr: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    factors: np.ndarray  # [items, any]


class Items(NamedTuple):
    features: np.ndarray  # [items, any]
    prior: np.ndarray  # a factor of the first-stage score
    popularity: np.ndarray  # above 0 and at most UNREACHED


class Signals(NamedTuple):
    """Signal ``s`` of user ``u`` is ``nodes`` and ``values`` in the range ``spans[s, :, u]``."""

    spans: np.ndarray  # its last signal is all that the user has seen
    nodes: np.ndarray
    values: np.ndarray


class Network(NamedTuple):
    """One hidden layer beside a linear one."""

    hidden: np.ndarray  # [inputs, units]
    context: np.ndarray  # [context + 1, units], of which the last row is the bias
    output: np.ndarray  # [units]
    linear: np.ndarray  # [inputs]


class Workspace(NamedTuple):
    """One thread's scratch. What has a place for every node is left as it was found."""

    nodes: np.ndarray  # [steps + 1, room]: where each step's messages arrived
    sums: np.ndarray
    squares: np.ndarray
    counts: np.ndarray
    accumulator: np.ndarray  # [nodes, 2]
    total: np.ndarray  # the first-stage score of each item
    slot: np.ndarray  # each item's place among the chosen, or 0; -1 while seen and not chosen
    reached: np.ndarray
    chosen: np.ndarray
    inputs: np.ndarray  # [inputs, slots]
    context: np.ndarray
    scores: np.ndarray
