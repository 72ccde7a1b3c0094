"""Convert a file that holds a single text to a note or a document.

The record's id derives from the file's origin, so an edited file replaces its earlier version.
"""

import re

from fedbridge.ingest.files import InputFile
from fedbridge.ingest.formatting import join_nonempty
from fedbridge.ingest.parse_results import ExtractedText, ParseDiagnostic, RawRecord, derive_opaque_id
from fedbridge.records import Case, Document, Record

_RECORD_NUMBER = re.compile(
    r"\b(?:MRN|MR ?#|medical record (?:number|no\b\.?|#))[ :#|]*\s*((?=[a-z-]{0,8}\d)[a-z0-9-]{3,40})\b", re.IGNORECASE
)
_PATIENT_NAME = re.compile(
    r"^(?:#+ )?(?i:patient(?:'s)? name|patient|name)(?::| \|)[ \t|]*((?:[A-Z][\w'.-]+,? ?){2,4})(?![\w:])", re.MULTILINE
)
_LETTERHEAD_CHARACTERS = 2_000
_MAX_TITLE_CHARACTERS = 500


def convert_text(extracted: ExtractedText, file: InputFile, record_type: type[Record]) -> RawRecord | ParseDiagnostic:
    """Return a `record_type` record for the text `extracted` from `file`, or a diagnostic if the text is empty."""
    if not extracted.text:
        return ParseDiagnostic("the file has no text; if it holds a scan, run OCR on it first")
    return _build_note(extracted, file) if record_type is Case else _build_document(extracted, file)


def _build_note(extracted: ExtractedText, file: InputFile) -> RawRecord:
    letterhead = join_nonempty(extracted.margin_text[:_LETTERHEAD_CHARACTERS], extracted.text[:_LETTERHEAD_CHARACTERS])
    record_numbers = _RECORD_NUMBER.findall(letterhead)
    patient_id = record_numbers[0] if record_numbers else ""
    fields = {
        "id": derive_opaque_id(file.origin, patient_id),
        "text": extracted.text,
        "patient_id": patient_id,
        "identifiers": {*record_numbers, *_PATIENT_NAME.findall(letterhead)},
    }
    return RawRecord(Case, fields)


def _build_document(extracted: ExtractedText, file: InputFile) -> RawRecord:
    file_name = file.path.name.encode(errors="replace").decode()
    fields = {
        "id": f"{file_name}@{derive_opaque_id(file.origin)[:8]}",
        "title": extracted.title[:_MAX_TITLE_CHARACTERS] or file_name.rsplit(".", 1)[0],
        "text": extracted.text,
        "source": file.options.source or file_name,
        "url": extracted.url,
        "date": file.options.date or extracted.date,
        "pages": extracted.page_offsets,
    }
    return RawRecord(Document, fields)
