from typing import ClassVar

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from graphrec.models.temporal.drift_lstm import DriftLSTM


class RRN(DriftLSTM):
    """Recurrent recommender networks (Wu et al., 2017), for ranking.

    It is :class:`DriftLSTM` with the published inputs, no attention and a fixed item bias.
    """

    attends: ClassVar = False

    input_width: PositiveInt | None = 10
    trend: bool = False
    learning_rate: PositiveFloat = 0.01
    network_rate: PositiveFloat = 0.5
    shrinkage: NonNegativeFloat = 5.0
