"""The settings of each `--size`: the papers' own, and a reduced one that a CPU finishes in a few hours."""

from dataclasses import dataclass, replace

from fedbridge.defaults import DEFAULT_BASE_MODEL, DEFAULT_ENCODER, EvaluationSize
from fedbridge.evaluation.config import EvaluationOptions
from fedbridge.federation.plan import Plan
from fedbridge.federation.presets import PRESETS, Preset
from fedbridge.federation.recipe import Recipe

LLAMA = "huggyllama/llama-7b"
LLAMA_2 = "meta-llama/Llama-2-7b-hf"
LLAMA_3 = "meta-llama/Meta-Llama-3-8B"
TINY_LLAMA = "TinyLlama/TinyLlama-1.1B-Chat-v1.0"
UNIFORM_RANK = 16
"""Every hospital's LoRA rank in the experiments with equal ranks."""


@dataclass(frozen=True)
class EvaluationScale:
    paper_1: Preset
    paper_1_secondary: Preset
    """Paper 1's preset for its other training experiments. The small size gives Table 2 a larger budget than these."""
    paper_2: Preset
    table_1_models: tuple[str, ...]
    table_4_models: tuple[str, ...]
    compared_models: tuple[str, ...]
    """Third-party models, each a row of Table 2."""
    closed_question_limit: int | None
    mmlu_question_limit: int
    open_question_limit: int
    max_tokens: int


def _reduce_preset(preset: Preset, plan: Plan) -> Preset:
    """Return `preset` with the demo's models and `plan`, whose few steps need a higher rate and smaller batches."""
    plan = plan.model_copy(update={"recipe": Recipe(learning_rate=1e-3, batch_size=4)}).fill_defaults(preset.plan)
    return replace(preset, plan=plan, model=DEFAULT_BASE_MODEL, encoder=DEFAULT_ENCODER, precision="auto")


_SCALES: dict[EvaluationSize, EvaluationScale] = {
    "full": EvaluationScale(
        paper_1=PRESETS["paper-1"],
        paper_1_secondary=PRESETS["paper-1"],
        paper_2=PRESETS["paper-2"],
        table_1_models=(TINY_LLAMA, LLAMA),
        table_4_models=(LLAMA, LLAMA_2, LLAMA_3),
        compared_models=("xz97/AlpaCare-llama1-7b", "medalpaca/medalpaca-7b"),
        closed_question_limit=None,
        mmlu_question_limit=1_444,
        open_question_limit=1_000,
        max_tokens=512,
    ),
    "small": EvaluationScale(
        paper_1=_reduce_preset(PRESETS["paper-1"], Plan(rounds=3, examples_each=12)),
        paper_1_secondary=_reduce_preset(PRESETS["paper-1"], Plan(rounds=2, examples_each=4, evaluation_cases=6)),
        paper_2=_reduce_preset(PRESETS["paper-2"], Plan(rounds=5, examples_each=4, final_learning_rate=5e-4)),
        table_1_models=(DEFAULT_BASE_MODEL,),
        table_4_models=(DEFAULT_BASE_MODEL,),
        compared_models=(),
        closed_question_limit=200,
        mmlu_question_limit=200,
        open_question_limit=16,
        max_tokens=128,
    ),
}


def resolve_scale(options: EvaluationOptions) -> EvaluationScale:
    """Return the settings of `options.size`, with the other `options` as overrides."""
    defaults = _SCALES[options.size]
    backbones = tuple(options.backbones or filter(None, [options.model]))

    def apply_overrides(preset: Preset) -> Preset:
        hospital_count = options.hospitals or len(preset.ranks)
        return replace(
            preset,
            plan=(options.plan or Plan()).fill_defaults(preset.plan).model_copy(update={"seed": options.seed}),
            model=options.model or preset.model,
            encoder=options.encoder or preset.encoder,
            ranks=tuple(preset.ranks[index * len(preset.ranks) // hospital_count] for index in range(hospital_count)),
        )

    return EvaluationScale(
        paper_1=apply_overrides(defaults.paper_1),
        paper_1_secondary=apply_overrides(defaults.paper_1_secondary),
        paper_2=apply_overrides(defaults.paper_2),
        table_1_models=backbones or defaults.table_1_models,
        table_4_models=backbones or defaults.table_4_models,
        compared_models=defaults.compared_models if options.compare is None else tuple(options.compare),
        closed_question_limit=options.limit or defaults.closed_question_limit,
        mmlu_question_limit=options.limit or defaults.mmlu_question_limit,
        open_question_limit=options.limit or defaults.open_question_limit,
        max_tokens=options.max_tokens or defaults.max_tokens,
    )
