"""The keyed digests under which a case's ids, source and text are stored. Their formats must not change."""

import json

from fedbridge.privacy.patient_matching import IdentifierDigest, digest_identifiers, digest_number
from fedbridge.privacy.patients import derive_pseudonym
from fedbridge.records import Case, IdentifierKind, get_patient_key


class CaseDigester:
    """Computes digests that are keyed by the hospital's `secret`."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def digest_number(self, number: str) -> str:
        """Return the digest of a patient's `number`."""
        return digest_number(number, self._secret)

    def digest_id(self, source_id: str) -> str:
        """Return the digest of `source_id`, which may be identifying: a file name or an accession number."""
        return derive_pseudonym(f"case:{source_id}", self._secret)

    def digest_name(self, name: str) -> str:
        """Return the digest of a source's or a file's `name`, or "" if it is empty."""
        return name and derive_pseudonym(f"name:{name}", self._secret)

    def digest_ids(self, case: Case) -> list[str]:
        """Return the digest of each id that `case` may be stored under, its own first."""
        ids = [case.id, *case.alias_ids]
        # Before records had a patient in their key, the second patient's record with an id was stored under these.
        qualified_ids = [f"{case_id}\n{key}" for case_id in ids for key in _list_patient_keys(case)]
        return list(map(self.digest_id, ids + qualified_ids))

    def digest_patient(self, case: Case) -> list[IdentifierDigest]:
        """Return the identifiers of `case`'s patient."""
        return digest_identifiers(case.list_patient_identifiers(), self.digest_name(case.source), self._secret)

    def digest_merged_patients(self, case: Case) -> list[list[IdentifierDigest]]:
        """Return each of `case.merged_identifiers` as a record of its own, since they may be of several records.

        Numbers that relatives may share are used only if there is no other.
        """
        unique = [identifier for identifier in case.merged_identifiers if identifier.kind is not IdentifierKind.OTHER]
        source = self.digest_name(case.source)
        return [digest_identifiers([entry], source, self._secret) for entry in unique or case.merged_identifiers]

    def derive_unidentified_pseudonym(self, record_id: str, source: str = "") -> str:
        """Return the pseudonym for a case that names no patient, and so counts as a separate one."""
        key = f"record:{record_id}"
        return derive_pseudonym(json.dumps([source, key]) if source else key, self._secret)

    def digest_content(self, case: Case, patient: str) -> str:
        """Return the digest of `case`'s original text for the pseudonym `patient`, which is "" if it names none.

        It omits `case.id`, since an id that comes from a file's path changes when the export moves.
        """
        return derive_pseudonym(json.dumps([patient, case.question, case.answer, case.text]), self._secret)

    def digest_contents(self, case: Case, pseudonyms: set[str]) -> list[str]:
        """Return each digest that `case`'s text may be stored under, for a patient that has had `pseudonyms`."""
        return [self.digest_content(case, patient) for patient in (*pseudonyms, *_list_patient_keys(case))]

    def digest_input(self, case: Case) -> str:
        """Return the digest of de-identification's input. With the text in it, no name can be tested against it."""
        fields = [case.patient_id, case.question, case.answer, case.text, sorted(case.identifiers)]
        return derive_pseudonym(json.dumps(fields), self._secret)


def _list_patient_keys(case: Case) -> set[str]:
    numbers = {case.patient_id, *(identifier.value for identifier in case.patient_identifiers)}
    return set(map(get_patient_key, numbers - {""}))
