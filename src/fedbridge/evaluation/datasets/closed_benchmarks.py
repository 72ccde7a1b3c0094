"""Read the closed benchmarks, in their authors' layouts or the hub's, with lm-evaluation-harness's prompts."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fedbridge.errors import InputError
from fedbridge.evaluation.datasets.sources import DatasetSource, SourceRow, iter_file_rows, parse_row
from fedbridge.ingest.files import InputFile
from fedbridge.ingest.formats import read_file
from fedbridge.ingest.parse_results import ParseDiagnostic, ParseResult, TableRow
from fedbridge.records import Document

BENCHMARK_TITLES = {"medqa": "MedQA", "medmcqa": "MedMCQA", "pubmedqa": "PubMedQA", "mmlu": "MMLU"}

_LETTERS = ("A", "B", "C", "D", "E")
_PUBMEDQA_CHOICES = ("yes", "no", "maybe")
_PUBMEDQA_TEST_IDS_FILE = "test_ground_truth.json"


@dataclass(frozen=True)
class ClosedQuestion:
    text: str
    """The question without its options, as a person would ask it."""
    prompt_suffix: str
    """The end of the prompt, which is never truncated."""
    choices: tuple[str, ...]
    answer_index: int
    id: str = ""
    context: tuple[str, ...] = ()
    context_label: str = "Context"
    subject: str = ""
    shots: tuple[ClosedQuestion, ...] = ()

    def __post_init__(self) -> None:
        if not (self.text.strip() and 0 <= self.answer_index < len(self.choices)):
            raise ValueError("text is blank, or answer_index is out of range")

    @property
    def prompt(self) -> str:
        parts = []
        if self.subject:
            parts.append(f"The following are multiple choice questions (with answers) about {self.subject}.\n\n")
        parts += [f"{shot.prompt_suffix} {shot.choices[shot.answer_index]}\n\n" for shot in self.shots]
        if self.context:
            parts.append(f"{self.context_label}: {'\n'.join(self.context)}\n")
        return "".join(parts) + self.prompt_suffix

    def truncate_prompt(self) -> ClosedQuestion | None:
        """Return a copy with one few-shot example fewer, or else less context. None if there is nothing to remove."""
        if self.shots:
            return replace(self, shots=self.shots[:-1])
        if len(self.context) == 1 and len(words := self.context[0].split()) > 1:
            return replace(self, context=(" ".join(words[: len(words) * 3 // 4]),))
        return replace(self, context=self.context[:-1]) if self.context else None


@dataclass(frozen=True)
class ClosedBenchmark:
    questions: list[ClosedQuestion]
    abstracts: list[Document] = field(default_factory=list)
    """PubMedQA's abstracts, for a knowledge base. They omit the titles, which are the questions, and conclusions."""


def read_closed_benchmark(source: DatasetSource, shots: int = 0) -> ClosedBenchmark:
    """Read the benchmark that `source` names. `shots`, the number of few-shot examples, applies only to MMLU."""
    readers: dict[str, Callable[[], ClosedBenchmark]] = {
        "medqa": lambda: _read_medqa(source.select_split_file("test")),
        "medmcqa": lambda: _read_medmcqa(source.select_split_file("dev", "validation")),
        "pubmedqa": lambda: _read_pubmedqa(source),
        "mmlu": lambda: _read_mmlu(source, shots),
    }
    benchmark = readers[source.name]()
    if not benchmark.questions:
        title = BENCHMARK_TITLES[source.name]
        raise InputError(f"{source.location} holds no questions; give {title}'s file or its directory")
    return benchmark


def get_abstract_id(question: ClosedQuestion) -> str:
    """Return the document id of the abstract that the PubMedQA `question` is about."""
    return f"pubmed:{question.id}"


def _build_multiple_choice(text: Any, stem: str, options: Sequence[Any], answer_index: int) -> ClosedQuestion:
    if not all(isinstance(option, str | int | float) for option in options):
        raise TypeError("an option is neither text nor a number")
    letters = _LETTERS[: len(options)]
    option_lines = "".join(f"{letter}. {option}\n" for letter, option in zip(letters, options, strict=True))
    return ClosedQuestion(text, f"{stem}\n{option_lines}Answer:", letters, answer_index)


