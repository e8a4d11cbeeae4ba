"""The paths of a graph whose events have an order, or times."""

import numpy as np

from graphrec.data import RATES
from graphrec.models.paths.builder import Builder
from graphrec.models.paths.matrices import times
from graphrec.ops.csr import Csr
from graphrec.ops.pruned import successors
from graphrec.ops.sorting import sort_stably
from graphrec.serving.paths import popularity
from graphrec.serving.paths.plan import LIKES

_SOON = 0.8 ** np.arange(12)  # what it counts to come one place later, two places, and so on
_LATER = 0.9 ** np.arange(24)


def add_sequences(paths: Builder) -> None:
    """What comes next, soon after, and shortly before."""
    sequences, degree = paths.histories(by_time=True)[0], paths.degree
    backwards = Csr(sequences.ptr[-1] - sequences.ptr[::-1], sequences.columns[::-1])
    faded = [paths.start(LIKES, half_life=each) for each in paths.half_lives]
    for name, rows, weights, phrase in (
        ("next", sequences, _SOON[:1], "those who liked {} liked {} next"),
        ("soon", sequences, _SOON, "those who liked {} liked {} soon after"),
        ("before", backwards, _SOON, "those who liked {} had just liked {}"),
    ):
        scale = degree**-0.3 * popularity.untied(len(degree))
        table = successors(rows, weights, scale, paths.neighbours)
        paths.table(name, times(table, degree**-0.6, None), phrase)
        for source in *faded, paths.start(LIKES):
            paths.send(source, name, "order")
    for total in paths.tables["soon"].sum(0), paths.tables["before"].sum(0):
        paths.item_feature(np.log(total + 0.01), "order")
    if not faded:
        return

    last, recent, _ = faded
    for source, first, second in (
        (last, "next", "next"),
        (last, "soon", "alike"),
        (recent, "soon", "soon"),
    ):
        paths.send(paths.best(paths.send(source, first)), second, "order")
    paths.send(paths.best(paths.send(recent, "fans"), power=2), "liked", "order")
    flow = successors(sequences, _LATER, popularity.untied(len(degree)), 2 * paths.neighbours)
    flow = times(flow, degree**-0.5, degree**-0.5).sqrt()
    right = paths.singular(flow, paths.rank // 2)[0]
    paths.factors("flow", flow @ right, right, "items like {} lead on to {}")
    for source in faded:
        paths.project(source, "flow", paths.rank // 2, "order")
    paths.project(recent, "flow", paths.rank // 16, "order")
    places = np.bincount(sequences.columns, np.log1p(sequences.places()), len(degree))
    paths.item_feature(places / degree, "order")  # some items come early, and some late


def add_trends(paths: Builder) -> None:
    """What is popular lately, which says something only of what follows all the events."""
    events = paths.graph[RATES]
    time, order = (each.numpy() for each in sort_stably(events.time))
    paths.state["event_time"] = time
    if paths.plan.cut == "time":
        paths.state["event_item"] = item = events.edge_index[1].numpy()[order].astype(np.int32)
        paths.state |= popularity.trends(item, time, len(paths.degree))
        paths.start(popularity.TRENDING, kind="time")
