"""The output head and its cross-entropy, a few rows at a time, so that a batch's logits never exist at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from fedbridge.training.frozen import Matrix


@dataclass(frozen=True)
class Head:
    """`matrix` is `weight - centre`. Softmax ignores what all rows share, so no precision need be spent on it."""

    matrix: Matrix
    weight: Tensor  # (vocabulary, hidden)
    centre: Tensor  # (hidden,)
    rows: int

    def logits(self, hidden: Tensor) -> Tensor:
        return self.matrix.forward(hidden) + (hidden @ self.centre)[:, None]

    def losses(self, hidden: Tensor, targets: Tensor) -> Tensor:
        """Return each target's cross-entropy."""
        return -torch.cat([logs.gather(1, right)[:, 0] for logs, right in self._log_probabilities(hidden, targets)])

    def loss_and_gradient(self, hidden: Tensor, targets: Tensor) -> tuple[float, Tensor]:
        """Return the summed cross-entropy, and its gradient at `hidden`."""
        picked, pulls = [], []
        for logs, right in self._log_probabilities(hidden, targets):
            picked.append(logs.gather(1, right))
            # The right token's term dwarfs the others, so it is kept out of the rounded product and added exactly.
            pulls.append(self.matrix.backward(logs.exp_().scatter_(1, right, 0)))
        logs = torch.cat(picked)
        return -float(logs.sum()), torch.cat(pulls) + logs.expm1() * (self.weight[targets] - self.centre)

    def _log_probabilities(self, hidden: Tensor, targets: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        for piece, right in zip(hidden.split(self.rows), targets.split(self.rows), strict=True):
            logits = self.matrix.forward(piece).float()
            yield torch.log_softmax(logits, -1, out=logits), right[:, None]
