"""`fedbridge train`: train on one hospital's cases, with no federation."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fedbridge.cli.options import JsonOption
from fedbridge.defaults import DEFAULT_BASE_MODEL, DEFAULT_EPOCHS, DEFAULT_LEARNING_RATE, Device, Precision
from fedbridge.errors import InputError, describe_validation_error


def train_adapter(
    cases: Annotated[Path, Option(help="Consultations or notes, in any format that `cases import` reads.")],
    out: Annotated[Path, Option(help="The output directory for the PEFT adapter.")],
    model: Annotated[str, Option(help="A Llama, Mistral or Qwen model's name or directory.")] = DEFAULT_BASE_MODEL,
    rank: Annotated[int, Option(min=1, max=1024, help="The LoRA rank.")] = 16,
    epochs: Annotated[int, Option(help="The number of passes over the cases.")] = DEFAULT_EPOCHS,
    learning_rate: Annotated[float, Option(help="Adam's learning rate.")] = DEFAULT_LEARNING_RATE,
    device: Annotated[Device, Option(help="auto selects a GPU if there is one.")] = "auto",
    precision: Annotated[Precision, Option(help="The frozen model's precision; auto selects the fastest.")] = "auto",
    as_json: JsonOption = False,
) -> None:
    """Train a LoRA adapter on one hospital's cases, with no server."""
    from pydantic import ValidationError
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from fedbridge.federation.recipe import Recipe
    from fedbridge.ingest.import_session import read_records_strictly
    from fedbridge.records import Case
    from fedbridge.training.standalone import train_alone

    try:
        recipe = Recipe(epochs=epochs, learning_rate=learning_rate)
    except ValidationError as error:
        raise InputError("--" + describe_validation_error(error.errors()).replace("_", "-")) from None
    records = read_records_strictly(cases, Case)
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task_id = progress.add_task("Training", total=None)

        def show_progress(step: int, step_count: int) -> None:
            progress.update(task_id, completed=step, total=step_count)
            if not console.is_terminal:
                console.print(f"Step {step} of {step_count}")

        result = train_alone(
            records,
            out,
            model,
            rank,
            recipe,
            device,
            precision,
            on_progress=lambda event: show_progress(event.step, event.steps),
        )

    if as_json:
        print(result.model_dump_json())
        return
    print(
        f"Trained on {result.training_examples} consultations ({result.tokens:,} tokens) "
        f"in {result.seconds:.0f} s, in {result.precision} on {result.device}."
    )
    if result.heldout_loss is None:
        print("There were too few patients to hold any out, so the loss wasn't measured.")
    else:
        print(f"Loss on {result.heldout_examples} held-out consultations: {result.heldout_loss:.3f}")
    print(f"The adapter is in {out}")
