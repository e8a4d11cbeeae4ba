from graphrec.models.factorization.base import Factorization


class BasicMF(Factorization):
    r"""Matrix factorisation without biases (Salakhutdinov and Mnih, 2008).

    .. math:: \hat r_{ui} = p_u^\top q_i

    By default it factorises around the mean rating.

    Shapes: a graph in; ``"user"`` and ``"item"`` out, each ``[nodes, width]`` with the biases.
    """

    biases = False
