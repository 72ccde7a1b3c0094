"""Keep the patient index consistent with the erasure blocklist, which is the copy that survives a restore."""

import hashlib
import json
from collections.abc import Collection

from fedbridge.client.case_schema import IN_LIST, encode_list
from fedbridge.client.patient_index import PatientIndex
from fedbridge.privacy.erasure_blocklist import ErasedPatient, ErasureBlocklist, Erasures
from fedbridge.privacy.patient_matching import IndexedPatient, match_identifier
from fedbridge.runtime.database import Database


class ErasureRegistry:
    """Records erasures in `blocklist` first, and then in `index`. The caller holds a transaction for changes."""

    def __init__(self, database: Database, index: PatientIndex, blocklist: ErasureBlocklist) -> None:
        self._database = database
        self._index = index
        self.blocklist = blocklist

    def record_patients(self, patients: Collection[str]) -> None:
        """Erase the indexed `patients`, under every identifier that they have now."""
        identities = set(filter(self._mark_applied, map(self._describe_patient, patients)))
        self.blocklist.add_erasures(Erasures(identities=identities))
        self._index.mark_erased(patients)

    def apply_erasures(self, erasures: Erasures) -> None:
        """Record `erasures`, and erase the indexed patients that they name.

        They may come from a later state than the database, which then lacks some of their identifiers and merges.
        """
        self.blocklist.add_erasures(erasures)
        for identity in sorted(erasures.identities, key=_digest_identity):
            if self._mark_applied(identity):
                patients = set(map(self._index.add_patient, sorted(identity.pseudonyms)))
                patients |= self._match_identity(identity)
                self._index.mark_erased([self._index.link_identifiers(sorted(identity.identifiers), patients)])
        query = f"""SELECT patient FROM pseudonyms WHERE NOT is_erased AND pseudonym IN (
            SELECT patient FROM identifiers WHERE is_distinctive AND number {IN_LIST}
            UNION SELECT cases.patient FROM records JOIN cases ON record = case_id WHERE records.id {IN_LIST})"""
        rows = self._database.execute_sql(query, encode_list(erasures.patients), encode_list(erasures.records))
        self.record_patients({row["patient"] for row in rows})

    def has_blocked_number(self, patient: IndexedPatient) -> bool:
        """Return whether one of `patient`'s numbers is blocked in every system."""
        blocked_numbers = self.blocklist.erasures.patients
        return any(entry.is_distinctive and entry.number in blocked_numbers for entry in patient.identifiers)

    def find_stored_patients(self) -> set[str]:
        """Return the erased patients that are still stored.

        That includes a patient whose cases were all withdrawn, since an adapter may have been trained on them.
        """
        query = "SELECT pseudonym FROM pseudonyms CROSS JOIN patients USING (pseudonym) WHERE is_erased"
        return {row["pseudonym"] for row in self._database.execute_sql(query)}

    def count_unrepeated(self, erasures: Erasures) -> int:
        """Return how many of the patients and numbers in `erasures` this node has not erased."""
        own = self.blocklist.erasures
        missing = erasures.subtract_erasures(own)
        own_keys = {key for identity in own.identities for key in (*identity.pseudonyms, *_list_keys(identity))}
        own_numbers = {entry.number for identity in own.identities for entry in identity.identifiers}

        def is_repeated(identity: ErasedPatient) -> bool:
            if not own_keys.isdisjoint({*identity.pseudonyms, *_list_keys(identity)}):
                return True
            if self._index.find_by_pseudonyms(identity.pseudonyms):
                return False
            # The patient arrived after the backup, so repeating the erasure could only block a number or an id.
            is_number_blocked = any(entry.number in own.patients for entry in identity.identifiers)
            is_id_blocked = any(record_id in own.records for record_id, _ in identity.records)
            return is_number_blocked or is_id_blocked or not identity.identifiers

        # A patient has a further entry for each time that an import added an identifier.
        patients = {min(identity.pseudonyms) for identity in missing.identities if not is_repeated(identity)}
        return len(patients | (missing.patients - own_numbers - own_keys))

    def _match_identity(self, identity: ErasedPatient) -> set[str]:
        """Return the patients that are not erased yet, and that an import would show to be `identity`."""
        identifiers, excluded = sorted(identity.identifiers), self._index.find_by_pseudonyms(identity.excluded)
        qualified_numbers = {entry.number for entry in identifiers if entry.system}
        patients: set[str] = set()
        for entry in identifiers:
            if entry.system or entry.number not in qualified_numbers:
                candidates = [patient for patient in self._index.find_by_number(entry.number) if not patient.is_erased]
                patients |= match_identifier(entry, identifiers, candidates)
        return patients - excluded

    def _describe_patient(self, patient: str) -> ErasedPatient:
        identifiers = self._index.get_patient(patient).identifiers
        records = self._database.execute_sql("SELECT id, source FROM records WHERE patient = ?", patient)
        cases = self._database.execute_sql("SELECT original FROM cases WHERE patient = ?", patient)
        others = (other for entry in identifiers for other in self._index.find_by_number(entry.number))
        return ErasedPatient(
            excluded=frozenset(other.pseudonym for other in others) - {patient},
            pseudonyms=frozenset(self._index.list_pseudonyms([patient])),
            identifiers=frozenset(identifiers),
            records=frozenset(map(tuple, records)),
            contents=frozenset(row["original"] for row in cases),
        )

    def _mark_applied(self, identity: ErasedPatient) -> bool:
        """Return whether `identity` was not applied before."""
        query = "INSERT OR IGNORE INTO applied_erasures VALUES (?) RETURNING 1"
        return bool(self._database.execute_sql(query, _digest_identity(identity)))


def _digest_identity(identity: ErasedPatient) -> str:
    fields = [sorted(identity.pseudonyms), sorted(identity.identifiers)]
    return hashlib.sha256(json.dumps(fields).encode()).hexdigest()[:32]


def _list_keys(patient: ErasedPatient) -> set[tuple[str, ...]]:
    """Return the identifiers that name `patient` exactly. An internal key does so only if there is no better one."""
    issued = [entry for entry in patient.identifiers if not entry.is_internal]
    return {(entry.number, entry.system, entry.source) for entry in issued or patient.identifiers}
