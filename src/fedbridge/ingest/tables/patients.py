"""Read the patient's numbers, personal identifiers and security labels from a table row."""

import re
from collections.abc import Iterator

from fedbridge.ingest.exclusions import ExcludedCategory, classify_labels
from fedbridge.ingest.formatting import format_iso_date
from fedbridge.ingest.parse_results import ParseDiagnostic, ParseError, ParseResult, PatientIdentity, RawRecord
from fedbridge.ingest.patient_numbers import NHS_NUMBER_OID, SOCIAL_SECURITY_OID, build_patient_identifiers
from fedbridge.ingest.tables.cells import TRUE_FLAGS, RowCells, convert_serial_date, format_value
from fedbridge.ingest.tables.columns import GENERIC_ID_COLUMNS, normalize_name
from fedbridge.records import Case, IdentifierKind, PatientIdentifier

_INTERNAL_KEY_COLUMNS = ("patientid", "patid", "subjectid", "personid")
_UNTYPED_NUMBER_COLUMNS = ("patientnumber", "patientno", "recordnumber")
_SOCIAL_SECURITY_COLUMNS = "ssn patientssn socialsecuritynumber socialsecurityno"
_LIFE_DATE_COLUMN = re.compile(r"(?:dob|birthdate|dateofbirth|birthday|dod|deathdate|dateofdeath)$")
_LABEL_COLUMNS = "confidentiality confidentialitycode confidentialitystatus securitylabel securitylabels"
_FLAG_COLUMNS_BY_CATEGORY = {
    category: " ".join(
        f"{prefix}{name}{suffix}" for name in names for prefix in ("", "is") for suffix in ("", "yn", "flag")
    )
    for category, names in {
        ExcludedCategory.RESTRICTED: ("restricted", "sensitive", "confidential", "part2", "42cfrpart2"),
        ExcludedCategory.TEST: ("testpatient", "testpat", "testrecord", "testdata"),
    }.items()
}


def classify_row(cells: RowCells) -> set[ExcludedCategory]:
    """Return the categories that the row's label and flag columns assign."""
    labels = (format_value(cells.values[name]) for name in cells.columns.find_columns(_LABEL_COLUMNS))
    categories = classify_labels(code for label in labels for code in re.split("[,;|]", label))
    for category, aliases in _FLAG_COLUMNS_BY_CATEGORY.items():
        if any(
            format_value(cells.values[name]).casefold() in TRUE_FLAGS for name in cells.columns.find_columns(aliases)
        ):
            categories.add(category)
    return categories


def list_patient_identifiers(cells: RowCells) -> list[PatientIdentifier]:
    """Return the number in each of the row's patient columns.

    The first column of each kind has no system. Any other has its name as its system, because two columns may number
    different patients alike.
    """
    numbers: list[tuple[str, str, IdentifierKind]] = []
    seen_kinds = set()
    primary_column = cells.find_column("patient_id")
    for name in cells.columns.by_field["patient_id"]:
        column, kind = normalize_name(name), _classify_column(name, cells)
        is_secondary = kind in seen_kinds or (kind is IdentifierKind.OTHER and name != primary_column)
        system = NHS_NUMBER_OID if column == "nhsnumber" else column if is_secondary else ""
        numbers.append((_get_number(cells, name), system, kind))
        seen_kinds.add(kind)
    for name in cells.columns.find_columns(_SOCIAL_SECURITY_COLUMNS):
        numbers.append((_get_number(cells, name), SOCIAL_SECURITY_OID, IdentifierKind.OTHER))
    return build_patient_identifiers(numbers)


def list_link_keys(cells: RowCells, patient_identifiers: list[PatientIdentifier]) -> list[str]:
    """Return the keys under which a table of patients, visits or note details may describe the row's patient."""
    link_keys = [key for identifier in patient_identifiers for key in _format_patient_keys(identifier)]
    return link_keys + _list_context_keys(cells)


def collect_identifiers(cells: RowCells) -> set[str]:
    """Return the row's names, numbers, dates and contact details, for de-identification."""
    identifiers = {cells.get_key("patient_id")}
    for name in cells.columns.identifying:
        value = cells.values[name]
        texts = (
            format_value(item) for item in (value if isinstance(value, list) else [value]) if not isinstance(item, dict)
        )
        identifiers.update(
            map(_normalize_life_date, texts) if _LIFE_DATE_COLUMN.search(normalize_name(name)) else texts
        )
    return identifiers


