from graphrec.models.temporal.drift_lstm import DriftLSTM


class RRN(DriftLSTM):
    r"""Recurrent recommender networks (Wu et al., 2017), for ranking.

    .. math:: s_{uit} = h_{ut}^\top h_{it} + U_u^\top V_i + b_i

    It is :class:`DriftLSTM` with the published inputs and a fixed item bias, and with neither
    smoothing nor attention.

    Shapes: as for :class:`DriftLSTM`.
    """

    attends = False

    factors = 32
    layers = 0
    temperature = None
    taste_weight = 1.0
    initial_scale = 0.02
    shared_negatives = 256
    input_width = 10
    trend = False
    learning_rate = 0.01
    network_rate = 0.5
    shrinkage = 5.0
