"""Read MT-Bench's questions, reference answers and judge prompts."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from fedbridge.errors import InputError
from fedbridge.evaluation.datasets.sources import DatasetSource, parse_row


@dataclass(frozen=True)
class MtBenchQuestion:
    """The field names are part of the dataset's digest."""

    id: str
    turns: tuple[str, ...]
    category: str
    references: tuple[str, ...]


class JudgeTemplate(NamedTuple):
    system_prompt: str
    prompt_template: str


@dataclass(frozen=True)
class MtBenchDataset:
    questions: list[MtBenchQuestion]
    judge_templates: dict[str, JudgeTemplate]
    """The authors' judge_prompts.jsonl, by name. The hub's dataset has none."""


def read_mt_bench(source: DatasetSource) -> MtBenchDataset:
    """Read `source`, whose rows may be questions, judge prompts or reference answers, as in the authors' directory."""
    questions: list[MtBenchQuestion] = []
    templates: dict[str, JudgeTemplate] = {}
    references_by_id: dict[str, tuple[str, ...]] = {}

    def add_row(cells: Any) -> None:
        if "prompt_template" in cells:
            templates[cells["name"]] = JudgeTemplate(cells["system_prompt"], cells["prompt_template"])
        elif "choices" in cells:
            references_by_id[str(cells["question_id"])] = tuple(cells["choices"][0]["turns"])
        else:
            questions.append(_parse_question(cells, default_id=len(questions)))

    for row in source.iter_rows():
        parse_row(row, add_row, 'a list of one or two "turns"')
    if not questions or len({question.id for question in questions}) < len(questions):
        raise InputError(f"{source.location} holds no questions, or duplicate ids; give MT-Bench's question.jsonl")
    return MtBenchDataset(
        [
            replace(question, references=references_by_id.get(question.id, question.references))
            for question in questions
        ],
        templates,
    )


def _parse_question(cells: Any, default_id: int) -> MtBenchQuestion:
    turns = cells.get("turns") or cells["prompt"]
    if not (isinstance(turns, list) and len(turns) in (1, 2) and all(turn.strip() for turn in turns)):
        raise TypeError("turns is not a list of one or two non-blank strings")
    return MtBenchQuestion(
        id=str(cells.get("question_id", cells.get("prompt_id", default_id))),
        turns=tuple(turns),
        category=cells.get("category", "").lower(),
        references=tuple(filter(None, cells.get("reference") or ())),
    )