def _parse_numbered_rows(
    rows: Iterable[SourceRow], parse_question: Callable[[Any], ClosedQuestion], expected_fields: str
) -> ClosedBenchmark:
    questions = (parse_row(row, parse_question, expected_fields) for row in rows)
    return ClosedBenchmark([replace(question, id=str(number)) for number, question in enumerate(questions, start=1)])


def _read_medqa(source: DatasetSource) -> ClosedBenchmark:
    def parse_question(cells: Any) -> ClosedQuestion:
        if "sent1" in cells:  # The hub's layout.
            text, options = cells["sent1"], [cells[f"ending{index}"] for index in range(4)]
            answer_index = int(str(cells["label"]))
        else:
            text, options = cells["question"], [cells["options"][key] for key in _LETTERS[: len(cells["options"])]]
            answer_index = _LETTERS.index(cells["answer_idx"].strip().upper())
        return _build_multiple_choice(text, f"Question: {text}", options, answer_index)

    return _parse_numbered_rows(source.iter_rows(), parse_question, '"question", "options" and "answer_idx", a letter')


def _read_medmcqa(source: DatasetSource) -> ClosedBenchmark:
    rows = list(source.iter_rows())
    labels = {
        parse_row(row, lambda cells: int(str(cells["cop"])), '"cop", the correct option\'s number') for row in rows
    }
    if rows and source.path and (0 in labels) == (4 in labels):
        raise InputError(
            f'{source.location}: "cop" has {"both 0 and 4" if 0 in labels else "neither 0 nor 4"}, so it could count '
            "from 0, as on the hub, or from 1, as in the original; give more rows of one layout"
        )
    first_label = 1 if 4 in labels else 0

    def parse_question(cells: Any) -> ClosedQuestion:
        text, options = cells["question"], [cells[f"op{letter}"] for letter in "abcd"]
        return _build_multiple_choice(text, f"Question: {text}\nChoices:", options, int(cells["cop"]) - first_label)

    expected_fields = '"question", "opa" to "opd", and the correct option\'s number in "cop"'
    return _parse_numbered_rows(rows, parse_question, expected_fields)


def _read_pubmedqa(source: DatasetSource) -> ClosedBenchmark:
    test_ids: set[str] = set()

    def read_keyed_file(file: InputFile) -> Iterator[ParseResult]:
        """Each of the authors' two files is one JSON object, keyed by PubMed id."""
        for result in read_file(file):
            cells = result.cells if isinstance(result, TableRow) else None
            if not (isinstance(cells, dict) and cells and all(key.isdigit() for key in cells)):
                yield result
            elif file.path.name == _PUBMEDQA_TEST_IDS_FILE:
                test_ids.update(cells)
            else:
                for pubmed_id, row in cells.items():
                    yield TableRow({"pubid": pubmed_id} | row if isinstance(row, dict) else row, f"id {pubmed_id}")

    expected_fields = '"QUESTION", a list of "CONTEXTS", and yes, no or maybe in "final_decision"'
    parsed = [parse_row(row, _parse_pubmedqa_question, expected_fields) for row in source.iter_rows(read_keyed_file)]
    # Deduplicate by id, because the authors' folds repeat their questions.
    questions_by_id = {question.id or str(number): question for number, question in enumerate(parsed, start=1)}
    questions = [replace(question, id=question_id) for question_id, question in questions_by_id.items()]
    abstracts = [Document(id=get_abstract_id(question), text="\n\n".join(question.context)) for question in questions]
    return ClosedBenchmark([question for question in questions if not test_ids or question.id in test_ids], abstracts)


