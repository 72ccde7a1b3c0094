"""The options of an import, and their validation."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, field

from fedbridge.errors import InputError
from fedbridge.ingest.exclusions import ExcludedCategory
from fedbridge.ingest.tables.columns import MAPPABLE_CASE_FIELDS, MAPPABLE_DOCUMENT_FIELDS, ColumnOverrides
from fedbridge.records import Case, Record


@dataclass(frozen=True)
class ImportOptions:
    """The options that apply to every file of an import.

    Attributes:
        columns: The column names for each field whose columns don't have a known name.
        encoding: The codec of text files.
        source: The system that the files come from. It replaces the directory or the archive in derived ids.
        date: The date of documents, unless a row or an article has its own.
        version: The version of documents, unless a row or an article has its own.
        include: The categories of records to import although they are excluded by default.
    """

    columns: ColumnOverrides = field(default_factory=dict)
    encoding: str = "utf-8-sig"
    source: str = ""
    date: str = ""
    version: str = ""
    include: frozenset[ExcludedCategory] = frozenset()


def parse_import_options(
    record_type: type[Record],
    columns: Sequence[str],
    encoding: str,
    source: str,
    date: str = "",
    version: str = "",
    include: Sequence[str] = (),
) -> ImportOptions:
    """Validate the options from a command line or an upload form. Each of `columns` has the form FIELD=NAME.

    Raises:
        InputError: An item of `columns` names no mappable field of `record_type`, or `encoding` or an item of
            `include` is unknown.
    """
    mappable_fields = MAPPABLE_CASE_FIELDS if record_type is Case else MAPPABLE_DOCUMENT_FIELDS
    overrides = _parse_column_overrides(columns, mappable_fields)
    return ImportOptions(
        overrides, _resolve_codec(encoding), source, date, version, frozenset(map(_parse_category, include))
    )


def _parse_category(name: str) -> ExcludedCategory:
    try:
        return ExcludedCategory(name)
    except ValueError:
        raise InputError(f"--include {name!r} is invalid; use one of: {', '.join(ExcludedCategory)}") from None


def _parse_column_overrides(assignments: Sequence[str], mappable_fields: Sequence[str]) -> ColumnOverrides:
    overrides: dict[str, list[str]] = {}
    for assignment in assignments:
        field_name, _, column_name = (part.strip() for part in assignment.partition("="))
        if field_name not in mappable_fields or not column_name:
            raise InputError(
                f"--column {assignment!r} is invalid; "
                f"use FIELD=NAME, where FIELD is one of: {', '.join(mappable_fields)}"
            )
        overrides.setdefault(field_name, []).append(column_name)
    return overrides


def _resolve_codec(encoding: str) -> str:
    """Return the canonical codec name for `encoding`. UTF-8 becomes the codec that strips a byte order mark."""
    try:
        name = codecs.lookup(encoding).name
    except LookupError, ValueError:
        raise InputError(f"--encoding {encoding} is unknown; try cp1252 or utf-16") from None
    return "utf-8-sig" if name == "utf-8" else name
