"""Read a dataset's rows from a local path, or else from the Hugging Face hub."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fedbridge.errors import InputError
from fedbridge.evaluation.config import DatasetName
from fedbridge.ingest.files import InputFile
from fedbridge.ingest.formats import read_file
from fedbridge.ingest.huggingface import DatasetLoadError, load_dataset_rows
from fedbridge.ingest.options import ImportOptions
from fedbridge.ingest.parse_results import ParseDiagnostic, ParseResult, TableRow
from fedbridge.ingest.report import raise_if_failed
from fedbridge.ingest.walker import FileWalker

type FileReader = Callable[[InputFile], Iterator[ParseResult]]


class HubDataset(NamedTuple):
    name: str
    split: str = "train"
    config: str | None = None


class SourceRow(NamedTuple):
    origin: str
    """The name of the row's file or hub dataset, for error messages."""
    row: TableRow


# The closed benchmarks' datasets and splits are those of lm-evaluation-harness.
HUB_DATASETS: dict[DatasetName, HubDataset] = {
    "medqa": HubDataset("GBaker/MedQA-USMLE-4-options-hf", "test"),
    "medmcqa": HubDataset("openlifescienceai/medmcqa", "validation"),
    "pubmedqa": HubDataset("bigbio/pubmed_qa", "test", "pubmed_qa_labeled_fold0_source"),
    "mmlu": HubDataset("cais/mmlu", "test", "all"),
    "mt-bench": HubDataset("HuggingFaceH4/mt_bench_prompts"),
    "consultations": HubDataset("lavita/ChatDoctor-iCliniq"),
    "cases": HubDataset("lavita/ChatDoctor-HealthCareMagic-100k"),
    "flashcards": HubDataset("medalpaca/medical_meadow_medical_flashcards"),
    "dolly": HubDataset("databricks/databricks-dolly-15k"),
    "alpaca": HubDataset("tatsu-lab/alpaca"),
    "wizard": HubDataset("WizardLMTeam/WizardLM_evol_instruct_70k"),
    "sharegpt": HubDataset("Aeala/ShareGPT_Vicuna_unfiltered"),
}
_HUB_PREFIX = "hf:"
_NOT_TABULAR = ParseDiagnostic("it isn't a table of questions; give JSON Lines, JSON, CSV or Parquet")


class MissingInputError(InputError):
    """A dataset or judge is unavailable. A benchmark fails, and a table leaves the affected cells empty."""


@dataclass(frozen=True)
class DatasetSource:
    name: DatasetName
    location: str | None
    """A path, or "hf:NAME". None selects the default in `HUB_DATASETS`."""

    def __str__(self) -> str:
        """Return the name to show in a report, which omits the user's directories."""
        if self.path:
            return self.path.resolve().name
        return self.location or _HUB_PREFIX + HUB_DATASETS[self.name].name

    @property
    def path(self) -> Path | None:
        return Path(self.location) if self.location and not self.location.startswith(_HUB_PREFIX) else None

    def select_split_file(self, *split_names: str) -> DatasetSource:
        """Narrow a directory, which may also hold training questions, to the file named for one of `split_names`."""
        files = sorted(self.path.rglob("*.*")) if self.path and self.path.is_dir() else []
        matches = [file for file in files if set(split_names) & set(re.split(r"[\W_]", file.name))]
        if len(matches) > 1:
            raise InputError(f"{self.location} holds both {matches[0]} and {matches[1]}; give one of them")
        return DatasetSource(self.name, str(matches[0])) if matches else self

    def iter_rows(self, reader: FileReader = read_file, split: str | None = None) -> Iterator[SourceRow]:
        """Yield the rows that `reader` finds at a path, or those of `split` on the hub."""
        return iter_file_rows(self.path, reader) if self.path else self._load_hub_rows(split)

    def _load_hub_rows(self, split: str | None) -> Iterator[SourceRow]:
        default = HUB_DATASETS.get(self.name, HubDataset(""))
        name = self.location.removeprefix(_HUB_PREFIX) if self.location else default.name
        try:
            rows = load_dataset_rows(name, default.config if name == default.name else None, split or default.split)
        except DatasetLoadError as error:
            raise (InputError if self.location else MissingInputError)(
                f"{name} can't be loaded from the hub ({error.error_type}); "
                f"check the network and HF_TOKEN, or give a path for {self.name} with --data"
            ) from None
        return (SourceRow(name, row) for row in rows)


def iter_file_rows(path: Path, reader: FileReader = read_file) -> Iterator[SourceRow]:
    """Yield the rows of every file under `path`. Raise `InputError` if one isn't a table or can't be read in full."""
    for file in FileWalker(ImportOptions(), raise_if_failed).iter_files(path):
        for result in reader(file):
            if isinstance(result, TableRow):
                yield SourceRow(file.name, result)
            else:
                raise_if_failed(file.name, result if isinstance(result, ParseDiagnostic) else _NOT_TABULAR)


def parse_row[T](source_row: SourceRow, parse_cells: Callable[[Any], T], expected_fields: str) -> T:
    """Return `parse_cells` of the row's cells, or raise `InputError` with its location and `expected_fields`."""
    origin, row = source_row
    try:
        return parse_cells(row.cells)
    except LookupError, TypeError, ValueError, AttributeError:
        raise InputError(f"{origin}, {row.location}: a row needs {expected_fields}; correct it, or remove it") from None
