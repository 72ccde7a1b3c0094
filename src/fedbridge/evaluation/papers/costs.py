"""Paper 1's Table 3: a hospital's trained parameters, peak memory and traffic.

These depend only on tensor shapes, so the runs use the demo's sample cases.
"""

import tempfile
from pathlib import Path
from statistics import fmean

from fedbridge.errors import FedBridgeError
from fedbridge.evaluation.context import EvaluationContext
from fedbridge.evaluation.papers import published
from fedbridge.evaluation.reporting.report import Cell, Column, Table
from fedbridge.evaluation.scales import UNIFORM_RANK
from fedbridge.evaluation.training_runs import CohortSpec
from fedbridge.federation.adapters import Adapter, encode_adapter
from fedbridge.models.hub import DEFAULT_SOURCE
from fedbridge.runtime.children import ChildProcess
from fedbridge.simulation.simulate import resolve_hospitals
from fedbridge.training.job import Example, TrainerJob, TrainSpec

_BYTES_PER_PARAMETER = 2  # Updates and releases are sent as float16.
_MAX_EXAMPLES = 16


def build_table_3(context: EvaluationContext) -> list[Table]:
    """Train one round of FLoRA and one of FF-LoRA, and compare their costs with full fine-tuning."""
    preset = context.scale.paper_1
    model = context.models.get_checkpoint(preset.model).model
    spec = CohortSpec(preset, resolve_hospitals(None, None, preset))
    total_millions = DEFAULT_SOURCE.count_parameters(model) / 1e6
    layer_shapes = DEFAULT_SOURCE.get_layer_shapes(model, preset.plan.recipe.targets)
    trained_millions = UNIFORM_RANK * sum(map(sum, layer_shapes.values())) / 1e6

    rows = {"Full fine-tuning": [Cell(value=total_millions), Cell(), Cell(value=total_millions)]}
    for row, strategy in (("FLoRA", "flora"), ("FF-LoRA", "ff-lora")):
        overrides = {"strategy": strategy, "rank": UNIFORM_RANK, "rounds": 1, "examples_each": 1, "evaluation_cases": 1}
        plan = preset.plan.model_copy(update=overrides)
        run = context.training.train_model(f"{row}, one round", spec, preset.model, plan)
        participants = [participant for participant in run.rounds[0].parts.values() if participant.weight]
        traffic_bytes = fmean(participant.bytes_up + participant.bytes_down for participant in participants)
        peak_bytes = _get_peak_memory(context, row, run.adapter if strategy == "ff-lora" else {})
        values = (trained_millions, peak_bytes / 2**20, traffic_bytes / _BYTES_PER_PARAMETER / 1e6)
        rows[row] = [Cell(value=value) for value in values]

    device = context.models.runners.device_config.device.type
    columns = [
        Column(name="Trained, in millions", scorer="from the shapes", digits=2),
        Column(name="Peak memory, in MiB", scorer=f"measured on {device}", digits=0),
        Column(name="Sent and received, in millions", scorer="from a round's bytes", digits=2),
    ]
    note = (
        f"One of {len(spec.hospitals)} hospitals at rank {UNIFORM_RANK}, in one round. The paper's model is Llama-7B. "
        "FLoRA merges its global model into the weights, so its memory is measured without one. FedBridge can't "
        "fine-tune in full, so that row is the model's size, sent one way as the paper counts it."
    )
    rows = {row: published.attach_values(cells, published.TABLE_3[row]) for row, cells in rows.items()}
    return [Table(name="table-3", title="Paper 1, Table 3: costs", columns=columns, rows=rows, notes=[note])]


def _get_peak_memory(context: EvaluationContext, row: str, frozen_adapter: Adapter) -> int:
    """Return the peak bytes of one training step on examples of the maximum length, on top of `frozen_adapter`."""
    preset, options, runners = context.scale.paper_1, context.options, context.models.runners
    checkpoint, recipe = context.models.get_checkpoint(preset.model), preset.plan.recipe
    example_count = min(recipe.batch_size, _MAX_EXAMPLES)
    examples = [Example(prompt=str(index), answer="long " * recipe.max_tokens) for index in range(example_count)]

    def measure_in_child() -> int:
        runners.unload_model()
        with tempfile.TemporaryDirectory() as directory:
            frozen_path, output_path, job_path = (Path(directory, name) for name in ("frozen", "trained", "job"))
            frozen_path.write_bytes(encode_adapter(frozen_adapter))
            job = TrainerJob(
                model=DEFAULT_SOURCE.fetch_language_model(checkpoint.model),
                recipe=recipe,
                device=options.device,
                precision=options.precision,
                train_spec=TrainSpec(
                    examples=examples, rank=UNIFORM_RANK, seed=0, frozen=frozen_path, output_path=output_path
                ),
            )
            job_path.write_text(job.model_dump_json())
            with ChildProcess("fedbridge.evaluation.papers.peak_memory:main", job_path) as child:
                try:
                    return int(child.receive_message())
                except EOFError:
                    raise FedBridgeError(f"the trainer exited while the peak memory of {row} was measured") from None

    device = runners.device_config.device.type
    namespace = ("memory", checkpoint.version, recipe, device, options.precision, len(preset.ranks))
    label = f"{row}: measuring memory"
    return int(context.results.get_or_compute(measure_in_child, row, namespace=namespace, label=label))
