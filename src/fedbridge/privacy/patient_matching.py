"""Keyed digests of patient identifiers, and the rules that decide which known patient an identifier names."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fedbridge.privacy.patients import derive_pseudonym
from fedbridge.records import IdentifierKind, PatientIdentifier, get_patient_key

UNRECORDED_SYSTEM = "?"
"""The system of a number that was stored before systems were. It may be any of the patient's identifiers."""

_MAX_SYSTEM_CHARACTERS = 200
_MIN_DISTINCTIVE_DIGITS = 6
_PLACEHOLDER = re.compile(r"(.)\1*|123456789|unk|unknown|none|null|na|")


class IdentifierDigest(NamedTuple):
    """A patient identifier, without its value."""

    number: str
    """The keyed digest of the value."""
    system: str
    kind: IdentifierKind
    source: str
    """For an internal key, the keyed digest of the source's name, if it has one."""
    is_distinctive: bool
    """An equal number without a system probably is this one. False for a counter beside a better identifier."""

    @property
    def is_internal(self) -> bool:
        """Whether this is a key of one database."""
        return self.kind is IdentifierKind.INTERNAL

    @property
    def is_resource_id(self) -> bool:
        """Whether this is an internal key that can't be a record number, as a table's `patient_id` can."""
        return self.is_internal and bool(self.system)


class IndexedPatient(NamedTuple):
    pseudonym: str
    identifiers: list[IdentifierDigest]
    is_erased: bool


def digest_number(value: str, secret: bytes) -> str:
    """Return the keyed digest of the patient number `value`."""
    return derive_pseudonym(get_patient_key(value), secret)


def digest_identifiers(
    identifiers: Collection[PatientIdentifier], source: str, secret: bytes
) -> list[IdentifierDigest]:
    """Return the digests of one patient's `identifiers`, the most reliable kind first.

    A placeholder such as 999-99-9999 is omitted, because many patients share it. `source` is the source's digest.
    """
    ranked = sorted(identifiers, key=lambda identifier: list(IdentifierKind).index(identifier.kind))
    usable = [identifier for identifier in ranked if not _is_placeholder(identifier)] or ranked
    return [
        IdentifierDigest(
            number=digest_number(identifier.value, secret),
            system=identifier.system_key[:_MAX_SYSTEM_CHARACTERS],
            kind=identifier.kind,
            source=source if identifier.kind is IdentifierKind.INTERNAL else "",
            is_distinctive=identifier.kind is usable[0].kind or not _may_be_counter(identifier),
        )
        for identifier in usable
    ]


def match_identifier(
    identifier: IdentifierDigest, record: Sequence[IdentifierDigest], patients: Collection[IndexedPatient]
) -> set[str]:
    """Return the pseudonyms of those `patients` that `identifier` names, by the first rule that any of them meets.

    Args:
        identifier: One of `record`.
        record: All the identifiers that an imported record gives its patient.
        patients: The patients that have `identifier.number` in any system.
    """
    pairs = [(known, patient) for patient in patients for known in patient.identifiers]
    pairs = [(known, patient) for known, patient in pairs if known.number == identifier.number]
    equal_pairs = [(known, patient) for known, patient in pairs if _is_equal(identifier, known, record, patient)]
    return (
        {patient.pseudonym for known, patient in equal_pairs if known.source == identifier.source}
        or {patient.pseudonym for _, patient in equal_pairs}
        or {patient.pseudonym for known, patient in pairs if _is_equivalent(identifier, known, record, patient)}
        or {patient.pseudonym for known, patient in pairs if _may_be_erased(identifier, known, record, patient)}
    )


def _is_equal(
    identifier: IdentifierDigest, known: IdentifierDigest, record: Sequence[IdentifierDigest], patient: IndexedPatient
) -> bool:
    """Return whether both are one system's number, and no better identifier shows them to be two patients'."""
    if identifier.system != known.system or (not known.system and identifier.kind is not known.kind):
        return False
    if identifier.is_resource_id and _is_other_source(identifier, known):
        return False
    if IdentifierKind.RECORD_NUMBER in (identifier.kind, known.kind):
        return True
    if known.system and not known.is_internal:  # Relatives may share a number, such as an insurance policy's.
        return not _has_conflict_within_system(record, patient.identifiers)
    return not _has_conflict_within_kind(record, patient.identifiers)


