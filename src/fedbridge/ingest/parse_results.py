"""The values that format readers yield.

No error or diagnostic may quote a file's content, because it may be patient data.
"""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from fedbridge.records import PatientIdentifier, Record

type DiagnosticLevel = Literal["failed", "ignored", "warning"]

FINAL_REVISION = "~"
"""A revision that sorts after any version number or timestamp."""


class ParseError(Exception):
    """A file or a row can't be parsed. The message states the cause and the fix."""


@dataclass(frozen=True)
class ParseDiagnostic:
    """A problem with a file or with a part of it.

    Attributes:
        cause: What is wrong, and the fix.
        location: Where in the file, such as "line 3". Empty for the whole file.
        level: "failed" if the input couldn't be imported, "ignored" if it holds nothing new, or "warning" if it
            was imported nonetheless.
    """

    cause: str
    location: str = ""
    level: DiagnosticLevel = "failed"


@dataclass(frozen=True)
class TableRow:
    """A table row or a JSON value whose columns are not yet mapped to record fields."""

    cells: Any
    location: str
    sheet: str = ""


@dataclass(frozen=True)
class ExtractedText:
    """The content of a file that holds a single text, and so becomes one note or one document.

    Attributes:
        page_offsets: The offset in `text` at which each page starts. Empty if the format has no pages.
        margin_text: The headers and footers. They are not part of `text`, but often identify the patient.
    """

    text: str
    title: str = ""
    date: str = ""
    url: str = ""
    page_offsets: tuple[int, ...] = ()
    margin_text: str = ""


@dataclass(frozen=True)
class RawRecord:
    """The fields of a case or a document, before validation.

    Attributes:
        revision: A sort key, in formats that amend a record by sending it again. The greatest revision is kept.
        link_keys: The patient and visit keys that join this record to a `PatientIdentity` from another table.
    """

    record_type: type[Record]
    fields: Mapping[str, Any]
    location: str = ""
    revision: str = ""
    link_keys: Collection[str] = ()


@dataclass(frozen=True)
class PatientIdentity:
    """A row without clinical text that identifies a patient. `link_key` is "patient:ID" or "visit:ID"."""

    link_key: str
    identifiers: Collection[str]
    record_number: str
    patient_identifiers: Collection[PatientIdentifier] = ()
    excluded_category: str = ""
    """The `ExcludedCategory` that the row assigns to every linked record, unless the import includes it."""


type ParseResult = ParseDiagnostic | TableRow | ExtractedText | RawRecord | PatientIdentity


def derive_opaque_id(*parts: str) -> str:
    """Return an id that hashes `parts`, because a path or an order number may identify the patient."""
    return hashlib.sha256("\0".join(parts).encode(errors="surrogateescape")).hexdigest()[:20]
