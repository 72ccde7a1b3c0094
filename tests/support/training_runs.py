"""Small training jobs, and the weight updates that they produce."""

from typing import get_args

import numpy as np
import torch

from fedbridge.federation.adapters import read_adapter
from fedbridge.federation.recipe import Projection, Recipe
from fedbridge.models.chat_template import ChatTemplate
from fedbridge.training import loop, lora, worker
from fedbridge.training.job import EvalSpec, TrainerJob, TrainSpec
from fedbridge.training.loading import load_decoder

EVERY_PROJECTION = get_args(Projection)
FAST_RECIPE = Recipe(batch_size=4, learning_rate=1e-2)


def train_adapter(model, examples, output_path, recipe=FAST_RECIPE, precision="fp32", device="cpu", **overrides):
    spec = TrainSpec(**{"examples": examples, "rank": 4, "seed": 0, "output_path": output_path} | overrides)
    eval_specs = {"before": EvalSpec(examples=examples), "after": EvalSpec(examples=examples, adapters=[output_path])}
    return worker.execute_job(
        TrainerJob(
            model=model, recipe=recipe, device=device, precision=precision, train_spec=spec, eval_specs=eval_specs
        )
    )


def compute_weight_deltas(adapter):
    return np.concatenate([(factors.b @ factors.a).ravel() for _, factors in sorted(adapter.items())])


def tokenize_examples(model, examples):
    chat_template = ChatTemplate(model)
    return [chat_template.encode_example(example.prompt, example.answer, 512) for example in examples]


def compute_loss_and_gradient(model, examples, adapter_file, config):
    decoder = load_decoder(model, config)
    trainable = lora.make_trainable(read_adapter(adapter_file), decoder.device, scale=1, through={}, trains_a=True)
    loss, gradients = loop.compute_gradients(decoder, config, [trainable], tokenize_examples(model, examples))
    return loss, torch.cat([gradient.flatten() for gradient in gradients])
