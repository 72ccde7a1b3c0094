"""Training and evaluation loops. The loss is the mean over answer tokens, however the examples are grouped."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch.optim.adam import adam

from fedbridge.errors import FedBridgeError
from fedbridge.federation.recipe import Recipe
from fedbridge.models.chat_template import TokenizedExample
from fedbridge.training import lora, worker_threads
from fedbridge.training.batches import count_answer_tokens, pack_examples, split_micro_batches
from fedbridge.training.decoder import Decoder
from fedbridge.training.hardware import DeviceConfig
from fedbridge.training.job import TrainingProgress
from fedbridge.training.lora import Lora

MAX_GRADIENT_NORM = 1.0


def train_lora(
    decoder: Decoder,
    config: DeviceConfig,
    trainable: Lora,
    frozen: Lora,
    examples: Sequence[TokenizedExample],
    recipe: Recipe,
    rng: np.random.Generator,
    on_progress: Callable[[TrainingProgress], None],
) -> float:
    """Train `trainable` in place on top of `frozen`, and return the mean loss over all steps. `rng` shuffles."""
    optimiser = Adam(lora.list_parameters(trainable.values()), recipe.learning_rate)
    steps = [
        [examples[n] for n in order[start : start + recipe.batch_size]]
        for order in (rng.permutation(len(examples)).tolist() for _ in range(recipe.epochs))
        for start in range(0, len(examples), recipe.batch_size)
    ]
    total = 0.0
    for step_number, step in enumerate(steps, start=1):
        loss, gradients = compute_gradients(decoder, config, [frozen, trainable], step)
        if not math.isfinite(loss + (norm := torch.nn.utils.get_total_norm(gradients, foreach=True).item())):
            raise FedBridgeError(
                f"training diverged at step {step_number}, so nothing was saved; lower the learning rate"
            )
        torch._foreach_mul_(gradients, min(1, MAX_GRADIENT_NORM / (norm + 1e-6)))
        optimiser.step(gradients)
        total += loss * count_answer_tokens(step)
        on_progress(TrainingProgress(step=step_number, steps=len(steps)))
    return total / (recipe.epochs * count_answer_tokens(examples))


def compute_gradients(
    decoder: Decoder, config: DeviceConfig, loras: Sequence[Lora], examples: Sequence[TokenizedExample]
) -> tuple[float, list[torch.Tensor]]:
    """Return the loss on `examples`, and its gradient for each trainable factor in `loras`."""
    answer_tokens = count_answer_tokens(examples)
    parameters = lora.list_parameters(layer for adapter in loras for layer in adapter.values())

    def compute_group_gradients(group: list[TokenizedExample]) -> tuple[float, Sequence[torch.Tensor]]:
        batch = pack_examples(group, decoder.device)
        hidden = decoder(batch, loras, config.recompute)
        loss, gradient = decoder.head.loss_and_gradient(hidden.detach(), batch.targets)
        # Given a gradient to start from, grad() would import SymPy, which is slow.
        return loss, torch.autograd.grad((hidden * gradient).sum() / answer_tokens, parameters)

    total, sums = 0.0, [torch.zeros_like(parameter) for parameter in parameters]
    for loss, gradients in worker_threads.map_batches(
        compute_group_gradients,
        split_micro_batches(examples, config.token_budget, config.worker_count),
        config.worker_count,
    ):
        torch._foreach_add_(
            sums, list(gradients)
        )  # In order, so that no result depends on which thread finished first.
        total += loss
    return total / answer_tokens, sums


def compute_losses(
    decoder: Decoder, config: DeviceConfig, loras: Sequence[Lora], examples: Sequence[TokenizedExample]
) -> list[float]:
    """Return the summed cross-entropy of each answer in `examples`, with `loras` applied."""

    @torch.no_grad()
    def compute_group_losses(group: list[TokenizedExample]) -> dict[int, float]:
        batch = pack_examples(group, decoder.device)
        losses = decoder.head.losses(decoder(batch, loras), batch.targets)
        answers = losses.split([count_answer_tokens([example]) for example in group])
        return {id(example): float(answer.sum()) for example, answer in zip(group, answers, strict=True)}

    nats: dict[int, float] = {}
    for group_nats in worker_threads.map_batches(
        compute_group_losses,
        split_micro_batches(examples, config.token_budget, config.worker_count),
        config.worker_count,
    ):
        nats |= group_nats
    if not math.isfinite(sum(nats.values())):
        raise FedBridgeError("the model's loss is not finite; its weights or an adapter's are damaged")
    return [nats[id(example)] for example in examples]


class Adam:
    """torch's Adam through its functional form, since the class imports the whole compiler, which takes a second."""

    def __init__(self, parameters: list[torch.Tensor], learning_rate: float) -> None:
        self._parameters, self._learning_rate = parameters, learning_rate
        self._means = [torch.zeros_like(parameter) for parameter in parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in parameters]
        self._gradients = [torch.zeros_like(parameter) for parameter in parameters]
        self._steps = [torch.zeros((), device=parameter.device) for parameter in parameters]

    @torch.no_grad()
    def step(self, gradients: Sequence[torch.Tensor]) -> None:
        # The fused kernel needs them in the same memory layout as the parameters.
        torch._foreach_copy_(self._gradients, list(gradients))
        adam(
            self._parameters,
            self._gradients,
            self._means,
            self._squares,
            max_exp_avg_sqs=[],
            state_steps=self._steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._learning_rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