def _is_equivalent(
    identifier: IdentifierDigest, known: IdentifierDigest, record: Sequence[IdentifierDigest], patient: IndexedPatient
) -> bool:
    """Return whether both are the same number, given that at least one lacks its system."""
    if not (identifier.is_distinctive and known.is_distinctive):
        return False
    if known.system == UNRECORDED_SYSTEM:
        return True
    if identifier.is_resource_id or known.is_resource_id or (identifier.system and _list_systems(patient, known)):
        return False
    is_record_number = identifier.kind is known.kind is IdentifierKind.RECORD_NUMBER
    return is_record_number or not _has_conflict_within_kind(record, patient.identifiers)


def _may_be_erased(
    identifier: IdentifierDigest, known: IdentifierDigest, record: Sequence[IdentifierDigest], patient: IndexedPatient
) -> bool:
    """Return whether `patient` is erased, and nothing shows that `identifier` is someone else's.

    Formats name one system differently, so an OID, a URI and a plain name are not known to be different systems.
    """
    if not patient.is_erased or identifier.is_internal != known.is_internal:
        return False
    if not identifier.is_internal:
        notations = set(map(_classify_system, _list_systems(patient, known)))
        is_distinctive = identifier.is_distinctive and known.is_distinctive
        return is_distinctive and _classify_system(identifier.system) not in notations
    if not identifier.is_resource_id or identifier.system != known.system:
        return False
    # The same resource with another number of the same system is a patient whose record number was changed.
    is_renumbered = _has_conflict_within_system(record, patient.identifiers) and not _is_other_source(identifier, known)
    return is_renumbered or all(other.is_internal for other in record)


def _has_conflict_within_system(record: Sequence[IdentifierDigest], known: Sequence[IdentifierDigest]) -> bool:
    """Return whether some system gives `record` and `known` only different numbers."""
    for system in {identifier.system for identifier in record if identifier.system and not identifier.is_internal}:
        known_numbers = {identifier.number for identifier in known if identifier.system == system}
        if known_numbers and known_numbers.isdisjoint(other.number for other in record if other.system == system):
            return True
    return False


def _has_conflict_within_kind(record: Sequence[IdentifierDigest], known: Sequence[IdentifierDigest]) -> bool:
    """Return whether `record` and `known` share no identifier, in the best kind that both have."""
    for kind in (IdentifierKind.RECORD_NUMBER, IdentifierKind.OTHER):
        pairs = [
            (first, second)
            for first in record
            for second in known
            if first.kind is second.kind is kind and second.system != UNRECORDED_SYSTEM
        ]
        if pairs:
            return not any(
                first.number == second.number and len({first.system, second.system} - {""}) < 2
                for first, second in pairs
            )
    return False


def _is_other_source(first: IdentifierDigest, second: IdentifierDigest) -> bool:
    return bool(first.source and second.source and first.source != second.source)


def _list_systems(patient: IndexedPatient, known: IdentifierDigest) -> set[str]:
    """Return the systems that issued `known.number` to `patient`."""
    issued = (other for other in patient.identifiers if other.number == known.number and not other.is_internal)
    return {other.system for other in issued} - {"", UNRECORDED_SYSTEM}


def _classify_system(system: str) -> str:
    if not system:
        return ""
    return "oid" if re.fullmatch(r"[\d.]+", system) else "uri" if ":" in system else "name"


def _is_placeholder(identifier: PatientIdentifier) -> bool:
    characters = "".join(filter(str.isalnum, identifier.value.casefold()))
    return identifier.kind is IdentifierKind.OTHER and len(characters) != 1 and bool(_PLACEHOLDER.fullmatch(characters))


def _may_be_counter(identifier: PatientIdentifier) -> bool:
    is_short = len(identifier.value) < _MIN_DISTINCTIVE_DIGITS
    return identifier.value.isdigit() and (is_short or identifier.kind is IdentifierKind.INTERNAL)