def convert_identity_row(
    cells: RowCells, location: str, has_free_text: bool, category: ExcludedCategory | None
) -> Iterator[ParseResult]:
    """Convert a row of a table without notes, which identifies the patient of the notes imported with it.

    If the row is excluded as `category`, so are the notes of its note id, or else of its visit, or else of its patient.

    Raises:
        ParseError: The row identifies no patient, or `has_free_text` in a column that should be mapped.
    """
    hint = f"use --column text=NAME, or question=NAME and answer=NAME, from: {cells.format_column_names()}"
    columns, context_keys = cells.columns, _list_context_keys(cells)
    numbers = list_patient_identifiers(cells)
    has_personal_columns = bool(
        set(columns.identifying) - {*columns.by_field["visit"], *columns.by_field["patient_id"]}
    )
    if has_personal_columns or not columns.unmapped:
        numbers += _list_table_key(cells, numbers)
    has_labels = any(map(columns.find_columns, [_LABEL_COLUMNS, *_FLAG_COLUMNS_BY_CATEGORY.values()]))
    is_mapping = len(numbers) > 1 or bool(numbers and context_keys)
    if has_free_text or not (is_mapping or ((has_personal_columns or has_labels) and (numbers or context_keys))):
        raise ParseError(f"no column is known to hold notes or consultations; {hint}")
    identifiers, patient_id = collect_identifiers(cells), cells.get_key("patient_id")
    record_number = next((number.value for number in numbers if number.kind is IdentifierKind.RECORD_NUMBER), "")
    for number in numbers:
        typed_key, untyped_key = _format_patient_keys(number)
        yield PatientIdentity(typed_key, (), record_number, numbers)
        yield PatientIdentity(untyped_key, identifiers, "")
    for context_key in context_keys:
        yield PatientIdentity(context_key, identifiers, patient_id, numbers)
    if category:
        for link_key in context_keys[-1:] or [_format_patient_keys(number)[0] for number in numbers]:
            yield PatientIdentity(link_key, (), "", excluded_category=category)
    if len(numbers) > 1 and category is not ExcludedCategory.TEST:
        yield RawRecord(
            Case, {"identity_only": True, "patient_id": patient_id, "patient_identifiers": numbers}, location
        )
    cause = f"the table lists patients or visits, and no column is known to hold notes; if one does, {hint}"
    yield ParseDiagnostic(cause, location, "ignored")


def _classify_column(name: str, cells: RowCells) -> IdentifierKind:
    column = normalize_name(name)
    if column in _INTERNAL_KEY_COLUMNS:
        return IdentifierKind.INTERNAL
    is_untyped = column in _UNTYPED_NUMBER_COLUMNS and "patient_id" not in cells.columns.overrides
    return IdentifierKind.OTHER if is_untyped or column == "nhsnumber" else IdentifierKind.RECORD_NUMBER


def _get_number(cells: RowCells, column_name: str) -> str:
    """Return the number in `column_name`, or "" if it is unusable. The caller validates the row's main number."""
    try:
        return cells.get_column_key(column_name)
    except ParseError:
        return ""


def _list_table_key(cells: RowCells, numbers: list[PatientIdentifier]) -> list[PatientIdentifier]:
    """Return the row's `id` as an identifier, if the table can be a patients table that has no other internal key."""
    if (
        cells.columns.by_field["visit"]
        or normalize_name(cells.find_column("id")) not in ("id", "uuid")
        or any(number.kind is IdentifierKind.INTERNAL for number in numbers)
    ):
        return []
    return build_patient_identifiers([(cells.get_key("id"), "", IdentifierKind.INTERNAL)])


def _format_patient_keys(identifier: PatientIdentifier) -> tuple[str, str]:
    """Return the typed key, which shares a patient's numbers, and the untyped key, which shares only what to remove.

    One patient's `patient_id` may equal another's record number, and sharing numbers would merge the two.
    """
    return f"patient:{identifier.kind}:{identifier.system}:{identifier.value}", f"patient:{identifier.value}"


def _list_context_keys(cells: RowCells) -> list[str]:
    """Return the link keys of the row's visit and note."""
    id_column = normalize_name(cells.find_column("id"))
    note_id = "" if id_column in (*GENERIC_ID_COLUMNS, "uuid") else cells.get_key("id")
    keys = {"visit": cells.get_key("visit"), id_column: note_id}
    return [f"{name}:{key}" for name, key in keys.items() if key]


def _normalize_life_date(value: str) -> str:
    """Return a birth or death date as an ISO date if it is a serial day number, YYYYMMDD or a timestamp."""
    if re.fullmatch(r"(?:19|20)\d\d(?:[.,]0+)?", value):  # A year.
        return value
    if serial := re.fullmatch(r"(\d{3,5})(?:[.,]\d+)?", value):
        return convert_serial_date(int(serial[1]))
    if re.fullmatch(r"(?:19|20)\d\d[01]\d[0-3]\d", value):
        return format_iso_date(value)
    return re.sub(r"[ T]\d\d?:\d\d.*", "", value)
