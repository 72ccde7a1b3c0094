"""Limits on input files, and on the resources that parsing one may use."""

from dataclasses import dataclass
from typing import Self

from fedbridge.ingest.parse_results import ParseError

MB, GB = 10**6, 10**9

MAX_FILE_BYTES = 100 * GB
MAX_IN_MEMORY_BYTES = 500 * MB
"""For input that is parsed as a unit: a PDF, a Word file, a workbook, a FHIR bundle, or a line of a streamed file."""
MAX_TEXT_FILE_BYTES = 50 * MB
"""For a text or Markdown file, which becomes one record."""
MAX_UNPACKED_IN_MEMORY_BYTES = 2 * GB
"""For a Word file, a workbook or a Parquet row group, after decompression."""
MAX_PDF_PAGES = 10_000
MAX_ARCHIVE_DEPTH = 3

_MAX_COMPRESSION_RATIO = 200  # Exports have ratios of 5 to 40, and a decompression bomb about 1,000.
_RATIO_EXEMPT_BYTES = 100 * MB  # Up to this unpacked size, any ratio is accepted.
_MAX_ELEMENTS_PER_BYTE = 5  # Word files and workbooks with content have up to 2 per compressed byte.
_RATIO_EXEMPT_ELEMENTS = 500_000
_TYPICAL_COMPRESSION_RATIO = 20
_SECONDS_PER_CHARACTER = 50e-6


@dataclass
class ParserBudget:
    """The resources that a parser may use on one file.

    Attributes:
        memory_bytes: The resident memory of its process.
        cpu_seconds: Processor time, so that a busy machine doesn't reject a valid file.
        output_bytes: The size of its serialized results.
    """

    memory_bytes: int
    cpu_seconds: float
    output_bytes: int

    @classmethod
    def from_file_size(cls, size: int, packed_size: int | None) -> Self:
        """Return the budget for a file of `size` bytes. Unusually strong compression doesn't increase it."""
        if packed_size is not None:
            size = min(size, _TYPICAL_COMPRESSION_RATIO * packed_size)
        return cls(600 * MB + 20 * size, 5 + 3 * size / MB, 200 * MB + 1_000 * size)

    def extend_time(self, character_count: int) -> None:
        """Allow for the time that extracting `character_count` characters may have taken."""
        self.cpu_seconds += _SECONDS_PER_CHARACTER * character_count


def check_size(size: int, max_bytes: int, subject: str = "the file") -> None:
    """Raise a `ParseError` that names `subject` if `size` exceeds `max_bytes`."""
    if size > max_bytes:
        limit_text = f"{max_bytes // GB} GB" if max_bytes >= GB else f"{max_bytes // MB} MB"
        raise ParseError(f"{subject} exceeds the limit of {limit_text}; split it")


def check_unpacked_size(unpacked_size: int, packed_size: int, max_bytes: int = MAX_FILE_BYTES) -> None:
    """Raise `ParseError` if `unpacked_size` exceeds `max_bytes`, or is too large a multiple of `packed_size`."""
    if unpacked_size > max(_RATIO_EXEMPT_BYTES, _MAX_COMPRESSION_RATIO * packed_size):
        raise ParseError(
            f"the archive unpacks to more than the limit of {_MAX_COMPRESSION_RATIO} times its size; "
            "if you trust it, unpack it"
        )
    check_size(unpacked_size, max_bytes, "the unpacked content")


def check_element_count(element_count: int, packed_size: int) -> None:
    """Raise `ParseError` if `element_count` XML elements are too many for an office document of `packed_size` bytes."""
    if element_count > (max_count := max(_RATIO_EXEMPT_ELEMENTS, _MAX_ELEMENTS_PER_BYTE * packed_size)):
        raise ParseError(
            f"the file exceeds the limit of {max_count:,} XML elements for its size; "
            "delete its empty paragraphs or cells, or save it as text or CSV"
        )
