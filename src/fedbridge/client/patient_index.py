"""The patient index: which identifiers and pseudonyms belong to one patient, and whether that patient is erased."""

import json
from collections.abc import Collection, Sequence
from itertools import count

from fedbridge.client.case_schema import IN_LIST, encode_list
from fedbridge.privacy.patient_matching import UNRECORDED_SYSTEM, IdentifierDigest, IndexedPatient, match_identifier
from fedbridge.privacy.patients import derive_pseudonym
from fedbridge.records import IdentifierKind
from fedbridge.runtime.database import Database


class PatientIndex:
    """The index in `database`, whose pseudonyms are keyed by `secret`. The caller holds a transaction for changes."""

    def __init__(self, database: Database, secret: bytes) -> None:
        self._database = database
        self._secret = secret
        self.merge_count = 0
        """Increases with each merge."""

    def get_patient(self, pseudonym: str) -> IndexedPatient:
        """Return the patient whose current pseudonym is `pseudonym`."""
        query = "SELECT number, system, kind, source, is_distinctive FROM identifiers WHERE patient = ?"
        identifiers = [
            IdentifierDigest(number, system, IdentifierKind(kind), source, bool(is_distinctive))
            for number, system, kind, source, is_distinctive in self._database.execute_sql(query, pseudonym)
        ]
        erased_row = self._database.fetch_row("SELECT 1 FROM pseudonyms WHERE pseudonym = ? AND is_erased", pseudonym)
        return IndexedPatient(pseudonym, identifiers, bool(erased_row))

    def find_by_number(self, number: str) -> list[IndexedPatient]:
        """Return the patients that have the number whose digest is `number`, in any system."""
        rows = self._database.execute_sql("SELECT DISTINCT patient FROM identifiers WHERE number = ?", number)
        return [self.get_patient(row["patient"]) for row in rows]

    def find_by_pseudonyms(self, pseudonyms: Collection[str]) -> set[str]:
        """Return the current pseudonym for each of `pseudonyms` that is known."""
        query = f"SELECT patient FROM pseudonyms WHERE pseudonym {IN_LIST}"
        return {row["patient"] for row in self._database.execute_sql(query, encode_list(pseudonyms))}

    def list_pseudonyms(self, patients: Collection[str]) -> set[str]:
        """Return `patients`, and the pseudonyms of all the records that were merged with them."""
        query = f"SELECT pseudonym FROM pseudonyms WHERE patient {IN_LIST}"
        return {*patients, *(row[0] for row in self._database.execute_sql(query, encode_list(patients)))}

    def match_record(self, identifiers: Sequence[IdentifierDigest]) -> set[str] | None:
        """Return the known patients that one record's `identifiers` show to be its patient.

        A number that several patients have selects none of them. Its record then starts a separate patient, whom an
        erasure by that number lists with the others. The result is None if that would let the record escape an
        erasure: one of them is already erased, or the record has only an internal key, which no one erases by.
        """
        matches = [match_identifier(entry, identifiers, self.find_by_number(entry.number)) for entry in identifiers]
        patients = {patient for candidates in matches if len(candidates) == 1 for patient in candidates}
        if patients or not any(matches):
            return patients
        is_internal = all(identifier.is_internal for identifier in identifiers)
        is_erased = any(self.get_patient(patient).is_erased for candidates in matches for patient in candidates)
        return None if is_internal or is_erased else patients

    def link_identifiers(self, identifiers: Sequence[IdentifierDigest], patients: Collection[str]) -> str:
        """Merge `patients`, or add a patient if there is none. Give it `identifiers`, and return its pseudonym."""
        patient = self.merge_patients(patients) if patients else self.add_patient(self._derive_pseudonym(identifiers))
        for identifier in identifiers:
            self._database.execute_sql(
                """INSERT INTO identifiers VALUES (?, ?, ?, ?, ?, ?)
                ON CONFLICT DO UPDATE SET is_distinctive = 0 WHERE is_distinctive AND NOT excluded.is_distinctive""",
                *identifier,
                patient,
            )
            if identifier.system != UNRECORDED_SYSTEM:
                query = "DELETE FROM identifiers WHERE number = ? AND system = ? AND patient = ?"
                self._database.execute_sql(query, identifier.number, UNRECORDED_SYSTEM, patient)
        return patient

    def add_patient(self, pseudonym: str) -> str:
        """Add `pseudonym` unless it is known, and return its patient's current pseudonym."""
        self._database.execute_sql("INSERT OR IGNORE INTO pseudonyms VALUES (?1, ?1, 0)", pseudonym)
        return self.find_by_pseudonyms([pseudonym]).pop()

    def merge_patients(self, patients: Collection[str]) -> str:
        """Merge `patients` into the oldest of them, and return its pseudonym.

        The result is erased if any of them is. It is in the training split if any is, so that no case that was
        trained on is later used for testing.
        """
        if len(patients) == 1:
            return next(iter(patients))
        self.merge_count += 1
        execute_sql, members = self._database.execute_sql, encode_list(patients)
        rows = execute_sql(
            f"SELECT pseudonym, is_erased FROM pseudonyms WHERE pseudonym {IN_LIST} ORDER BY rowid", members
        )
        survivor: str = rows[0]["pseudonym"]
        splits = execute_sql(f"DELETE FROM patients WHERE pseudonym {IN_LIST} RETURNING split", members)
        if splits:
            split = min((row["split"] for row in splits), key=("train", "validation", "test").index)
            execute_sql("INSERT INTO patients VALUES (?, ?)", survivor, split)
        for table in ("pseudonyms", "identifiers", "records", "cases"):
            conflict_clause = "OR REPLACE" if table == "identifiers" else ""
            execute_sql(f"UPDATE {conflict_clause} {table} SET patient = ? WHERE patient {IN_LIST}", survivor, members)
        if any(row["is_erased"] for row in rows):
            self.mark_erased([survivor])
        return survivor

    def mark_erased(self, patients: Collection[str]) -> None:
        """Mark `patients` as erased. Their identifiers stay, so that later imports recognise them."""
        self._database.execute_sql(
            f"UPDATE pseudonyms SET is_erased = 1 WHERE patient {IN_LIST}", encode_list(patients)
        )

    def _derive_pseudonym(self, identifiers: Sequence[IdentifierDigest]) -> str:
        """Return an unused pseudonym. It depends only on the identifiers, so a simulation assigns the same one."""
        first = identifiers[0]
        if not first.system and not self.find_by_pseudonyms([first.number]):
            return first.number
        pseudonyms = (derive_pseudonym(json.dumps([attempt, *identifiers]), self._secret) for attempt in count())
        return next(pseudonym for pseudonym in pseudonyms if not self.find_by_pseudonyms([pseudonym]))
