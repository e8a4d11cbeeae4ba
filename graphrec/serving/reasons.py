"""Finding the edges that move a score: the score with and without each."""

import numpy as np

from graphrec.ops.csr import Csr
from graphrec.serving.catalogue import Catalogue, TrainingEdges
from graphrec.serving.explanation import Node, Reason
from graphrec.serving.profiles import Person, Profiles
from graphrec.serving.scorers import Scorer

_MOST_EDGES = 1000  # of each kind
_ENTRIES_AT_ONCE = 1 << 20
_NEGLIGIBLE = 1e-6


def find_reasons(
    scorer: Scorer, catalogue: Catalogue, edges: TrainingEdges, user: int, item: int, k: int
) -> list[Reason]:
    """The ``k`` edges that move a known pair's score most, in either direction."""
    profile, facts = edges.profiles.select(np.array([user])), edges.neighbours
    ids = {"user": catalogue.users, "item": catalogue.items, "entity": edges.entities}
    own, friends = profile.items.columns, profile.friends.columns

    def node(kind: str, index: int) -> Node:
        return kind, ids[kind].raw[[index]].item()

    def has(at: int) -> tuple[Node, str, Node]:
        name = "likes" if scorer.bounds is None else f"gave {profile.rating[at]:g} to"
        return node("user", user), name, node("item", own[at])

    def fact(subject: int, entry: int) -> tuple[Node, str, Node]:
        inverse, name = divmod(int(edges.relation[entry]), len(edges.relations))
        ends = node("item", subject), node("entity", facts.columns[entry])
        return ends[inverse], str(edges.relations.raw[name]), ends[1 - inverse]

    by_item, by_friend = _edge_effects(scorer, profile._replace(person=Person(user)), item)
    entries = facts.locate(np.array([item])).columns[:_MOST_EDGES]
    around = facts.columns[entries]
    scores = scorer.with_facts(user, item, _leaving_out(around, np.arange(-1, len(around))))
    effects = np.concatenate([by_item, by_friend, scores[0] - scores[1:]])
    chosen = np.argsort(-abs(effects), kind="stable")[:k]
    chosen = chosen[abs(effects[chosen]) > _NEGLIGIBLE]

    reasons, theirs = [], facts.locate(own)
    for at in chosen[np.argsort(-effects[chosen], kind="stable")].tolist():
        effect = float(effects[at])
        if at < len(own):
            reasons.append(Reason("item", node("item", own[at])[1], effect, [has(at)]))
        elif (at := at - len(own)) < len(friends):
            friend = node("user", friends[at])
            path = [(node("user", user), "trusts", friend)]
            if item in edges.profiles.items.select(friends[[at]]).columns:
                path.append((friend, "has", node("item", item)))
            reasons.append(Reason("friend", friend[1], effect, path))
        else:
            entity, path = around[at - len(friends)], [fact(item, entries[at - len(friends)])]
            # The path starts from the user's weightiest item that is, or is next to, the entity.
            shared = np.flatnonzero(facts.columns[theirs.columns] == entity)
            itself = np.flatnonzero(np.isin(own, edges.links[0, edges.links[1] == entity]))
            if len(itself):
                first = has(itself[0])
                path = [first, (first[2], "is", node("entity", entity)), *path]
            elif len(shared):
                best = shared[by_item[theirs.owners()[shared]].argmax()]
                source = theirs.owners()[best]
                path = [has(source), fact(own[source], theirs.columns[best]), *path]
            reasons.append(Reason("fact", node("entity", entity)[1], effect, path))
    return reasons


def _edge_effects(scorer: Scorer, profile: Profiles, item: int) -> list[np.ndarray]:
    """How far the score falls without each of a user's items, and without each friend."""
    own, friends = profile.items.columns, profile.friends.columns
    tried = np.arange(len(own))
    if len(own) > _MOST_EDGES and (vectors := scorer.unit_vectors("item")) is not None:
        tried = abs(vectors[own] @ vectors[item]).argsort()
    # The edges are numbered items first, and -1 leaves out none.
    of_friends = len(own) + np.arange(len(friends))[:_MOST_EDGES]
    left_out, scores = np.concatenate([[-1], tried[-_MOST_EDGES:], of_friends]), []
    step = min(256, _ENTRIES_AT_ONCE // (len(own) + len(friends) + 1) + 1)
    for part in np.split(left_out, range(step, len(left_out), step)):
        ptr, kept = _leaving_out(np.arange(len(own)), part)
        others = _leaving_out(friends, part - len(own))
        variants = Profiles(Csr(ptr, own[kept]), profile.rating[kept], others, profile.person)
        scores.append(scorer.folded_in(variants).tile(np.arange(len(part)), np.array([item])))
    found, effects = np.concatenate(scores)[:, 0], np.zeros(len(own) + len(friends))
    effects[left_out[1:]] = found[0] - found[1:]
    return np.split(effects, [len(own)])


def _leaving_out(values: np.ndarray, places: np.ndarray) -> Csr:
    """For each place, a row of all the values but the one there."""
    whole = Csr(len(values) * np.arange(len(places) + 1), np.tile(values, len(places)))
    return whole.keep((np.arange(len(values)) != places[:, None]).ravel())
