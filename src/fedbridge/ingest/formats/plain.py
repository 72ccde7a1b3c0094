"""Read plain text."""

from collections.abc import Iterator

from fedbridge.ingest import limits
from fedbridge.ingest.files import InputFile
from fedbridge.ingest.formatting import normalize_paragraphs
from fedbridge.ingest.parse_results import ExtractedText, ParseError


def read_file(file: InputFile) -> Iterator[ExtractedText]:
    """Yield the text of `file`, or raise `ParseError` if more than a tenth of it is NUL characters."""
    text = file.read_text(limits.MAX_TEXT_FILE_BYTES)
    if "\0" in text.rstrip("\0\r\n") and text.count("\0") > len(text) / 10:
        raise ParseError("the file is binary or UTF-16, not text; save it as UTF-8")
    yield ExtractedText(normalize_paragraphs(text))
