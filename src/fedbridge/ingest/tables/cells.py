"""Access a row's values by record field."""

import datetime
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from fedbridge.ingest.formatting import join_nonempty
from fedbridge.ingest.parse_results import ParseDiagnostic, ParseError
from fedbridge.ingest.tables.columns import PRIORITIZED_FIELDS, ColumnMapping, normalize_name

_NULL_VALUES = frozenset({"NULL", "null", "\\N", "NaN", "nan", "#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!"})
_NULL_KEYS = frozenset({"na", "none", "unknown", "null", ""})
TRUE_FLAGS = frozenset({"true", "t", "yes", "y", "1", "x", "deleted", "withdrawn"})
_FALSE_FLAGS = frozenset({"false", "f", "no", "n", "0", ""})
_DELETED_STATUSES = frozenset({"deleted", "enteredinerror", "inerror", "withdrawn", "retracted", "void", "voided"})
_SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)
_MAX_FLATTEN_DEPTH = 3
_MIN_FREE_TEXT_SPACES = 12


def format_value(value: Any) -> str:
    """Return `value` as a CSV file would represent it, or "" if it is a null marker."""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    elif isinstance(value, float | Decimal) and abs(float(value)) < 1e16 and value == int(value):
        value = int(value)
    text = "" if value is None else (value.decode() if isinstance(value, bytes) else str(value)).strip()
    return "" if text in _NULL_VALUES else text


def convert_serial_date(serial_number: int) -> str:
    """Return the ISO date of a spreadsheet's day `serial_number`."""
    return str(_SPREADSHEET_EPOCH + datetime.timedelta(serial_number))


def flatten_values(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten nested `values`: {"patient": {"name": ...}} becomes the column "patient.name".

    The keys of a "meta" or "metadata" object get no prefix.
    """
    flattened: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, dict) and prefix.count(".") < _MAX_FLATTEN_DEPTH:
            nested_prefix = prefix if normalize_name(name) in ("meta", "metadata") else f"{prefix}{name}."
            flattened = flatten_values(value, nested_prefix) | flattened
        else:
            flattened[prefix + name] = value
    return flattened


def make_unmapped_column_warning(column_name: str) -> ParseDiagnostic:
    """Return the warning that the free text in `column_name` is not imported."""
    return ParseDiagnostic(f'the column "{column_name}" has text that isn\'t imported; see --column', level="warning")


class RowCells:
    """One row's `values` by column name, with the mapping from record fields to those `columns`."""

    def __init__(self, values: Mapping[str, Any], columns: ColumnMapping) -> None:
        self.values = values
        self.columns = columns

    def find_column(self, field: str) -> str:
        """Return the name of the first non-empty column of `field`, or ""."""
        return next((name for name in self.columns.by_field.get(field, ()) if format_value(self.values[name])), "")

    def get_text(self, field: str) -> str:
        """Return the text of `field`, or "". Columns that the user mapped to the same field are joined.

        Raises:
            ParseError: A value isn't a scalar, or two columns have different values for `field`.
        """
        columns_by_text: dict[str, str] = {}
        for name in self.columns.by_field.get(field, ()):
            if isinstance(self.values[name], list | dict):
                raise ParseError(f"{name}: expected text, not a list or an object")
            if text := format_value(self.values[name]):
                columns_by_text.setdefault(text, name)
        if len(columns_by_text) < 2 or field in PRIORITIZED_FIELDS:
            return next(iter(columns_by_text), "")
        if field in self.columns.overrides:
            return join_nonempty(*columns_by_text)
        first, second, *_ = columns_by_text.values()
        raise ParseError(
            f'the columns are ambiguous: "{first}" and "{second}" could each be the {field}; '
            f"choose with --column {field}=NAME"
        )

    def get_key(self, field: str) -> str:
        """Return the id or record number in `field`, without spreadsheet formatting such as "11.0" or "1.23E+2".

        Raises:
            ParseError: Scientific notation has dropped digits.
        """
        return _normalize_key(self.get_text(field), self.find_column(field))

    def get_column_key(self, column_name: str) -> str:
        """Like `get_key`, for the column `column_name`. The result is empty for a list or an object."""
        value = self.values[column_name]
        return "" if isinstance(value, list | dict) else _normalize_key(format_value(value), column_name)

    def get_date(self) -> str:
        """Return the date as written, except that a spreadsheet's serial day number becomes an ISO date."""
        value = self.get_key("date")
        is_serial_number = re.fullmatch(r"[2-6]\d{4}", value)
        return convert_serial_date(int(value)) if is_serial_number else value

    def is_deleted(self) -> bool:
        """Return whether a flag, a deletion timestamp or a status marks the row as deleted.

        Raises:
            ParseError: The flag isn't a boolean.
        """
        flag = self.get_key("deleted").casefold()
        if normalize_name(self.find_column("deleted")) in ("deletedat", "deleteddate"):
            flag = flag and "true"
        if flag not in TRUE_FLAGS | _FALSE_FLAGS:
            raise ParseError(f"{self.find_column('deleted')}: expected true or false")
        statuses = (normalize_name(format_value(self.values[name])[:40]) for name in self.columns.by_field["status"])
        return flag in TRUE_FLAGS or any(status in _DELETED_STATUSES for status in statuses)

    def filter_free_text(self, column_names: list[str]) -> list[str]:
        """Return the `column_names` that hold sentences in this row, as opposed to labels and numbers."""
        return [
            name
            for name in column_names
            if isinstance(value := self.values[name], str) and value.count(" ") >= _MIN_FREE_TEXT_SPACES
        ]

    def format_column_names(self) -> str:
        """Return a truncated list of the column names, for an error message."""
        return ", ".join(name[:40] for name in list(self.values)[:20])


def _normalize_key(value: str, column_name: str) -> str:
    if scientific := re.fullmatch(r"(\d)(?:[.,](\d+))?[eE]\+(\d+)", value):
        value = scientific[1] + (scientific[2] or "")
        if len(value) != int(scientific[3]) + 1:
            raise ParseError(f"a spreadsheet has rounded {column_name}; export that column as text")
    return "" if normalize_name(value) in _NULL_KEYS else re.sub(r"^(\d+)[.,]0+$", r"\1", value)
