"""Train the retriever: a LoRA on the query encoder's output, which moves a query towards its positive passages.

Passages keep their vectors, so no round makes an index stale.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from fedbridge.federation.updates import MAX_QUERY_NORM
from fedbridge.training import lora
from fedbridge.training.job import Example, RetrieverExample
from fedbridge.training.loop import Adam
from fedbridge.training.lora import Lora, LoraLayer

_STEPS = 16
_LEARNING_RATE, _REFERENCE_RANK = 1e-2, 8  # Above that rank the rate is lowered, since all directions move together.
_TEMPERATURE = 0.05  # in cosine
_TEACHER_TEMPERATURE = 0.25  # in nats a token
# Penalties on moving a query, and on moving any other text. Without them, a few dozen pairs degrade the encoder.
_QUERY_DRIFT_WEIGHT, _PASSAGE_DRIFT_WEIGHT = 2.0, 50.0


def train_retriever(
    trainable: Lora,
    frozen: Lora,
    vectors: Tensor,
    examples: Sequence[RetrieverExample],
    compute_answer_losses: Callable[[Sequence[Example]], list[float]],
) -> None:
    """Train the query layers in `trainable` in place, on top of those in `frozen`.

    Args:
        trainable: The layers to train.
        frozen: The global adapter's layers.
        vectors: The unit vectors that `examples` index, (rows, dimensions).
        examples: Queries with their positive and negative passages.
        compute_answer_losses: Gives the generator's loss per token on each answer, which ranks the positives.
    """
    for name, layer in trainable.items():
        if layer_examples := [example for example in examples if example.layer == name]:
            preferences = [_compute_preferences(example, compute_answer_losses) for example in layer_examples]
            _fit_layer([frozen[name], layer] if name in frozen else [layer], vectors, layer_examples, preferences)


def _compute_preferences(
    example: RetrieverExample, compute_answer_losses: Callable[[Sequence[Example]], list[float]]
) -> Tensor:
    losses = compute_answer_losses(list(example.positives.values())) if len(example.positives) > 1 else [0.0]
    return (-torch.tensor(losses) / _TEACHER_TEMPERATURE).softmax(0)


def _fit_layer(
    layers: list[LoraLayer], vectors: Tensor, examples: Sequence[RetrieverExample], preferences: Sequence[Tensor]
) -> None:
    candidate_rows = [[*example.positives, *example.negatives] for example in examples]
    width = max(map(len, candidate_rows))
    rows = torch.tensor([row + [-1] * (width - len(row)) for row in candidate_rows], device=vectors.device)
    targets = torch.stack([pad(shares, (0, width - len(shares))) for shares in preferences]).to(vectors.device)
    queries, candidates = vectors[[example.query for example in examples]], vectors[rows]  # (n, d), (n, width, d)
    passages = vectors[rows[rows >= 0].unique()]

    def apply_layers(x: Tensor) -> Tensor:
        output = x
        for layer in layers:
            output = layer.add_to(output, x)
        return normalize(output)

    def compute_drift(x: Tensor) -> Tensor:
        return 1 - (apply_layers(x) * x).sum(1).mean()

    trainable_layer = layers[-1]
    parameters = lora.list_parameters([trainable_layer])
    optimiser = Adam(parameters, _LEARNING_RATE * min(1, _REFERENCE_RANK / len(trainable_layer.a)))
    for _ in range(_STEPS):
        scores = torch.einsum("nd,nwd->nw", apply_layers(queries), candidates) / _TEMPERATURE
        contrastive_loss = -(targets * scores.masked_fill(rows < 0, -1e4).log_softmax(1)).sum(1).mean()
        loss = (
            contrastive_loss
            + _QUERY_DRIFT_WEIGHT * compute_drift(queries)
            + _PASSAGE_DRIFT_WEIGHT * compute_drift(passages)
        )
        optimiser.step(torch.autograd.grad(loss, parameters))
    with torch.no_grad():  # Stay well inside what the server accepts.
        trainable_layer.b.mul_((MAX_QUERY_NORM / 2 / (trainable_layer.b @ trainable_layer.a).norm()).clamp(max=1))
