"""Detect a file's format, and dispatch to its reader.

A format's name is the name of a module in this package that defines `read_file(file)`. The module is imported on
first use, so that only the parser libraries in use are loaded.
"""

import importlib
import io
import logging
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from email.message import Message

from fedbridge.ingest import limits
from fedbridge.ingest.files import ZIP_SIGNATURE, InputFile
from fedbridge.ingest.formats.delimited import has_table_header
from fedbridge.ingest.formatting import join_nonempty
from fedbridge.ingest.options import ImportOptions
from fedbridge.ingest.parse_results import ExtractedText, ParseDiagnostic, ParseError, ParseResult, RawRecord
from fedbridge.ingest.parser_process import read_file_in_worker

# The next three tables are keyed by format, and are tried in this order.
_SIGNATURES = {
    "pdf": r"%PDF-",
    "parquet": r"PAR1",
    "rtf": r"\{\\rtf",
    "hl7v2": r"(?:MSH|FHS|BHS)\W\W\W\W",
    "medline": r"PMID- ",
}
_SUFFIXES = {
    "delimited": ".csv .tsv .tab .psv",
    "xlsx": ".xlsx .xlsm",
    "parquet": ".parquet",
    "json": ".json .jsonl .ndjson",
    "xml": ".xml .nxml .cda .ccd .ccda",
    "hl7v2": ".hl7",
    "pdf": ".pdf",
    "docx": ".docx",
    "rtf": ".rtf",
    "html": ".html .htm .xhtml",
    "markdown": ".md .markdown",
}
_CONTENT_PREFIXES = {
    "json": r'(?:\[\s*)?\{\s*"',
    "html": r"(?i)<(?:!doctype )?html",
    "xml": r"<\?xml|<!DOCTYPE|<ClinicalDoc",
}

_SUFFIXES_BY_MEDIA_SUBTYPE = {
    "plain": ".text",
    "markdown": ".text",
    "html": ".html",
    "xhtml+xml": ".html",
    "rtf": ".rtf",
}
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
# These formats take time and memory in proportion to their size, so a small file needs no worker process.
_LINEAR_FORMATS = ("plain", "delimited", "json", "hl7v2", "medline")
_MAX_UNISOLATED_BYTES = limits.MB

# These libraries quote the input in their log messages and warnings.
logging.getLogger("hl7").setLevel(logging.CRITICAL + 1)
warnings.filterwarnings("ignore", module="openpyxl")

_is_isolation_enabled = True


def disable_isolation() -> None:
    """Run every reader in this process. A worker calls this, so that an attachment shares its file's limits."""
    global _is_isolation_enabled
    _is_isolation_enabled = False


def read_file(file: InputFile) -> Iterator[ParseResult]:
    """Yield the parse results of `file`. An error doesn't propagate: it ends the results with a diagnostic."""
    format_name = file.suffix[1:] or "data"
    try:
        format_name = _detect_format(file)
        if not _is_isolation_enabled or (format_name in _LINEAR_FORMATS and file.size <= _MAX_UNISOLATED_BYTES):
            yield from run_reader(format_name, file)
        else:
            yield from read_file_in_worker(format_name, file)
    except Exception as error:
        yield _describe_error(error, format_name, file)


def run_reader(
    format_name: str, file: InputFile, on_loaded: Callable[[], None] = lambda: None
) -> Iterator[ParseResult]:
    """Read `file` as `format_name` in this process, without limits. Call `on_loaded` once the reader is imported."""
    try:
        reader = importlib.import_module(f"{__name__}.{format_name}")
        on_loaded()
        yield from reader.read_file(file)
    except Exception as error:
        yield _describe_error(error, format_name, file)


def _describe_error(error: Exception, format_name: str, file: InputFile) -> ParseDiagnostic:
    match error:
        case ParseError():
            cause = str(error)
        case UnicodeError():
            fix = (
                "export it again"
                if file.declared_encoding
                else "save it as UTF-8, or name its encoding, as in --encoding cp1252"
            )
            cause = f"not {file.encoding.removesuffix('-sig').upper()} text; {fix}"
        case ImportError():
            cause = f"this installation lacks {error.name}, which reads that format"
        case _:  # Parsers raise arbitrary types for a corrupt file, and their messages quote it.
            cause = (
                f"the file is corrupt, or isn't valid {format_name.upper()} ({type(error).__name__}); export it again"
            )
    return ParseDiagnostic(cause)


def extract_attachment_text(content: bytes, content_type: str, options: ImportOptions) -> str:
    """Return the text of a file that is embedded in a FHIR resource, a C-CDA document or an HL7 message.

    Args:
        content: The attachment's bytes.
        content_type: Its media type. A `charset` parameter overrides the encoding in `options`.
        options: The options of the enclosing file.

    Raises:
        ParseError: The attachment isn't text, or can't be parsed.
    """
    header = Message()
    header["content-type"] = content_type
    suffix = _SUFFIXES_BY_MEDIA_SUBTYPE.get(header.get_content_subtype(), "")
    options = replace(options, encoding=header.get_content_charset(options.encoding))
    if header.get_content_maintype() in ("image", "audio", "video"):
        raise ParseError("the attachment is an image, audio or video, not text")
    texts = []
    for result in read_file(InputFile(f"attachment{suffix}", "", io.BytesIO(content), options)):
        match result:
            case ParseDiagnostic(level="failed"):
                raise ParseError(f"the attachment can't be read: {result.cause}")
            case ExtractedText():
                texts.append(result.text)
            case RawRecord():
                texts.append(result.fields.get("text", ""))
    return join_nonempty(*texts)


def _detect_format(file: InputFile) -> str:
    """Return the name of the module that reads `file`."""
    if not file.head:
        raise ParseError("the file is empty, and holds no records")
    if file.head.startswith(_OLE_SIGNATURE):
        raise ParseError(
            "the file is encrypted, or in an old Office format; save it as .docx or .xlsx with no password"
        )
    if file.head.startswith(ZIP_SIGNATURE):
        directories = {part.partition("/")[0] for part in file.list_office_parts()}
        if "word" in directories:
            return "docx"
        if "xl" in directories:
            return "xlsx"
    head_text = file.head.decode(file.encoding, errors="replace").lstrip()
    candidates = [
        *(name for name, signature in _SIGNATURES.items() if re.match(signature, head_text)),
        *(name for name, suffixes in _SUFFIXES.items() if file.suffix in suffixes.split()),
        *(name for name, prefix in _CONTENT_PREFIXES.items() if re.match(prefix, head_text)),
    ]
    if candidates:
        return candidates[0]
    if file.suffix == ".text":
        return "plain"
    if file.suffix == ".txt" or (not file.suffix and "\0" not in head_text):
        return "delimited" if has_table_header(head_text, file.options) else "plain"
    raise ParseError("unknown format; docs/importing.md lists the supported formats")
