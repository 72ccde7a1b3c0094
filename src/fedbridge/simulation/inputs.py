"""The input data of a simulation or a demo: the user's files, or the sample that ships with the package."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fedbridge.errors import InputError
from fedbridge.ingest import huggingface
from fedbridge.ingest.import_session import read_records_strictly
from fedbridge.records import Case, Document
from fedbridge.simulation.partition import Hospital, partition_by_specialty

SAMPLE_DIRECTORY = Path(__file__).parent / "sample"

# A record's later fields are left out, so that the fingerprints in existing homes stay valid.
_FINGERPRINT_FIELDS = {
    Case: {"id", "deleted", "question", "answer", "text", "patient_id", "specialty", "identifiers"},
    Document: {"id", "deleted", "text", "title", "source", "url", "date", "version", "pages"},
}


@dataclass(frozen=True)
class SimulationInputs:
    """The hospitals, each with its cases, and the documents of the knowledge base."""

    hospitals: list[Hospital]
    documents: list[Document]

    @classmethod
    def from_files(
        cls, hospital_count: int, cases_path: Path | None, knowledge_path: Path | None, dataset_name: str | None = None
    ) -> Self:
        """Read the cases and documents, and partition the cases by specialty among `hospital_count` hospitals."""
        hospitals = partition_by_specialty(read_cases(cases_path, dataset_name), hospital_count)
        return cls(hospitals, read_documents(knowledge_path))

    def compute_fingerprint(self, *options: str) -> str:
        """Return a short hash of the inputs and `options`. Homes store it to resume, so its value must not change."""
        digest = hashlib.sha256(repr((len(self.hospitals), *options)).encode())
        for record in (*(case for hospital in self.hospitals for case in hospital.cases), *self.documents):
            digest.update(
                record.model_dump_json(
                    include=_FINGERPRINT_FIELDS[Case if isinstance(record, Case) else Document], exclude_defaults=True
                ).encode()
            )
        return digest.hexdigest()[:12]


def read_cases(path: Path | None = None, dataset_name: str | None = None) -> list[Case]:
    """Return the cases in `path` or in the Hugging Face data set `dataset_name`; by default, the sample's.

    Raises:
        InputError: Both are specified, or a record is invalid.
    """
    if path and dataset_name:
        raise InputError("--cases and --dataset are mutually exclusive; choose one")
    if dataset_name:
        return huggingface.read_dataset_cases(dataset_name)
    return read_records_strictly(path or SAMPLE_DIRECTORY / "cases", Case)


def read_documents(path: Path | None = None) -> list[Document]:
    """Return the documents in `path`; by default, the sample's."""
    return read_records_strictly(path or SAMPLE_DIRECTORY / "knowledge", Document)
