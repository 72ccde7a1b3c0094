"""The trainer's child process, which runs one job and exits. A simulation calls `execute_job` in its own process."""

import logging
import time
import warnings
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import torch

from fedbridge.defaults import Device, Precision
from fedbridge.errors import InputError
from fedbridge.federation import adapters
from fedbridge.models.chat_template import ChatTemplate, TokenizedExample
from fedbridge.runtime.files import write_atomically
from fedbridge.training import hardware, loop, lora, retriever
from fedbridge.training.batches import count_answer_tokens, pack_examples
from fedbridge.training.decoder import Decoder
from fedbridge.training.hardware import DeviceConfig
from fedbridge.training.job import (
    Example,
    ExampleLosses,
    OutOfMemoryError,
    TrainerJob,
    TrainerResult,
    TrainingProgress,
    TrainingStats,
    TrainSpec,
)
from fedbridge.training.loading import load_decoder

DecoderLoader = Callable[[Path, DeviceConfig], Decoder]

_CALIBRATION_EXAMPLE = Example(
    prompt="I am 58, and for three weeks I have been tired and thirsty, and have lost 4 kg. What could be causing it?",
    answer="These are common symptoms of type 2 diabetes, in which the body no longer responds well to insulin. "
    "A blood test (HbA1c of 6.5% or more) confirms the diagnosis. Treatment usually begins with diet, exercise and "
    "metformin. Other causes include an overactive thyroid, kidney disease and, rarely, an inherited disorder, "
    "so please see your doctor this week.",
)


def main(pipe: Connection, job_file: str) -> None:
    """Run the job in `job_file`, and send its progress and then its result through `pipe`."""
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    job = TrainerJob.model_validate_json(Path(job_file).read_bytes())
    try:
        pipe.send(execute_job(job, pipe.send))
    except (MemoryError, RuntimeError) as error:
        # On a CPU, torch raises a plain RuntimeError.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
            raise OutOfMemoryError from None
        raise


def report_device(pipe: Connection, device: Device, precision: Precision) -> None:
    """Send "cpu" or the name of the GPU that `device` and `precision` select through `pipe`."""
    config = hardware.choose_device_config(device, precision)
    pipe.send(torch.cuda.get_device_name() if config.device.type == "cuda" else "cpu")


def execute_job(
    job: TrainerJob,
    on_progress: Callable[[TrainingProgress], None] = lambda _: None,
    loader: DecoderLoader = load_decoder,
) -> TrainerResult:
    """Run `job` in this process. `loader` may cache the model between jobs, which changes no result."""
    config = hardware.choose_device_config(job.device, job.precision)
    chat_template = ChatTemplate(job.model)
    if not job.train_spec:
        config = hardware.get_evaluation_config(config)
    training, losses = None, {}
    if job.train_spec:
        train_config = config.reduce_micro_batch(job.halvings)
        training = _train_adapter(
            job, job.train_spec, chat_template, loader(job.model, train_config), train_config, on_progress
        )
    if job.eval_specs:
        eval_config = hardware.get_evaluation_config(config).reduce_micro_batch(job.halvings)
        losses = _evaluate_adapters(job, chat_template, loader(job.model, eval_config), eval_config)
    return TrainerResult(training=training, losses=losses, device=config.device.type, precision=config.precision)


@torch.no_grad()
def compute_logits(model: Path, ids: Sequence[int], adapter_files: Sequence[Path] = ()) -> np.ndarray:
    """Return the trainer's fp32 logits, (len(ids), vocabulary), as the reference for an engine or an export."""
    decoder = load_decoder(model, hardware.choose_device_config("cpu", "fp32"))
    summed = lora.from_adapter(lora.read_adapters(adapter_files, decoder.shapes), decoder.device)
    batch = pack_examples([TokenizedExample(ids=[*ids, 0], answer_start=1)], decoder.device)
    return decoder.head.logits(decoder(batch, [summed])).numpy()


