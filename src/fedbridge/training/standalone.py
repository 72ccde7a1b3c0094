"""Training at one hospital, without a server: `fedbridge train`."""

import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

from fedbridge.defaults import Device, Precision
from fedbridge.errors import InputError
from fedbridge.federation import adapters
from fedbridge.federation.recipe import Recipe
from fedbridge.ingest.notes import extract_example
from fedbridge.models import hub
from fedbridge.privacy.deidentify import Deidentifier
from fedbridge.privacy.patients import assign_splits
from fedbridge.records import Case
from fedbridge.training import trainer
from fedbridge.training.job import EvalSpec, Example, TrainerJob, TrainingProgress, TrainSpec


class StandaloneResult(BaseModel):
    tokens: int
    """Prompts and answers, without padding."""
    seconds: float
    """Training time, without loading the model or computing the held-out loss."""
    heldout_loss: float | None
    """None if there were too few patients to hold any out."""
    training_loss: float
    training_examples: int
    heldout_examples: int
    device: str
    precision: str


def train_alone(
    cases: list[Case],
    output_directory: Path,
    model: str = hub.DEFAULT_BASE_MODEL,
    rank: int = 16,
    recipe: Recipe = Recipe(),  # noqa: B008 (it is frozen)
    device: Device = "auto",
    precision: Precision = "auto",
    seed: int = 0,
    on_progress: Callable[[TrainingProgress], None] = lambda _: None,
) -> StandaloneResult:
    """Train a LoRA on the de-identified consultations in `cases`, and write it in PEFT's format.

    Args:
        cases: The records, which need not be de-identified yet. The test patients' are held out.
        output_directory: Where to write the adapter.
        model: The base model's hub name or directory.
        rank: The LoRA rank.
        recipe: The hyperparameters.
        device: The device to train on.
        precision: The storage type of the frozen weights.
        seed: Seeds the initial factors and the order of examples.
        on_progress: Called after each optimiser step.

    Returns:
        The token count, duration and losses.
    """
    if rank < 1:
        raise InputError(f"the rank must be at least 1, not {rank}")
    _check_writable(output_directory)
    training, heldout = split_examples(list(map(Deidentifier().deidentify_case, cases)))
    if not training:
        raise InputError(
            'there are no consultations to train on; each needs a "question" and an "answer", '
            "or a note with a history and an assessment or plan"
        )
    base_model = hub.DEFAULT_SOURCE.pin_model(model)
    with tempfile.TemporaryDirectory() as scratch_directory:
        adapter_path = Path(scratch_directory, adapters.PEFT_WEIGHTS_FILE)
        job = TrainerJob(
            model=hub.DEFAULT_SOURCE.fetch_language_model(base_model),
            recipe=recipe,
            device=device,
            precision=precision,
            train_spec=TrainSpec(examples=training, rank=rank, seed=seed, output_path=adapter_path),
            eval_specs={"heldout": EvalSpec(examples=heldout, adapters=[adapter_path])} if heldout else {},
        )
        result = trainer.run_job(job, Path(scratch_directory), on_progress)
        adapter = adapters.decode_adapter(adapter_path.read_bytes())
    try:
        adapters.write_peft_adapter(adapter, output_directory, base_model.name, base_model.revision)
    except OSError as error:
        raise _create_write_error(output_directory, error) from None
    assert result.training
    return StandaloneResult(
        tokens=result.training.tokens,
        seconds=result.training.seconds,
        heldout_loss=result.losses["heldout"].loss if heldout else None,
        training_loss=result.training.loss,
        training_examples=len(training),
        heldout_examples=len(heldout),
        device=result.device,
        precision=result.precision,
    )


def split_examples(cases: list[Case]) -> tuple[list[Example], list[Example]]:
    """Return the training examples in `cases`, and the held-out examples of the test patients."""
    consultations = [(case.patient, example) for case in cases if (example := extract_example(case))]
    splits = assign_splits((patient for patient, _ in consultations), Counter())
    training: list[Example] = []
    heldout: list[Example] = []
    for patient, (question, answer) in consultations:
        (heldout if splits[patient] == "test" else training).append(Example(prompt=question, answer=answer))
    return training, heldout


def _check_writable(output_directory: Path) -> None:
    """Raise `InputError` before training if `output_directory` is not writable. This creates no directory."""
    try:
        nearest = next(
            directory for directory in (output_directory, *output_directory.absolute().parents) if directory.exists()
        )
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file; name a directory for the adapter")
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise _create_write_error(output_directory, error) from None


def _create_write_error(output_directory: Path, error: OSError) -> InputError:
    return InputError(f"can't write to {output_directory}: {error.strerror}; name another directory")
