"""Whole requests. A user's result depends on nothing but their own signals."""

import numpy as np

from graphrec.ops.jit import helper, kernel
from graphrec.ops.lookup import row_holds
from graphrec.ops.paths.features import choose, describe, describe_user, propose
from graphrec.ops.paths.layout import Items, Network, Program, Signals, Workspace
from graphrec.ops.paths.steps import follow
from graphrec.ops.simd import SIMD_WIDTH, fill, greater, load, store


@kernel
def serve(
    program: Program,
    items: Items,
    network: Network,
    signals: Signals,
    work: Workspace,
    exclude: tuple[np.ndarray, np.ndarray],
    asked: tuple[np.ndarray, np.ndarray, np.ndarray],
    out: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    start: int,
    stop: int,
) -> None:
    """Serve a range of users.

    Args:
        exclude: For each user, ascending items that need no score.
        asked: For each user, a range of the items that follow, and where its scores go.
        out: Each user's chosen items and their scores, with room for the candidates and as many
            seen items; the scores asked for; and, unless they are empty, the inputs and context.
    """
    (ranges, wanted, offsets), (chosen, scores, answers, inputs, context) = asked, out
    keep, totals, slot = chosen.shape[1] // 2, work.total, work.slot
    for user in range(start, stop):
        seen = signals.nodes[signals.spans[-1, 0, user] : signals.spans[-1, 1, user]]
        for item in seen:
            slot[item] = -1
        follow(program, signals, user, work)
        reached = propose(program, items, work)
        count = candidates = choose(work, reached, keep)
        weakest = np.float32(np.inf if candidates else 1)
        for at in range(1, candidates + 1):
            weakest = min(weakest, totals[work.chosen[at]])
        # Every seen item counts towards the limit, so that what is excluded changes nothing.
        room = keep
        for item in seen:
            if totals[item] >= weakest and room:
                room -= 1
                if not len(inputs) and not row_holds(exclude[0], exclude[1], user, item):
                    count += 1
                    work.chosen[count], slot[item] = item, count
        describe(program, items, work, candidates, count)
        describe_user(items, work, seen)
        if len(inputs):
            for at in range(count):
                work.scores[at + 1] = totals[work.chosen[at + 1]]
                for column in range(inputs.shape[2]):
                    inputs[user, at, column] = work.inputs[column, at + 1]
            for column in range(context.shape[1]):
                context[user, column] = work.context[column]
        else:
            _score(network, work, count)
        lowest = np.float32(0)
        for at in range(1, count + 1):
            if at <= candidates and (at == 1 or work.scores[at] < lowest):
                lowest = work.scores[at]
            if not row_holds(exclude[0], exclude[1], user, work.chosen[at]):
                chosen[user, at - 1], scores[user, at - 1] = work.chosen[at], work.scores[at]
        for at in range(candidates + 1, count + 1):  # none may fall among the items not chosen
            work.scores[at] = scores[user, at - 1] = max(work.scores[at], lowest)
        for at in range(ranges[0, user], ranges[1, user]):
            item, score = wanted[at], work.scores[max(slot[wanted[at]], 0)]
            if slot[item] <= 0:
                share = max(totals[item], items.popularity[item]) / weakest
                score = lowest - np.float32(0.01) + np.log(min(share, np.float32(1)))
            answers[offsets[user] + at] = score
        for item in work.reached[:reached]:
            totals[item] = 0
        for item in work.chosen[1 : count + 1]:
            slot[item] = 0
        for item in seen:
            slot[item] = 0


@helper
def _score(network: Network, work: Workspace, count: int) -> None:
    """Sixteen items and four units at a time, which then stay in registers."""
    inputs, weights, output, zero = work.inputs, network.hidden, network.output, fill(0.0)
    bias = network.context[-1].copy()
    for row in range(len(work.context)):
        for unit in range(len(bias)):
            bias[unit] += work.context[row] * network.context[row, unit]
    for first in range(1, count + 1, SIMD_WIDTH):
        score = zero
        for row in range(len(inputs)):
            score += fill(network.linear[row]) * load(inputs, (row, first))
        for unit in range(0, len(bias), 4):
            a, b = fill(bias[unit]), fill(bias[unit + 1])
            c, d = fill(bias[unit + 2]), fill(bias[unit + 3])
            for row in range(len(inputs)):
                x = load(inputs, (row, first))
                a += x * fill(weights[row, unit])
                b += x * fill(weights[row, unit + 1])
                c += x * fill(weights[row, unit + 2])
                d += x * fill(weights[row, unit + 3])
            score += greater(a, zero) * fill(output[unit])
            score += greater(b, zero) * fill(output[unit + 1])
            score += greater(c, zero) * fill(output[unit + 2])
            score += greater(d, zero) * fill(output[unit + 3])
        store(work.scores, (first,), score)
