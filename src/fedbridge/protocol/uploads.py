"""The messages for parsing files that a page uploads. The page then imports the records in batches, like the CLI."""

from pydantic import BaseModel, Field

from fedbridge.protocol.case_import import CaseFile
from fedbridge.protocol.document_import import DocumentFile
from fedbridge.protocol.wire import WireMessage
from fedbridge.records import Label, Record


class UploadedFile(BaseModel):
    model_config = WireMessage.model_config

    name: str = Field(pattern=r"^[^/\x00]{1,255}$")
    """Sent in the body and never in a URL, because it may contain a patient's name."""
    content: bytes


class UploadRequest(WireMessage):
    """Files to parse, with the options of the import commands."""

    files: list[UploadedFile] = Field(min_length=1, max_length=5_000)
    columns: list[Label] = Field([], max_length=100)
    encoding: Label = "utf-8"
    source: Label = ""
    date: Label = ""
    version: Label = ""
    include: list[Label] = Field([], max_length=100)
    keep_missing: bool = False


class ImportDiagnostic(BaseModel):
    level: str
    """One of "failed", "ignored" and "warning"."""
    text: str


class ParsedUpload[R: Record](WireMessage):
    """The records and diagnostics of an upload. Nothing has been stored yet."""

    records: list[R]
    remarks: list[ImportDiagnostic]
    case_files: list[CaseFile] = []
    document_files: list[DocumentFile] = []
    """The `files` of the last import request, for the upload's type of record."""
    untrainable: dict[str, int] = {}
    """The number of cases that yield no training example, by reason."""
