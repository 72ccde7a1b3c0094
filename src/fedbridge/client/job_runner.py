"""The interface through which a hospital runs the trainer."""

from collections.abc import Callable

from fedbridge.federation.recipe import Recipe
from fedbridge.models.hub import ModelRef
from fedbridge.training.job import EvalSpec, TrainerResult, TrainSpec

type JobRunner = Callable[[ModelRef, Recipe, TrainSpec | None, dict[str, EvalSpec]], TrainerResult]
"""`run_job(base_model, recipe, train_spec, eval_specs)` trains, if there is a `train_spec`, and then evaluates.

A node runs the job in a child process. A simulation runs it in its own, and keeps the base model loaded.
"""
