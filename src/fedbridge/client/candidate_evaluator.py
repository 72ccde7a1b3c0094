"""Evaluate a candidate release on fixed held-out examples, and decide on the personal model that it offers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from fedbridge.client.cached_release import CachedRelease
from fedbridge.client.case_store import CaseStore
from fedbridge.client.job_runner import JobRunner
from fedbridge.client.release_cache import ReleaseCache
from fedbridge.federation.metrics import CandidateScores, SplitLosses
from fedbridge.federation.recipe import Recipe
from fedbridge.models.hub import ModelRef
from fedbridge.privacy.patients import Split
from fedbridge.protocol.rounds import EvaluateTask
from fedbridge.protocol.wire import compute_digest
from fedbridge.runtime.files import write_atomically
from fedbridge.training.job import EvalSpec, ExampleLosses

type EvaluationKey = tuple[Split, str]
"""A split, and the name of the model that is evaluated on it: base, serving, parent, global, offered or personal."""
type EvaluationPlan = dict[EvaluationKey, AdaptedModel]
type EvaluationPlanner = Callable[[CachedRelease, CachedRelease, CachedRelease], EvaluationPlan]
"""Takes the candidate, the serving release, and the release that the candidate was trained from."""
type EvaluationResults = dict[EvaluationKey, EvaluationResult]

_LOSSES_FILE = "marks.json"
_LOSSES_ADAPTER = TypeAdapter(list[tuple[tuple[Split, str], str, ExampleLosses]])


@dataclass(frozen=True)
class AdaptedModel:
    """A base model, with one adapter or none."""

    base_model: ModelRef
    adapter_path: Path | None


class EvaluationResult(NamedTuple):
    input_digest: str
    """Equal for evaluations that would give the same losses, so it is their cache key."""
    losses: ExampleLosses


def plan_gated_evaluation(candidate: CachedRelease, serving: CachedRelease, parent: CachedRelease) -> EvaluationPlan:
    """Validate `candidate`'s models against the global ones of `serving` and `parent`, and test them against base."""
    models = _list_models(candidate)
    validation = models | {"serving": AdaptedModel(serving.manifest.base_model, serving.global_path)}
    if parent != serving:
        validation["parent"] = AdaptedModel(parent.manifest.base_model, parent.global_path)
    return _assign_split("validation", validation) | _plan_test(candidate, models)


def plan_ungated_evaluation(candidate: CachedRelease, serving: CachedRelease, parent: CachedRelease) -> EvaluationPlan:
    """Only test `candidate`'s models. With no validation, an offered personal model is always accepted."""
    models = _list_models(candidate)
    if "offered" in models:
        models.pop("personal", None)  # The offered model replaces it.
    return _plan_test(candidate, models)


def should_accept_offered(plan: EvaluationPlan, results: EvaluationResults) -> bool:
    """Return whether the offered model validates no worse than the personal one, or without that, the serving one.

    A hospital without validation cases accepts it only under a `plan` that doesn't validate.
    """
    if not (offered := results.get(("validation", "offered"))):
        return ("validation", "offered") not in plan
    baseline = results.get(("validation", "personal")) or results["validation", "serving"]
    return offered.losses.loss <= baseline.losses.normalize_loss(offered.losses)


def read_example_losses(release: CachedRelease) -> dict[EvaluationKey, ExampleLosses]:
    """Return the per-example losses that were recorded for `release`. They never leave the hospital."""
    return {key: result.losses for key, result in _read_results(release).items()}


class CandidateEvaluator:
    """Measures losses on `cases`, and caches them with each release in `releases`."""

    def __init__(self, cases: CaseStore, releases: ReleaseCache) -> None:
        self._cases = cases
        self._releases = releases

    def measure_losses(self, plan: EvaluationPlan, task: EvaluateTask, run_job: JobRunner) -> EvaluationResults:
        """Evaluate `plan` on up to `task.cases` examples a split, and leave out a split that has none.

        Losses that a cached release already has are reused. The rest take one job for each base model.
        """
        examples = {split: self._cases.list_examples(split, task.cases) for split in {split for split, _ in plan}}
        digests: dict[EvaluationKey, str] = {}
        specs: dict[ModelRef, dict[str, EvalSpec]] = {}
        for (split, name), model in plan.items():
            if examples[split]:
                spec = EvalSpec(examples=examples[split], adapters=[model.adapter_path] if model.adapter_path else [])
                digests[split, name] = digest = _compute_input_digest(model.base_model, spec, task.recipe)
                specs.setdefault(model.base_model, {})[digest] = spec

        losses = dict(
            result for release in self._releases.list_releases() for result in _read_results(release).values()
        )
        for base_model, model_specs in specs.items():
            if missing := {digest: spec for digest, spec in model_specs.items() if digest not in losses}:
                losses |= run_job(base_model, task.recipe, None, missing).losses
        return {key: EvaluationResult(digest, losses[digest]) for key, digest in digests.items()}

    def record_results(self, candidate: CachedRelease, results: EvaluationResults, accepted: bool) -> CandidateScores:
        """Save `results` with `candidate` and return their means. If `accepted`, the offered model becomes personal."""
        results = dict(results)
        for split in ("validation", "test"):
            if (offered := results.pop((split, "offered"), None)) and accepted:
                results[split, "personal"] = offered
        entries = [(key, result.input_digest, result.losses) for key, result in results.items()]
        write_atomically(candidate.directory / _LOSSES_FILE, _LOSSES_ADAPTER.dump_json(entries))
        scores = CandidateScores(
            validation=_summarize_split(results, "validation"), test=_summarize_split(results, "test")
        )
        candidate.record_evaluation(accepted, scores)
        return scores


def _list_models(candidate: CachedRelease) -> dict[str, AdaptedModel]:
    base_model = candidate.manifest.base_model
    optional_paths = {"offered": candidate.offered_path, "personal": candidate.personal_path}
    paths = {"global": candidate.global_path} | {name: path for name, path in optional_paths.items() if path}
    return {name: AdaptedModel(base_model, path) for name, path in paths.items()}


def _plan_test(candidate: CachedRelease, models: dict[str, AdaptedModel]) -> EvaluationPlan:
    return _assign_split("test", models | {"base": AdaptedModel(candidate.manifest.base_model, None)})


def _assign_split(split: Split, models: dict[str, AdaptedModel]) -> EvaluationPlan:
    return {(split, name): model for name, model in models.items()}


def _compute_input_digest(base_model: ModelRef, spec: EvalSpec, recipe: Recipe) -> str:
    adapter_digests = [compute_digest(path.read_bytes()) for path in spec.adapters]
    return compute_digest(repr((base_model, adapter_digests, spec.examples, recipe.max_tokens)).encode())


def _summarize_split(results: EvaluationResults, split: Split) -> SplitLosses | None:
    """Return each model's mean loss on `split`, per token of the global model."""
    losses = {name: result.losses for (result_split, name), result in results.items() if result_split == split}
    if not (global_losses := losses.get("global")):
        return None
    means = {name: model_losses.normalize_loss(global_losses) for name, model_losses in losses.items()}
    return SplitLosses(cases=len(global_losses.nats), **means)


def _read_results(release: CachedRelease) -> EvaluationResults:
    try:
        entries = _LOSSES_ADAPTER.validate_json((release.directory / _LOSSES_FILE).read_bytes())
    except FileNotFoundError, ValidationError:  # Damaged losses are measured again.
        return {}
    return {key: EvaluationResult(digest, losses) for key, digest, losses in entries}
