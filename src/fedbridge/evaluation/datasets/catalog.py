"""An evaluation's datasets. Each is loaded once, its digest is recorded, and samples exclude leaked questions."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from fedbridge.defaults import ClosedBenchmarkName
from fedbridge.errors import InputError
from fedbridge.evaluation.config import DatasetName, EvaluationOptions
from fedbridge.evaluation.datasets.closed_benchmarks import ClosedBenchmark, ClosedQuestion, read_closed_benchmark
from fedbridge.evaluation.datasets.leakage import find_leaked_indices
from fedbridge.evaluation.datasets.mt_bench import MtBenchDataset, read_mt_bench
from fedbridge.evaluation.datasets.sources import HUB_DATASETS, DatasetSource, MissingInputError
from fedbridge.evaluation.reporting.report import DatasetUsage, LeakedQuestions
from fedbridge.evaluation.result_cache import ResultCache, compute_cache_key
from fedbridge.ingest.import_session import has_content, open_import_session
from fedbridge.ingest.notes import extract_example
from fedbridge.ingest.parse_results import TableRow
from fedbridge.records import Case, Document, Record

CLINICAL_DATASET_NAMES: tuple[DatasetName, ...] = ("cases", "flashcards", "consultations")

_MAX_UNREADABLE_RATIO = 0.05  # Published datasets have a few empty rows. More than this indicates the wrong file.
_REFERENCE_COLUMNS = ("answer_icliniq", "reference", "references")


@dataclass(frozen=True)
class RecordSet[T]:
    records: list[T]
    digest: str


type SeenData = Mapping[str, RecordSet[Any]]
"""The cases and documents that a model was trained on or can retrieve, by dataset name."""


class Consultation(NamedTuple):
    question: str
    reference: str


class DatasetCatalog:
    """Every `load_` and `sample_` method raises `MissingInputError` if its dataset has no path and isn't on the hub."""

    def __init__(self, options: EvaluationOptions, results: ResultCache) -> None:
        self.usage: dict[str, DatasetUsage] = {}
        self.leaked_questions: list[LeakedQuestions] = []
        self._options = options
        self._results = results
        self._loaded: dict[DatasetName, Any] = {}

    def is_private(self, name: DatasetName) -> bool:
        """Return whether `name` is clinical data that the user supplied and didn't declare public."""
        return name in CLINICAL_DATASET_NAMES and name in self._options.data and not self._options.public

    def load_cases(self, name: DatasetName) -> RecordSet[Case]:
        """Return the dataset `name` as cases."""
        return self._load_once(name, lambda source: self._read_records(source, Case))

    def load_knowledge(self, *, with_abstracts: bool) -> RecordSet[Document]:
        """Return the user's documents, if any, followed by PubMedQA's abstracts if `with_abstracts`."""
        documents: list[Document] = []
        if "knowledge" in self._options.data:
            documents += self._load_once("knowledge", lambda source: self._read_records(source, Document)).records
        if with_abstracts:
            documents += self._load_closed_benchmark("pubmedqa").abstracts
        if not documents:
            raise MissingInputError("retrieval needs documents; give a path for knowledge")
        return RecordSet(documents, compute_cache_key(documents))

    def load_all_knowledge(self) -> RecordSet[Document]:
        """Return the tables' retrieval corpus, which includes the abstracts if PubMedQA is available."""
        with suppress(MissingInputError):
            return self.load_knowledge(with_abstracts=True)
        return self.load_knowledge(with_abstracts=False)

    def sample_closed_questions(
        self, name: ClosedBenchmarkName, limit: int | None, seen: SeenData
    ) -> list[ClosedQuestion]:
        """Return up to `limit` questions of the benchmark `name` that aren't in `seen`."""
        by_id = {question.id: question for question in self._load_closed_benchmark(name).questions}
        texts = {question.id: question.text for question in by_id.values()}
        return [by_id[question_id] for question_id in self.sample_question_ids(name, texts, limit, seen)]

    def sample_consultations(self, limit: int | None, seen: SeenData) -> list[Consultation]:
        """Return up to `limit` consultations whose questions aren't in `seen`."""
        examples = filter(None, map(extract_example, self.load_cases("consultations").records))
        by_id = {str(number): Consultation(*example) for number, example in enumerate(examples, start=1)}
        texts = {question_id: consultation.question for question_id, consultation in by_id.items()}
        return [by_id[question_id] for question_id in self.sample_question_ids("consultations", texts, limit, seen)]

    def sample_mt_bench(self, limit: int | None, seen: SeenData) -> MtBenchDataset:
        """Return MT-Bench with up to `limit` questions whose first turns aren't in `seen`."""

        def read_dataset(source: DatasetSource) -> MtBenchDataset:
            dataset = read_mt_bench(source)
            self._record_usage(source, dataset.questions)
            return dataset

        dataset = self._load_once("mt-bench", read_dataset)
        texts = {question.id: question.turns[0] for question in dataset.questions}
        sampled_ids = set(self.sample_question_ids("mt-bench", texts, limit, seen))
        return replace(dataset, questions=[question for question in dataset.questions if question.id in sampled_ids])

    def sample_question_ids(
        self, name: str, texts_by_id: Mapping[str, str], limit: int | None, seen: SeenData
    ) -> list[str]:
        """Return a seeded sample of question ids, in their original order.

        Args:
            name: The benchmark's name, which is part of the seed.
            texts_by_id: The text of each question.
            limit: The sample size, or None for every question.
            seen: Questions that occur in this data are excluded first, and added to `leaked_questions`.

        Raises:
            InputError: Every question occurs in `seen`.
        """
        ids = list(texts_by_id)
        leaked_indices = self._find_leaked_indices(name, list(texts_by_id.values()), seen)
        leaked = LeakedQuestions(benchmark=name, found_in=list(seen), ids=[ids[index] for index in leaked_indices])
        if leaked_indices and leaked not in self.leaked_questions:
            self.leaked_questions.append(leaked)
        if len(leaked_indices) == len(ids):
            raise InputError(f"every question of {name} is in {' or '.join(seen)}; test on other questions")
        order, excluded = list(range(len(ids))), set(leaked_indices)
        random.Random(f"{self._options.seed}:{name}").shuffle(order)
        sampled = [index for index in order if index not in excluded][:limit]
        return [ids[index] for index in sorted(sampled)]

    def _find_leaked_indices(self, name: str, questions: list[str], seen: SeenData) -> list[int]:
        if not seen:
            return []
        texts = (text for record_set in seen.values() for text in _iter_record_texts(record_set.records))
        indices: list[int] = self._results.get_or_compute(
            lambda: sorted(find_leaked_indices(questions, texts)),
            item=0,
            namespace=("leaked", compute_cache_key(questions), [record_set.digest for record_set in seen.values()]),
            label=f"Looking for {name} in the data",
        )
        return indices

    def _load_closed_benchmark(self, name: ClosedBenchmarkName) -> ClosedBenchmark:
        def read_dataset(source: DatasetSource) -> ClosedBenchmark:
            benchmark = read_closed_benchmark(source, self._options.shots)
            self._record_usage(source, [(question.prompt, question.answer_index) for question in benchmark.questions])
            return benchmark

        return self._load_once(name, read_dataset)

    def _load_once[T](self, name: DatasetName, read_dataset: Callable[[DatasetSource], T]) -> T:
        """A `MissingInputError` is cached too, so that a failed download isn't repeated for each table."""
        if name not in self._loaded:
            try:
                if name not in self._options.data and not (self._options.hub and name in HUB_DATASETS):
                    raise MissingInputError(f"no data was given for {name}; add --data {name}=PATH")
                self._loaded[name] = read_dataset(DatasetSource(name, self._options.data.get(name)))
            except MissingInputError as error:
                self._loaded[name] = error
        dataset: T | MissingInputError = self._loaded[name]
        if isinstance(dataset, MissingInputError):
            raise dataset
        return dataset

    def _read_records[R: Record](self, source: DatasetSource, record_type: type[R]) -> RecordSet[R]:
        origin = source.location or str(source)
        with open_import_session(record_type) as session:
            if source.path and source.name != "consultations":
                session.add_path(source.path, lambda done, size: None)
            else:
                session.add_rows(origin, (_normalize_reference_column(row) for _, row in source.iter_rows()))
            records = [record for record in session.records if has_content(record)]
            unreadable_count = session.report.count_diagnostics("failed")
            has_failed_file = not all(entry.places for entry in session.report.list_entries("failed"))
            if not records or has_failed_file or unreadable_count > _MAX_UNREADABLE_RATIO * len(records):
                session.require_all_records(origin)
        # An id and `file` derive from the file's path, and moving a file must not change any split or digest.
        if record_type is Case:
            cleared = {"file": "", "alias_ids": ()}
            records = [record.model_copy(update=cleared | {"id": str(index)}) for index, record in enumerate(records)]
        digest = self._record_usage(source, [record.model_dump(exclude={"id"}) for record in records], unreadable_count)
        return RecordSet(records, digest)

    def _record_usage(self, source: DatasetSource, rows: Sequence[object], unreadable_count: int = 0) -> str:
        """Add `source` to `usage`, and return the digest of `rows`."""
        digest = compute_cache_key(rows)
        self.usage[source.name] = DatasetUsage(
            source=str(source), rows=len(rows), digest=digest, unreadable=unreadable_count
        )
        return digest


def _normalize_reference_column(row: TableRow) -> TableRow:
    """Put the reference under "answer". iCliniq has a column for each of several answers; others list references."""
    if not isinstance(row.cells, dict):
        return row
    column = next((column for column in _REFERENCE_COLUMNS if column in row.cells), None)
    if column is None:
        return row
    reference = row.cells[column]
    answer = "\n\n".join(map(str, reference)) if isinstance(reference, list) else reference
    return replace(row, cells={"question": row.cells.get("question") or row.cells.get("input"), "answer": answer})


def _iter_record_texts(records: Iterable[Case | Document]) -> Iterator[str]:
    for record in records:
        yield "\n".join(filter(None, (getattr(record, field, "") for field in ("title", "question", "answer", "text"))))