def _train_adapter(
    job: TrainerJob,
    spec: TrainSpec,
    chat_template: ChatTemplate,
    decoder: Decoder,
    config: DeviceConfig,
    on_progress: Callable[[TrainingProgress], None],
) -> TrainingStats:
    started = time.perf_counter()
    recipe, device, rng = job.recipe, config.device, np.random.default_rng(spec.seed)
    examples = _tokenize_examples(spec.examples, chat_template, recipe.max_tokens)
    vectors = np.load(spec.vectors) if spec.vectors else None
    query_shapes = {} if vectors is None else adapters.get_query_layer_shapes(vectors.shape[1])
    target_shapes = {name: shape for name, shape in decoder.shapes.items() if name.endswith(recipe.targets)}
    resumed, frozen, through = (
        lora.read_adapters([path], decoder.shapes | query_shapes) for path in (spec.resume, spec.frozen, spec.through)
    )
    frozen_lora, through_lora = lora.from_adapter(frozen, device), lora.from_adapter(through, device)
    generator, encoder = adapters.split_adapter(
        lora.initialize_adapter(target_shapes | query_shapes, spec.rank, rng, resumed)
    )
    trainable = lora.make_trainable(generator, device, recipe.scale, through_lora, spec.trains_a)
    if config.precision == "int8":
        # Scales are set on first use. One fixed example sets them, so that no job depends on those before it.
        calibration_lora = lora.make_trainable(
            adapters.initialize_adapter(target_shapes, 1, np.random.default_rng(0)), device, 1, {}, True
        )
        loop.compute_gradients(
            decoder, config, [calibration_lora], _tokenize_examples([_CALIBRATION_EXAMPLE], chat_template, 256)
        )
    loss = loop.train_lora(decoder, config, trainable, frozen_lora, examples, recipe, rng, on_progress)

    def compute_answer_losses(answers: Sequence[Example]) -> list[float]:
        tokenized = _tokenize_examples(answers, chat_template, recipe.max_tokens)
        nats = loop.compute_losses(decoder, config, [frozen_lora, trainable], tokenized)
        return [n / count_answer_tokens([example]) for n, example in zip(nats, tokenized, strict=True)]

    trainable_queries = lora.make_trainable(encoder, device, 1, through_lora, spec.trains_a)
    if vectors is not None:
        retriever.train_retriever(
            trainable_queries,
            frozen_lora,
            torch.tensor(vectors, device=device),
            spec.retriever_examples,
            compute_answer_losses,
        )
    seconds = time.perf_counter() - started
    try:  # The output may be the file that training resumed from, so it is replaced atomically.
        write_atomically(spec.output_path, adapters.encode_adapter(lora.to_adapter(trainable | trainable_queries)))
    except OSError as error:
        raise InputError(f"can't write {spec.output_path}: {error.strerror}") from None
    return TrainingStats(tokens=recipe.epochs * sum(len(e.ids) for e in examples), seconds=seconds, loss=loss)


def _evaluate_adapters(
    job: TrainerJob, chat_template: ChatTemplate, decoder: Decoder, config: DeviceConfig
) -> dict[str, ExampleLosses]:
    losses = {}
    for name, spec in job.eval_specs.items():
        summed = lora.from_adapter(lora.read_adapters(spec.adapters, decoder.shapes), config.device)
        examples = _tokenize_examples(spec.examples, chat_template, job.recipe.max_tokens)
        answers = [example.ids[example.answer_start :] for example in examples]
        losses[name] = ExampleLosses(
            nats=loop.compute_losses(decoder, config, [summed], examples),
            tokens=[len(answer) for answer in answers],
            characters=[
                len(chat_template.decode_tokens(answer)) + 1 for answer in answers
            ],  # The stop token counts as one.
        )
    return losses


def _tokenize_examples(
    examples: Sequence[Example], chat_template: ChatTemplate, max_tokens: int
) -> list[TokenizedExample]:
    tokenized = (chat_template.encode_example(example.prompt, example.answer, max_tokens) for example in examples)
    answered = [example for example in tokenized if example.answer_start < len(example.ids)]
    if not answered:
        raise InputError(f"no example has an answer within {max_tokens} tokens; add examples, or raise max_tokens")
    return answered
