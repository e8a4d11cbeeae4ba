"""What a recommender remembers of its training."""

import numpy as np
import pydantic

from graphrec.tables.likes import usual_threshold


class Trial(pydantic.BaseModel):
    """One candidate of ``fit("auto")`` or of a blend."""

    model: str
    figure: float | None = None  # on validation data; none if it was not tried
    weight: float = 0.0  # in the result
    note: str = ""


class Verdict(pydantic.BaseModel):
    """What one kind of side information added on validation data."""

    gain: float | None = None  # as a share of the figure without it; none if it was not tried
    z: float | None = None  # that gain in paired standard errors

    @property
    def helped(self) -> bool:
        return self.z is not None and self.z > 2

    def __str__(self) -> str:
        if self.z is None:
            return "not tried"
        said = "helped" if self.helped else "did not clearly help"
        return f"{said} ({self.gain:+.1%}, {self.z:+.1f} standard errors)"


class Choice(pydantic.BaseModel):
    """What ``fit("auto")`` tried and chose."""

    metric: str
    figure: float | None
    trials: list[Trial]
    verdicts: dict[str, Verdict] = {}  # by "trust", "knowledge" and "time", where the data has them

    def __str__(self) -> str:
        lines = [f"{self.metric:>8}  {'weight':>6}  model"]
        for trial in self.trials:
            figure = "" if trial.figure is None else f"{trial.figure:.4f}"
            weight = f"{trial.weight:.3g}" if trial.weight else ""
            lines.append(f"{figure:>8}  {weight:>6}  {trial.model}  {trial.note}".rstrip())
        if self.figure is not None and sum(trial.weight > 0 for trial in self.trials) > 1:
            lines.append(f"{self.figure:8.4f}  {'':6}  the blend")
        return "\n".join(lines + [f"{name}: {each}" for name, each in self.verdicts.items()])


class Training(pydantic.BaseModel):
    """How a model was fitted.

    Attributes:
        min_rating: The least rating that was a like, if there were ratings.
        zero_is_unrated: Whether rows rated 0 were left out of a rating task.
        counts_every_row: The rule of files of format 1: with no ``min_rating`` every
            row is a like, whatever its weight or rating.
    """

    seed: int
    min_rating: float | None
    history: list[dict[str, int | float]]
    choice: Choice | None = None
    interrupted: bool = False
    zero_is_unrated: bool = False
    counts_every_row: bool = False

    def like_threshold(self, rating: np.ndarray) -> float:
        """The least of some later ratings that is a like. NaN is no rating."""
        if self.min_rating is not None:
            return self.min_rating
        rating = rating[~np.isnan(rating)]
        if self.counts_every_row:
            return 1.0 if np.isin(rating, (-1, 0, 1)).all() else float(rating.min())
        return usual_threshold(float(rating.max(initial=0)))
