from collections.abc import Mapping

import pandas as pd


class Evaluation(dict[str, float]):
    """Figures by name, such as ``"rmse"`` or ``"ndcg@10"``.

    Attributes:
        counts: How many rows and users lie behind the figures.
        per_user: The figures of each user, by raw id, for paired tests.
    """

    def __init__(
        self, figures: Mapping[str, float], counts: Mapping[str, int], per_user: pd.DataFrame
    ) -> None:
        super().__init__(figures)
        self.counts, self.per_user = dict(counts), per_user

    def __str__(self) -> str:
        lines = {name: f"{value:.4f}" for name, value in self.items()}
        lines |= {name: f"{count:,}" for name, count in self.counts.items()}
        width = max(map(len, lines))
        return "\n".join(f"{name:<{width}}  {value}" for name, value in lines.items())
