"""Find the patients that an erasure request names."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from fedbridge.client.case_store import CaseStore
from fedbridge.errors import ConflictError, InvalidRequestError
from fedbridge.privacy.erasure_blocklist import Erasures
from fedbridge.privacy.patient_matching import UNRECORDED_SYSTEM, IndexedPatient
from fedbridge.protocol.node_admin import ErasureCandidate, ErasureMatch, ErasureRequest

_EXCERPT_CHARACTERS = 160
_MIN_NUMBER_CHARACTERS = 5


class ErasurePlan(NamedTuple):
    patients: set[str]
    """The pseudonyms of the indexed patients to erase."""
    unknown_keys: Erasures
    """The numbers and ids that match no indexed patient."""
    unmatched: list[str]
    """The requested values that match no stored case."""


class _Match(NamedTuple):
    value: str
    candidates: list[IndexedPatient]
    number: str = ""
    """The digest of `value`, if that is a patient's number."""
    is_internal_key: bool = False


class ErasurePlanner:
    """Resolves requests against the patient index of `cases`. It changes nothing."""

    def __init__(self, cases: CaseStore) -> None:
        self._cases = cases
        self._index = cases.patients

    def plan_erasure(self, request: ErasureRequest) -> ErasurePlan:
        """Return what `request` erases.

        Raises:
            InvalidRequestError: A value is empty or holds several numbers, or a pseudonym is unknown.
            ConflictError: A value is ambiguous, and `request.pseudonyms` has none of its candidates.
        """
        plan = ErasurePlan(set(), Erasures(), [])
        chosen = self._resolve_pseudonyms(request)
        for position, match in enumerate(self._iter_matches(request), start=1):
            patients = {patient.pseudonym for patient in match.candidates}
            if _is_ambiguous(match) and not (patients := patients & chosen):
                raise ConflictError(
                    f"entry {position} is ambiguous, so nothing was erased; "
                    f"choose among the pseudonyms {', '.join(patient.pseudonym for patient in match.candidates)}"
                )
            plan.patients.update(patients)
            if not (patients and self._cases.count_cases(patients)):
                plan.unmatched.append(match.value)
            if not patients and match.number:
                plan.unknown_keys.patients.add(match.number)
            elif not patients:
                plan.unknown_keys.records.add(self._cases.digester.digest_id(match.value))
        plan.patients.update(chosen)
        return plan

    def describe_matches(self, request: ErasureRequest, ambiguous_only: bool, with_text: bool) -> list[ErasureMatch]:
        """Return the candidates for each value of `request`, or only for those that still need a choice.

        Each candidate has the start of its latest case, if `with_text` is true.
        """
        chosen, matches = self._resolve_pseudonyms(request), []
        for match in self._iter_matches(request):
            is_open = _is_ambiguous(match) and chosen.isdisjoint(patient.pseudonym for patient in match.candidates)
            if is_open or not ambiguous_only:
                candidates = [self._describe_candidate(patient, match, with_text) for patient in match.candidates]
                matches.append(ErasureMatch(value=match.value, candidates=candidates, is_ambiguous=is_open))
        return matches

    def _resolve_pseudonyms(self, request: ErasureRequest) -> set[str]:
        for position, pseudonym in enumerate(request.pseudonyms, start=1):
            if not self._index.find_by_pseudonyms([pseudonym]):
                raise InvalidRequestError(f"pseudonym {position} is no patient's; give all 32 characters")
        return self._index.find_by_pseudonyms(request.pseudonyms)

    def _iter_matches(self, request: ErasureRequest) -> Iterator[_Match]:
        numbers, case_ids = (dict.fromkeys(map(str.strip, values)) for values in (request.patients, request.cases))
        if "" in numbers or "" in case_ids:
            raise InvalidRequestError("a record number or a case's id is empty")
        for position, number in enumerate(numbers, start=1):
            match = self._match_number(number, request.record_numbers_only)
            if not match.candidates and self._has_several_numbers(number):
                raise InvalidRequestError(f"entry {position} holds several record numbers; give each separately")
            yield match
        yield from map(self._match_case, case_ids)

    def _match_number(self, value: str, record_numbers_only: bool) -> _Match:
        number = self._cases.digester.digest_number(value)
        patients = self._index.find_by_number(number)
        distinctive = [
            patient
            for patient in patients
            if any(entry.number == number and entry.is_distinctive for entry in patient.identifiers)
        ]
        if distinctive or record_numbers_only:
            return _Match(value, distinctive, number)
        return _Match(value, patients, number, is_internal_key=bool(patients))

    def _has_several_numbers(self, value: str) -> bool:
        """Spaces alone prove nothing, since some numbers are written in groups, as in 943 476 5919."""
        if len(parts := value.split()) == 1 or re.search(r"[,;\t\n]", value):
            return bool(re.search(r"[,;\t\n]", value))
        is_long = sum(len(part) >= _MIN_NUMBER_CHARACTERS for part in parts) > 1
        return is_long or any(self._match_number(part, record_numbers_only=True).candidates for part in parts)

    def _match_case(self, case_id: str) -> _Match:
        """`case_id` is either this node's id or the source's."""
        database = self._cases.database
        rows = database.execute_sql("SELECT patient FROM cases WHERE record = ?", case_id) or database.execute_sql(
            """SELECT DISTINCT coalesce(cases.patient, records.patient) AS patient
            FROM records LEFT JOIN cases ON record = case_id WHERE records.id = ?""",
            self._cases.digester.digest_id(case_id),
        )
        return _Match(case_id, [self._index.get_patient(row["patient"]) for row in rows])

    def _describe_candidate(self, patient: IndexedPatient, match: _Match, with_text: bool) -> ErasureCandidate:
        systems = {entry.system for entry in patient.identifiers if match.number in ("", entry.number)}
        candidate = ErasureCandidate(
            pseudonym=patient.pseudonym,
            systems=sorted({"" if system == UNRECORDED_SYSTEM else system for system in systems}),
            is_internal_key=match.is_internal_key,
            cases=self._cases.count_cases([patient.pseudonym]),
            is_erased=patient.is_erased,
        )
        query = "SELECT record, question, note FROM cases WHERE patient = ? ORDER BY id DESC LIMIT 1"
        if with_text and (row := self._cases.database.fetch_row(query, patient.pseudonym)):
            text = (row["note"] or row["question"])[: 2 * _EXCERPT_CHARACTERS]
            candidate.case_id, candidate.excerpt = row["record"], textwrap.shorten(text, _EXCERPT_CHARACTERS)
        return candidate


def _is_ambiguous(match: _Match) -> bool:
    """An erased candidate counts, so that repeating an erasure doesn't select the patient that it excluded."""
    is_uncertain = len(match.candidates) > 1 or match.is_internal_key
    return is_uncertain and not all(patient.is_erased for patient in match.candidates)
