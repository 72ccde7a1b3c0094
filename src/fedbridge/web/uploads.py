"""Parse the files that a page uploads, with the parsers that the import commands use."""

import tempfile
import zipfile
from pathlib import Path
from typing import IO

from fedbridge.errors import InvalidRequestError, PayloadTooLargeError
from fedbridge.ingest.import_session import read_path
from fedbridge.ingest.options import parse_import_options
from fedbridge.protocol.uploads import ImportDiagnostic, ParsedUpload, UploadRequest
from fedbridge.records import Case, Record

# The limit on the parsed records, which all go back to the browser. An archive may expand to far more.
_MAX_RECORD_CHARACTERS = 100_000_000


def parse_upload[R: Record](upload: UploadRequest, record_type: type[R]) -> ParsedUpload[R]:
    """Parse the files of `upload` into records of `record_type`, without storing them.

    The files are packed into an anonymous temporary archive and read like piped input. Their names therefore never
    appear in a directory, and their content is deleted even if this process is killed.

    Raises:
        InvalidRequestError: Two files have the same name.
        PayloadTooLargeError: The records exceed `_MAX_RECORD_CHARACTERS`.
    """
    options = parse_import_options(
        record_type, upload.columns, upload.encoding, upload.source, upload.date, upload.version, upload.include
    )
    with tempfile.TemporaryFile() as archive_file:
        _write_archive(upload, archive_file)
        with read_path(path := Path(f"/dev/fd/{archive_file.fileno()}"), record_type, options) as session:
            records, character_count = [], 0
            for record in session.records:
                character_count += len(record.model_dump_json())
                if character_count > _MAX_RECORD_CHARACTERS:
                    raise PayloadTooLargeError("these files hold over 100 MB of records; import them with the command")
                records.append(record)
            entries = session.report.list_entries("failed", "ignored", "warning")
            remarks = [
                ImportDiagnostic(level=entry.level, text=str(entry).replace(f"{path}/", "")) for entry in entries
            ]
            parsed: ParsedUpload[R] = ParsedUpload(records=records, remarks=remarks)
            if record_type is Case:
                parsed.case_files = [] if upload.keep_missing else session.files.list_case_files()
                parsed.untrainable = {
                    reason.value: count for reason, count in session.records.count_untrainable().items()
                }
            elif upload.source:  # Without a source, an upload's files have no stable names.
                parsed.document_files = session.files.list_document_files(upload.keep_missing)
    return parsed


def _write_archive(upload: UploadRequest, archive_file: IO[bytes]) -> None:
    if len({file.name for file in upload.files}) < len(upload.files):
        raise InvalidRequestError(
            "two of the files have the same name; rename one, or put their directories in a zip archive"
        )
    with zipfile.ZipFile(archive_file, "w") as archive:
        for file in sorted(upload.files, key=lambda file: file.name):
            # ZipInfo has a fixed timestamp, so the same files get the same record ids.
            archive.writestr(zipfile.ZipInfo(file.name), file.content)
    archive_file.seek(0)