def _parse_pubmedqa_question(cells: Any) -> ClosedQuestion:
    text = cells.get("QUESTION") or cells["question"]
    paragraphs = cells.get("CONTEXTS") or cells["context"]["contexts"]
    if isinstance(paragraphs, str) or not "".join(paragraphs).strip():
        raise TypeError("the contexts are blank, or not a list")
    return ClosedQuestion(
        text,
        f"Question: {text}\nAnswer:",
        _PUBMEDQA_CHOICES,
        _PUBMEDQA_CHOICES.index(cells["final_decision"].strip().lower()),
        id=str(cells.get("pubid", "")),
        context=tuple(paragraphs),
        context_label="Abstract",
    )


def _read_mmlu(source: DatasetSource, shots: int) -> ClosedBenchmark:
    test_split = _read_mmlu_split(source, "test")
    dev_split = _read_mmlu_split(source, "dev") if shots else {}
    questions = []
    for subject, subject_questions in test_split.items():
        examples = tuple(dev_split.get(subject, ())[:shots])
        if len(examples) < shots:
            raise InputError(f"{subject} lacks {shots} few-shot examples; give the directory that holds test/ and dev/")
        questions += [replace(question, shots=examples) for question in subject_questions]
    return ClosedBenchmark(questions)


def _read_mmlu_split(source: DatasetSource, split: str) -> dict[str, list[ClosedQuestion]]:
    """Return the questions of `split` by subject."""
    if not source.path:
        rows = source.iter_rows(split=split)
    elif path := _find_split_path(source.path, split):
        rows = iter_file_rows(path, _read_mmlu_file)
    else:
        return {}
    questions_by_subject: defaultdict[str, list[ClosedQuestion]] = defaultdict(list)
    for row in rows:
        question = parse_row(row, _parse_mmlu_question, "a question, four options, and the correct option's letter")
        questions = questions_by_subject[question.subject]
        questions.append(replace(question, id=f"{question.subject} {len(questions) + 1}"))
    return questions_by_subject


def _parse_mmlu_question(cells: Any) -> ClosedQuestion:
    label, options = str(cells["answer"]).strip().upper(), cells["choices"]
    if not isinstance(options, list) or len(options) != 4:
        raise TypeError("choices is not a list of four options")
    answer_index = _LETTERS.index(label) if label in _LETTERS else int(label)
    question = _build_multiple_choice(cells["question"], cells["question"].strip(), options, answer_index)
    return replace(question, subject=cells["subject"].replace("_", " "))


def _find_split_path(path: Path, split: str) -> Path | None:
    """MMLU's archive has a directory for each split. Any other path is taken to hold test questions."""
    for directory in (path / split, *sorted(path.glob(f"*/{split}"))):
        if directory.is_dir():
            return directory
    return path if split == "test" else None


def _read_mmlu_file(file: InputFile) -> Iterator[ParseResult]:
    """The authors' CSV files have no header, and are named after their subject."""
    if file.suffix != ".csv":
        yield from read_file(file)
        return
    subject = re.sub(r"_(test|dev|val)$", "", file.path.stem)
    reader = csv.reader(file.iter_lines(), delimiter=_detect_mmlu_delimiter(file), strict=True)
    try:
        for cells in reader:
            if "".join(cells).strip():
                row = {"subject": subject, "question": cells[0], "choices": cells[1:5], "answer": "".join(cells[5:])}
                yield TableRow(row, f"line {reader.line_num}")
    except UnicodeError:
        yield ParseDiagnostic("not UTF-8 text; save it as UTF-8")
    except csv.Error:
        cause = "a quotation mark is unclosed, or isn't doubled inside a quoted cell"
        yield ParseDiagnostic(cause, f"line {reader.line_num}")


def _detect_mmlu_delimiter(file: InputFile) -> str:
    """Return the delimiter that leaves an answer letter in the first row's sixth cell. The default is a comma."""
    first_lines = file.head.decode(file.options.encoding, errors="ignore").strip().splitlines(keepends=True)
    for delimiter in ";\t":
        cells = next(csv.reader(first_lines, delimiter=delimiter), [])
        if "".join(cells[5:]).strip() in _LETTERS:
            return delimiter
    return ","
