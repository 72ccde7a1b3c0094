"""Hold validated records in SQLite until all input is read, so that only the latest revision of each is uploaded."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import ValidationError

from fedbridge.errors import describe_validation_error
from fedbridge.ingest.exclusions import ExcludedCategory, find_exclusion
from fedbridge.ingest.formatting import normalize_text
from fedbridge.ingest.notes import UntrainableReason, find_untrainable_reason
from fedbridge.ingest.parse_results import ParseDiagnostic, PatientIdentity, RawRecord
from fedbridge.ingest.report import ImportReport
from fedbridge.protocol.document_import import is_global_id
from fedbridge.records import MAX_IDENTIFIERS, MAX_PATIENT_IDENTIFIERS, Case, Document, PatientIdentifier, Record
from fedbridge.text.language import detect_foreign_language

_SCHEMA = """
CREATE TABLE records (
    id TEXT, scope TEXT, file_name TEXT, location TEXT, revision TEXT, deleted INTEGER, identity_only INTEGER,
    link_keys TEXT, json TEXT, origin TEXT, UNIQUE (id, scope)
);
CREATE INDEX records_in_upload_order ON records (identity_only DESC);
CREATE TABLE identities (link_key TEXT, record_number TEXT, identifiers TEXT, patient_identifiers TEXT);
CREATE INDEX identities_by_link_key ON identities (link_key);
CREATE TABLE exclusions (link_key TEXT, category TEXT, PRIMARY KEY (link_key, category));
"""
_UPLOAD_ORDER = "ORDER BY identity_only DESC, rowid"
_MAX_IDENTIFIER_LENGTH = 200


class _StagedRow(NamedTuple):
    """A row of the `records` table."""

    id: str
    scope: str
    """A case's patient or a document's source. Equal ids in different scopes are different records."""
    file_name: str
    location: str
    revision: str
    deleted: bool
    identity_only: bool
    link_keys: str
    json: str
    origin: str
    """`Case.file`, which `json` omits so that a record that two files hold is recognized as a duplicate."""


class StagedRecords[R: Record]:
    """An iterable of validated records, with one revision of each. Rejected records are added to `report`.

    Records that only link a patient's numbers come first, and the others follow in input order. With
    `check_language`, a case that the de-identifier can't clean is rejected.
    """

    def __init__(
        self, database: sqlite3.Connection, record_type: type[R], report: ImportReport, check_language: bool
    ) -> None:
        database.executescript(_SCHEMA)
        self._database = database
        self._record_type = record_type
        self._report = report
        self._check_language = check_language

    def __len__(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM records").fetchone()[0])

    def __iter__(self) -> Iterator[R]:
        query = f"SELECT link_keys, json, origin FROM records {_UPLOAD_ORDER}"
        for link_keys, record_json, origin in self._database.execute(query):
            record = self._record_type.model_validate_json(record_json)
            if isinstance(record, Case):
                record.file = origin
                for link_key in json.loads(link_keys):
                    self._merge_identities(record, link_key)
            yield record

    def iter_locations(self) -> Iterator[str]:
        """Yield the file name and location of each record, in the order of iteration."""
        for row in self._database.execute(f"SELECT file_name, location FROM records {_UPLOAD_ORDER}"):
            yield ", ".join(filter(None, row))

    def count_untrainable(self) -> Counter[UntrainableReason]:
        """Return the number of cases that yield no training example, by reason."""
        cases = (record for record in self if isinstance(record, Case) and record.text and not record.deleted)
        return Counter(filter(None, map(find_untrainable_reason, cases)))

    def add_record(self, file_name: str, raw_record: RawRecord) -> R | None:
        """Stage `raw_record` from `file_name`, unless a staged revision takes precedence. Return it if it is valid."""
        if not (record := self._validate_record(file_name, raw_record)):
            return None
        row = _StagedRow(
            id=record.id,
            scope=_get_scope(record),
            file_name=file_name,
            location=raw_record.location,
            revision=raw_record.revision,
            deleted=record.deleted,
            identity_only=isinstance(record, Case) and record.identity_only,
            link_keys=json.dumps(raw_record.link_keys),
            json=record.model_dump_json(exclude_defaults=True, exclude={"file"}),
            origin=record.file if isinstance(record, Case) else "",
        )
        if row.identity_only:  # These never amend each other, and every message about a patient repeats one.
            row = row._replace(scope=row.json)
        elif existing := self._find_row(row):
            row, key = row._replace(scope=existing.scope or row.scope), (existing.id, existing.scope)
            if not self._resolve_conflict(existing, row):
                self._database.execute("UPDATE records SET scope = ? WHERE id = ? AND scope = ?", (row.scope, *key))
                return record
            self._database.execute("DELETE FROM records WHERE id = ? AND scope = ?", key)
        self._database.execute("INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        return record

    def add_identity(self, identity: PatientIdentity) -> None:
        """Store `identity`, to be merged into every case that has its link key."""
        patient_identifiers = [
            PatientIdentifier.model_validate(item).model_dump() for item in identity.patient_identifiers
        ]
        row = (
            identity.link_key,
            identity.record_number,
            json.dumps(list(identity.identifiers)),
            json.dumps(patient_identifiers),
        )
        self._database.execute("INSERT INTO identities VALUES (?, ?, ?, ?)", row)
        if identity.excluded_category:
            self._database.execute(
                "REPLACE INTO exclusions VALUES (?, ?)", (identity.link_key, identity.excluded_category)
            )

    def apply_linked_exclusions(self) -> None:
        """Drop each case that a linked identity labels as test data, and withdraw each that it excludes otherwise."""
        query = """SELECT records.rowid, file_name, location, deleted, group_concat(category)
            FROM records, json_each(link_keys) JOIN exclusions ON link_key = value
            WHERE NOT identity_only GROUP BY records.rowid"""
        withdraw = """UPDATE records SET deleted = true,
            json = json_set(json_remove(json, '$.question', '$.answer', '$.text'), '$.deleted', json('true'))
            WHERE rowid = ?"""
        for row_id, file_name, location, deleted, names in self._database.execute(query).fetchall():
            category = find_exclusion(map(ExcludedCategory, names.split(",")), included=())
            if category and not deleted:
                self._report.add_diagnostic(file_name, category.make_diagnostic(location))
            is_test = category is ExcludedCategory.TEST
            self._database.execute("DELETE FROM records WHERE rowid = ?" if is_test else withdraw, (row_id,))

    def _validate_record(self, file_name: str, raw_record: RawRecord) -> R | None:
        try:
            fields = {name: _normalize_value(value) for name, value in raw_record.fields.items()}
            record = self._record_type.model_validate(fields)
        except ValidationError as error:
            cause = describe_validation_error(error.errors())
        else:
            if not (self._check_language and (language := _detect_case_language(record))):
                return record
            cause = f"the text isn't in English (detected: {language}), so it can't be de-identified"
        self._report.add_diagnostic(file_name, ParseDiagnostic(cause, raw_record.location))
        return None

    def _find_row(self, incoming: _StagedRow) -> _StagedRow | None:
        """Return the staged revision of `incoming`. A withdrawal without a scope matches the only row with its id."""
        query = "SELECT * FROM records WHERE id = ? AND scope = ?"
        rows = self._database.execute(query, (incoming.id, incoming.scope)).fetchall()
        if not rows and incoming.scope:
            rows = self._database.execute(f"{query} AND deleted", (incoming.id, "")).fetchall()
        elif not rows and incoming.deleted:
            query = "SELECT * FROM records WHERE id = ? AND NOT identity_only LIMIT 2"
            rows = self._database.execute(query, (incoming.id,)).fetchall()
        return _StagedRow(*rows[0]) if len(rows) == 1 else None

    def _resolve_conflict(self, existing: _StagedRow, incoming: _StagedRow) -> bool:
        """Return whether `incoming` replaces the `existing` row with the same id, and report the discarded one."""
        if incoming.json == existing.json:
            duplicate = ParseDiagnostic("the record duplicates an earlier one", incoming.location, "ignored")
            self._report.add_diagnostic(incoming.file_name, duplicate)
            return incoming.revision > existing.revision
        is_same_file = incoming.file_name == existing.file_name
        is_amendment = incoming.revision or not (is_same_file or incoming.id.isdigit())
        if not (incoming.deleted or existing.deleted or is_amendment):
            other_record = "an earlier record" if is_same_file else f"a record in {existing.file_name}"
            cause = f"{other_record} has the same id; give each record a unique id"
            self._report.add_diagnostic(incoming.file_name, ParseDiagnostic(cause, incoming.location))
            return False
        is_newer = incoming.revision >= existing.revision
        older = existing if is_newer else incoming
        superseded = ParseDiagnostic("a later record amends or withdraws this one", older.location, "ignored")
        self._report.add_diagnostic(older.file_name, superseded)
        return is_newer

    def _merge_identities(self, case: Case, link_key: str) -> None:
        """Update `case` with the record number and identifiers of each identity that has `link_key`."""
        query = "SELECT record_number, identifiers, patient_identifiers FROM identities WHERE link_key = ?"
        for record_number, identifiers, patient_identifiers in self._database.execute(query, (link_key,)):
            if link_key.startswith("patient:") or not case.list_patient_identifiers():
                case.patient_id = record_number or case.patient_id
                linked = map(PatientIdentifier.model_validate, json.loads(patient_identifiers))
                merged = dict.fromkeys([*case.patient_identifiers, *linked])
                case.patient_identifiers = tuple(merged)[:MAX_PATIENT_IDENTIFIERS]
            case.identifiers = _normalize_identifiers({*case.identifiers, *json.loads(identifiers)})


def _get_scope(record: Record) -> str:
    if isinstance(record, Case):
        return record.patient if record.list_patient_identifiers() else ""
    return record.source if isinstance(record, Document) and not is_global_id(record.id) else ""


def _detect_case_language(record: Record) -> str | None:
    """Return the code of the language other than English that `record` has, if it is a case to be stored."""
    if not isinstance(record, Case) or record.deleted:
        return None
    return detect_foreign_language(record.question, record.answer, record.text)


def _normalize_value(value: Any) -> Any:
    """Normalize a field's value. Readers pass identifiers, and nothing else, as a set."""
    if isinstance(value, set):
        return _normalize_identifiers(value)
    return normalize_text(value) if isinstance(value, str) else value


def _normalize_identifiers(values: set[Any]) -> tuple[str, ...]:
    identifiers = {normalize_text(str(value)) for value in values if value}
    return tuple(sorted(filter(_is_usable_identifier, identifiers))[:MAX_IDENTIFIERS])


def _is_usable_identifier(identifier: str) -> bool:
    """Reject initials, which match throughout a text, short numbers, which may be doses, and whole paragraphs."""
    min_length = 5 if identifier.isdigit() else 2
    return min_length <= len(identifier.strip(".")) <= _MAX_IDENTIFIER_LENGTH
