from graphrec.models.factorization.base import Factorization


class BasicMF(Factorization):
    """Matrix factorisation without biases. By default it factorises around the mean rating."""

    biases: bool = False
