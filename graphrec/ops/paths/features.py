"""From one user's messages to their candidates, and to the ranker's inputs for each.

The chosen items have slots from 1: first the candidates, then any seen items that are as good.
Slot 0 takes what arrives anywhere else, which spares the loops a branch.
"""

import numpy as np

from graphrec.ops.jit import helper
from graphrec.ops.paths.layout import GATHER, INPUTS_A_PATH, PROJECT, Items, Program, Workspace
from graphrec.ops.paths.steps import spread_out
from graphrec.ops.selection import keep_highest
from graphrec.ops.simd import SIMD_WIDTH, fill, greater, load, prefetch, root, store, total

_TINY = np.float32(1e-30)


@helper
def propose(program: Program, items: Items, work: Workspace) -> int:
    """Sum the paths into ``total``, each divided by its highest. The number of items reached."""
    reached, totals, slot, count = work.reached, work.total, work.slot, np.uint64(0)
    for step in range(len(program.operation)):
        if program.proposal[step] == 0:
            continue
        nodes, sums, highest = work.nodes[step], work.sums[step], np.float32(0)
        for at in range(work.counts[step]):
            if sums[at] > highest and slot[nodes[at]] == 0:
                highest = sums[at]
        if highest < _TINY:
            continue
        weight = program.proposal[step] / highest
        for at in range(work.counts[step]):
            reached[count] = node = nodes[at]
            before = totals[node]
            count += np.uint64(before == 0)
            totals[node] = before + max(weight * sums[at], _TINY)
    for node in reached[:count]:
        totals[node] = totals[node] * items.prior[node] + items.popularity[node]
    return int(np.int64(count))


@helper
def choose(work: Workspace, reached: int, keep: int) -> int:
    """Give slots to the ``keep`` best unseen items. Their number."""
    nodes, values, totals, slot = work.nodes[-1], work.sums[-1], work.total, work.slot
    for at in range(reached):
        nodes[at] = node = work.reached[at]
        values[at] = totals[node] * (slot[node] == 0)
    count = keep_highest(nodes, values[:reached], keep)
    for at in range(count):
        work.chosen[at + 1], slot[nodes[at]] = nodes[at], at + 1
    return count


@helper
def describe(program: Program, items: Items, work: Workspace, candidates: int, count: int) -> None:
    """Fill ``inputs`` for ``count`` chosen items, on the scale of the first ``candidates``."""
    inputs, slot = work.inputs, work.slot
    for step in range(len(program.operation)):
        path = program.path[step]
        if path < 0:
            continue
        first = INPUTS_A_PATH * path
        sums, second = inputs[first, : count + 1], inputs[first + 2, : count + 1]
        if program.operation[step] == PROJECT:
            _project(program, step, work, sums, second)
        else:
            if program.operation[step] == GATHER:
                _gather(program, step, work, sums, second)
            else:
                for at in range(len(sums)):
                    sums[at] = second[at] = 0
                nodes, arrived, squares = work.nodes[step], work.sums[step], work.squares[step]
                for at in range(work.counts[step]):
                    place = np.uint32(max(slot[nodes[at]], 0))
                    sums[place], second[place] = arrived[at], squares[at]
            for at in range(1, count + 1, SIMD_WIDTH):
                store(inputs, (first + 2, at), root(load(inputs, (first + 2, at))))
        work.context[path] = _scale(inputs, first, candidates, count)
    first = len(inputs) - items.features.shape[1]
    for at in range(1, count + 1):
        for column in range(items.features.shape[1]):
            inputs[first + column, at] = items.features[work.chosen[at], column]


@helper
def describe_user(items: Items, work: Workspace, seen: np.ndarray) -> None:
    """The context ends in the mean features of the user's items, and the log of their number."""
    means = work.context[-1 - items.features.shape[1] :]
    for column in range(items.features.shape[1]):
        summed = np.float32(0)
        for item in seen:
            summed += items.features[item, column]
        means[column] = summed / max(len(seen), 1)
    means[-1] = np.log1p(len(seen))


@helper
def _scale(inputs: np.ndarray, row: int, candidates: int, count: int) -> float:
    """Turn a path's two raw rows into its three inputs. The log of its strength for this user."""
    summed = highest = second_highest = np.float32(0)
    for at in range(1, candidates + 1):
        summed += abs(inputs[row, at])
        highest = max(highest, abs(inputs[row, at]))
        second_highest = max(second_highest, abs(inputs[row + 2, at]))
    to_mean = to_highest = to_second = zero = fill(0.0)
    if highest >= _TINY:
        to_mean, to_highest = fill(3 * candidates / summed), fill(1 / highest)
        to_second = fill(1 / max(second_highest, _TINY))
    # In whole vectors, since a loop's scalar remainder would round differently.
    for at in range(1, count + 1, SIMD_WIDTH):
        x, one = load(inputs, (row, at)), fill(1.0)
        size = greater(x, zero - x)
        sign = x / greater(size, fill(_TINY))
        store(inputs, (row, at), x * to_highest)
        store(inputs, (row + 1, at), sign * (root(root(one + size * to_mean)) - one))
        store(inputs, (row + 2, at), load(inputs, (row + 2, at)) * to_second)
    return np.log(highest) if highest >= _TINY else 0.0


@helper
def _gather(
    program: Program, step: int, work: Workspace, sums: np.ndarray, squares: np.ndarray
) -> None:
    ptr, columns, values = program.ptr[program.operand[step, 0] :], program.columns, program.values
    spread_out(program.source[step], work, 1.0)
    accumulator, chosen = work.accumulator, work.chosen
    sums[0] = squares[0] = 0
    for at in range(1, len(sums)):
        if at + 2 < len(sums):
            for ahead in range(ptr[chosen[at + 2]], ptr[chosen[at + 2] + 1], 16):
                prefetch(columns, (ahead,))
                prefetch(values, (ahead,))
        summed = squared = np.float32(0)
        for entry in range(np.uint64(ptr[chosen[at]]), np.uint64(ptr[chosen[at] + 1])):
            message = accumulator[columns[entry], 0] * values[entry]
            summed += message
            squared += message * message
        sums[at], squares[at] = summed, squared
    spread_out(program.source[step], work, 0.0)


@helper
def _project(
    program: Program, step: int, work: Workspace, products: np.ndarray, cosines: np.ndarray
) -> None:
    factors, source, width = program.factors, program.source[step], program.size[step]
    (left, right), taste, chosen = program.operand[step], np.zeros(width, np.float32), work.chosen
    for at in range(work.counts[source]):
        node, x = work.nodes[source, at], fill(work.sums[source, at])
        for column in range(0, width, SIMD_WIDTH):
            added = x * load(factors, (node, left + column))
            store(taste, (column,), load(taste, (column,)) + added)
    products[0] = cosines[0] = 0
    for at in range(1, len(products)):
        product = square = fill(0.0)
        for column in range(0, width, SIMD_WIDTH):
            prefetch(factors, (chosen[min(at + 3, len(products) - 1)], right + column))
            vector = load(factors, (chosen[at], right + column))
            product += vector * load(taste, (column,))
            square += vector * vector
        products[at] = total(product)
        cosines[at] = products[at] / np.sqrt(total(square) + _TINY)
