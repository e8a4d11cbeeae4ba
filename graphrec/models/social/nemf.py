from graphrec.models.social.armf import ARMF


class NEMF(ARMF):
    """ARMF without its matrix ``W``. Under Gibbs sampling, that is an isotropic prior."""

    bilinear: bool = False
