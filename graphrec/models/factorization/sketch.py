import torch
from torch import Tensor


class ProductSketch:
    """The mean of many products ``left @ right.T``, kept at a fixed rank.

    Factors rotate between Gibbs samples, so their own mean would be useless; the mean of their
    products is not. Truncation is least harmful where the importance of rows is high.
    """

    def __init__(self, rank: int, left_importance: Tensor, right_importance: Tensor) -> None:
        self.rank, self.count = rank, 0
        self.scales = [weight.sqrt()[:, None] for weight in (left_importance, right_importance)]
        self.parts: list[tuple[Tensor, Tensor]] = []

    def add(self, left: Tensor, right: Tensor) -> None:
        self.parts.append((left * self.scales[0], right * self.scales[1]))
        self.count += 1
        if sum(part.shape[1] for part, _ in self.parts) >= 3 * self.rank:
            self.parts = [self._truncated(2 * self.rank)]

    def factors(self) -> tuple[Tensor, Tensor]:
        """Two matrices of ``rank`` columns whose product is the mean."""
        left, right = (
            torch.nn.functional.pad(part / scale / self.count**0.5, (0, self.rank - part.shape[1]))
            for part, scale in zip(self._truncated(self.rank), self.scales, strict=True)
        )
        return left, right

    def _truncated(self, rank: int) -> tuple[Tensor, Tensor]:
        """The best approximation of the summed products, from two small Gram matrices."""
        left, right = (torch.cat(side, 1) for side in zip(*self.parts, strict=True))
        if left.shape[1] <= rank:
            return left, right
        left_root, right_root = _root(left), _root(right)
        u, strength, vh = torch.linalg.svd(left_root.T @ right_root)
        share = strength[:rank].clamp(min=1e-6 * strength[0] + 1e-20).rsqrt()
        return (
            left @ (right_root @ vh[:rank].T * share).float(),
            right @ (left_root @ u[:, :rank] * share).float(),
        )


def _root(matrix: Tensor) -> Tensor:
    """``R`` with ``R @ R.T == matrix.T @ matrix``."""
    values, vectors = torch.linalg.eigh((matrix.T @ matrix).double())
    return vectors * values.clamp(min=0).sqrt()
