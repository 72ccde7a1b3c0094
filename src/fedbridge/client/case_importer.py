"""Apply one batch of imported records to the case database. A record's key is its source, its patient and its id."""

from collections.abc import Callable, Collection, Sequence
from itertools import count
from sqlite3 import Row

from fedbridge.client.case_digests import CaseDigester
from fedbridge.client.case_schema import IN_LIST, encode_list
from fedbridge.client.erasure_registry import ErasureRegistry
from fedbridge.client.patient_index import PatientIndex
from fedbridge.ingest.notes import extract_example
from fedbridge.privacy.patient_matching import IdentifierDigest, IndexedPatient
from fedbridge.protocol.case_import import CaseFile, CaseOutcome
from fedbridge.records import Case
from fedbridge.runtime.database import Database

type _Content = tuple[str, str, str]
"""The de-identified question, answer and note."""


class CaseImporter:
    """Imports records within the caller's transaction. `deidentify` returns a case without its identifiers.

    Attributes:
        erased_patients: The erased patients that the records named, whose identifiers the caller must record.
        removed_cases: The ids of the cases whose text was replaced or removed.
        trainable_count: The number of records that yield a training example.
    """

    def __init__(
        self,
        database: Database,
        digester: CaseDigester,
        index: PatientIndex,
        erasures: ErasureRegistry,
        deidentify: Callable[[Case], Case],
    ) -> None:
        self._database = database
        self._digester = digester
        self._index = index
        self._erasures = erasures
        self._deidentify = deidentify
        self.erased_patients: set[str] = set()
        self.removed_cases: list[str] = []
        self.trainable_count = 0

    def import_record(self, case: Case) -> CaseOutcome:
        """Store, amend or withdraw `case`, and index its patient's identifiers."""
        records = self._find_records(case)
        if not (identifiers := self._digester.digest_patient(case)):
            return self._import_unidentified(case, records)
        if (patients := self._index.match_record(identifiers)) is None:
            return CaseOutcome.AMBIGUOUS
        patients |= self._find_migrated_patients(case, identifiers, records, is_known=bool(patients))
        if self._is_only_number_blocked(case, identifiers) and not patients:
            return _get_blocked_outcome(case)
        patient, is_complete = self._link_patient(case, identifiers, patients)
        is_erased = self._is_erased(patient)
        if case.identity_only:
            return CaseOutcome.LINKED if is_complete else CaseOutcome.AMBIGUOUS
        records = self._find_records(case)  # A merge may have changed their patient.
        own_records = [record for record in records if record["patient"] == patient]
        if case.deleted:
            return self._withdraw_records(own_records)
        if is_erased or self._is_blocked(case):
            if not own_records:
                self._save_record(case, patient, [], None)
            return CaseOutcome.ERASED
        # The same record and text under another patient is one that the source has moved to the correct patient.
        moved_records = [] if own_records else [record for record in records if self._has_text(record, case)]
        return self._store_case(case, patient, [*own_records, *moved_records], is_identified=True)

    def replace_file(self, file: CaseFile) -> int:
        """Withdraw the records that only an earlier version of `file` had, and count the removed cases."""
        rows = self._database.execute_sql(
            f"DELETE FROM records WHERE file != '' AND file = ? AND source = ? AND id NOT {IN_LIST} RETURNING case_id",
            self._digester.digest_name(file.file),
            self._digester.digest_name(file.source),
            encode_list(map(self._digester.digest_id, file.ids)),
        )
        return len(self._delete_unreferenced(rows))

    def _import_unidentified(self, case: Case, records: list[Row]) -> CaseOutcome:
        digester = self._digester
        patient = digester.derive_unidentified_pseudonym(case.id, case.source)
        own_pseudonyms = {patient, *map(digester.derive_unidentified_pseudonym, (case.id, *case.alias_ids))}
        own_records = [record for record in records if record["patient"] in own_pseudonyms]
        if case.deleted:
            if not own_records and len({record["patient"] for record in records}) > 1:
                return CaseOutcome.AMBIGUOUS
            return self._withdraw_records(own_records or records)
        keys = (digester.digest_id(case.id), digester.digest_name(case.source), digester.digest_content(case, ""))
        if self._is_blocked(case) or self._erasures.blocklist.blocks_unidentified_case(patient, *keys):
            return CaseOutcome.ERASED
        if not own_records and any(self._has_text(record, case) for record in records):
            return CaseOutcome.UNCHANGED  # It stays with its patient, so that their erasure still finds it.
        patient = own_records[0]["patient"] if own_records else self._index.add_patient(patient)
        return self._store_case(case, patient, own_records, is_identified=False)

    def _find_records(self, case: Case) -> list[Row]:
        """Return the records of any patient that have `case`'s id and source."""
        query = f"SELECT rowid, * FROM records WHERE id {IN_LIST} AND coalesce(source = ?, 1) ORDER BY rowid"
        ids, source = encode_list(self._digester.digest_ids(case)), self._digester.digest_name(case.source)
        return self._database.execute_sql(query, ids, source)

    def _find_migrated_patients(
        self, case: Case, identifiers: Sequence[IdentifierDigest], records: list[Row], is_known: bool
    ) -> set[str]:
        """Return the patient under whom `case` was stored before the index existed, when only one number was kept."""
        if not (records := [record for record in records if record["source"] is None]):
            return set()
        numbered_patients = self._index.find_by_pseudonyms([identifier.number for identifier in identifiers])
        if patients := numbered_patients & {record["patient"] for record in records}:
            return patients
        if is_known or not identifiers[0].is_internal or len(records) > 1:
            return set()
        # It was stored under its patient's record number, and now comes with only the patient's internal key.
        is_same_record = identifiers[0].is_resource_id if case.deleted else self._has_text(records[0], case)
        return {records[0]["patient"]} if is_same_record else set()

    def _is_only_number_blocked(self, case: Case, identifiers: list[IdentifierDigest]) -> bool:
        """Such a record isn't indexed, since a later one may show that its number was another patient's counter."""
        is_only_number = len(identifiers) == 1 and not case.merged_identifiers
        return is_only_number and self._erasures.has_blocked_number(IndexedPatient("", identifiers, is_erased=False))

    def _link_patient(
        self, case: Case, identifiers: Sequence[IdentifierDigest], patients: Collection[str]
    ) -> tuple[str, bool]:
        """Return the pseudonym of `case`'s patient after its merges, and whether none of them was ambiguous."""
        patient, is_complete = self._index.link_identifiers(identifiers, patients), True
        for merged in self._digester.digest_merged_patients(case):
            if (merged_patients := self._index.match_record(merged)) is None:
                is_complete = False
                continue
            merged_patient = self._index.link_identifiers(merged, merged_patients)
            patient = self._index.merge_patients(self._index.find_by_pseudonyms([patient, merged_patient]))
        return patient, is_complete

    def _is_erased(self, pseudonym: str) -> bool:
        patient = self._index.get_patient(pseudonym)
        if is_erased := patient.is_erased or self._erasures.has_blocked_number(patient):
            self._index.mark_erased([pseudonym])
            self.erased_patients.add(pseudonym)
        return is_erased

    def _is_blocked(self, case: Case) -> bool:
        """Return whether `case`'s id is blocked, or it is an erased case that named no patient then."""
        blocklist, ids = self._erasures.blocklist, self._digester.digest_ids(case)
        if not blocklist.erasures.records.isdisjoint(ids):
            return True
        content = self._digester.digest_content(case, "")
        if not case.list_patient_identifiers():
            return blocklist.blocks_content(content)
        return blocklist.blocks_content(content) and blocklist.blocks_unidentified_case(
            "", ids[0], self._digester.digest_name(case.source), ""
        )

    def _has_text(self, record: Row, case: Case) -> bool:
        """Return whether the stored `record` has `case`'s text."""
        if not (stored := self._database.fetch_row("SELECT * FROM cases WHERE record = ?", record["case_id"])):
            return False
        pseudonyms = {"", *self._index.list_pseudonyms([stored["patient"]])}
        if stored["original"] in self._digester.digest_contents(case, pseudonyms):
            return True
        # A migrated digest includes the patient's number, which `case` may lack.
        return record["source"] is None and _get_content(stored) == _extract_content(self._deidentify(case))

    def _store_case(self, case: Case, patient: str, records: list[Row], is_identified: bool) -> CaseOutcome:
        """Make `case` the text of `records`, which are its earlier versions, and delete the text that they had."""
        original = self._digester.digest_content(case, patient if is_identified else "")
        stored = self._find_duplicate(case, original, patient if is_identified else "", records)
        case_id = stored["record"] if stored else None
        removed_ids = self._detach_records([record for record in records if record["case_id"] != case_id])
        if stored:
            is_changed = self._remove_new_identifiers(case, stored) or bool(removed_ids)
            outcome = CaseOutcome.REPLACED if is_changed else CaseOutcome.UNCHANGED
            self.trainable_count += bool(stored["question"])
        else:
            # An amended case keeps its id, which reports and the access log refer to.
            is_amendment = removed_ids and all(record["patient"] == patient for record in records)
            case_id = removed_ids[0] if is_amendment else self._derive_case_id(case, patient)
            content = _extract_content(self._deidentify(case))
            self._insert_case(case_id, original, case, patient, content)
            outcome = CaseOutcome.REPLACED if any(record["case_id"] for record in records) else CaseOutcome.ADDED
            self.trainable_count += bool(content[0])
        self._save_record(case, patient, records, case_id)
        return outcome

    def _find_duplicate(self, case: Case, original: str, patient: str, records: list[Row]) -> Row | None:
        """Return the case of `patient` that has `case`'s text, and is now stored under the digest `original`.

        Its digest was another if it predates a merge or the patient index. `patient` is "" if `case` names none.
        """
        query = "SELECT * FROM cases WHERE original = ?"
        if (stored := self._database.fetch_row(query, original)) or not patient:
            return stored
        contents = self._digester.digest_contents(case, self._index.list_pseudonyms([patient]))
        case_ids = [row["case_id"] for row in records if row["source"] is None and self._has_text(row, case)]
        update = f"""UPDATE cases SET original = ? WHERE id = (
            SELECT id FROM cases WHERE (original {IN_LIST} OR record {IN_LIST}) AND +patient = ?) RETURNING *"""
        return self._database.fetch_row(update, original, encode_list(contents), encode_list(case_ids), patient)

    def _save_record(self, case: Case, patient: str, old_records: list[Row], case_id: str | None) -> None:
        """Replace `old_records`. A record has one row for each file of its source that holds it."""
        record_id, source = self._digester.digest_id(case.id), self._digester.digest_name(case.source)
        files = {self._digester.digest_name(case.file), *(record["file"] for record in old_records if record["file"])}
        for record in old_records:
            self._database.execute_sql("DELETE FROM records WHERE rowid = ?", record["rowid"])
        for file in sorted(files):
            query = "INSERT INTO records VALUES (?, ?, ?, ?, ?)"
            self._database.execute_sql(query, record_id, source, patient, file, case_id)

    def _remove_new_identifiers(self, case: Case, stored: Row) -> bool:
        """Remove `case.identifiers` from the `stored` row, and return whether its text changed.

        It starts from the stored text, not from `case`'s, so that identifiers removed earlier don't come back.
        """
        if not case.identifiers or stored["cleaned_of"] == (digest := self._digester.digest_input(case)):
            return False
        fields = {"text": stored["note"], **{name: stored[name] for name in ("question", "answer") if case.question}}
        content = _extract_content(self._deidentify(case.model_copy(update=fields)))
        if content == _get_content(stored):
            self._database.execute_sql("UPDATE cases SET cleaned_of = ? WHERE id = ?", digest, stored["id"])
            return False
        self._database.execute_sql("DELETE FROM cases WHERE id = ?", stored["id"])
        self._insert_case(stored["record"], stored["original"], case, stored["patient"], content)
        return True

    def _derive_case_id(self, case: Case, patient: str) -> str:
        case_ids = (self._digester.digest_id(f"{attempt}\n{patient}\n{case.source}\n{case.id}") for attempt in count())
        query = "SELECT 1 FROM cases WHERE record = ?"
        return next(case_id for case_id in case_ids if not self._database.fetch_row(query, case_id))

    def _insert_case(self, case_id: str, original: str, case: Case, patient: str, content: _Content) -> None:
        query = "INSERT INTO cases VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL)"
        self._database.execute_sql(query, case_id, original, self._digester.digest_input(case), patient, *content)

    def _withdraw_records(self, records: list[Row]) -> CaseOutcome:
        """The rows stay, so that repeating a withdrawal that names no patient can't select another patient's record."""
        self._detach_records(records)
        return CaseOutcome.REMOVED if any(record["case_id"] for record in records) else CaseOutcome.UNCHANGED

    def _detach_records(self, records: list[Row]) -> list[str]:
        for record in records:
            self._database.execute_sql("UPDATE records SET case_id = NULL WHERE rowid = ?", record["rowid"])
        return self._delete_unreferenced(records)

    def _delete_unreferenced(self, records: list[Row]) -> list[str]:
        """Delete the cases that `records` had and no record has now, and return their ids."""
        if not (case_ids := [record["case_id"] for record in records if record["case_id"]]):
            return []
        query = f"""DELETE FROM cases WHERE record {IN_LIST}
            AND NOT EXISTS (SELECT 1 FROM records WHERE case_id = cases.record) RETURNING record"""
        removed_ids = sorted(row["record"] for row in self._database.execute_sql(query, encode_list(case_ids)))
        self.removed_cases += removed_ids
        return removed_ids


def _get_blocked_outcome(case: Case) -> CaseOutcome:
    return CaseOutcome.LINKED if case.identity_only else CaseOutcome.UNCHANGED if case.deleted else CaseOutcome.ERASED


def _extract_content(case: Case) -> _Content:
    return (*(extract_example(case) or ("", "")), case.text)


def _get_content(stored: Row) -> _Content:
    return stored["question"], stored["answer"], stored["note"]
