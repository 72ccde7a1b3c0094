"""Read a patient's numbers and merges from the PID and MRG segments of an HL7 v2 message."""

from collections.abc import Iterator

from fedbridge.ingest.formats.hl7_segments import Hl7Segment
from fedbridge.ingest.patient_numbers import (
    RECORD_NUMBER_TYPES,
    SHARED_NUMBER_TYPES,
    SOCIAL_SECURITY_OID,
    build_patient_identifiers,
)
from fedbridge.records import IdentifierKind, PatientIdentifier

# In other events, such as A44 (move an account), MRG names a different person.
MERGE_EVENTS = ("A18", "A30", "A34", "A36", "A39", "A40", "A46", "A47", "A48")

# The PID field whose prior value each MRG field holds.
_PID_FIELDS_BY_MRG_FIELD = {1: 3, 4: 2, 2: 4}
_SOCIAL_SECURITY_TYPES = ("SS", "SSN")


def select_record_number(pid: Hl7Segment) -> str:
    """Return the PID-3 identifier of type MR, or else the first, preferring any to a social security number.

    The fallback is PID-2.
    """
    typed_numbers = zip(pid.list_values(3), pid.list_values(3, 5), strict=True)
    candidates = [(number, id_type) for number, id_type in typed_numbers if number]
    candidates.sort(key=lambda candidate: (candidate[1] not in RECORD_NUMBER_TYPES, candidate[1] == "SS"))
    return candidates[0][0] if candidates else pid.get_value(2)


def list_patient_identifiers(pid: Hl7Segment) -> list[PatientIdentifier]:
    """Return the numbers in PID-3, PID-2, PID-4 and PID-19, starting with that of `select_record_number`."""
    record_number = select_record_number(pid)
    numbers = [number for field in (3, 2, 4) for number in _iter_numbers(pid, field, field, record_number)]
    numbers.append((pid.get_value(19), SOCIAL_SECURITY_OID, IdentifierKind.OTHER))
    return build_patient_identifiers(sorted(numbers, key=lambda number: number[0] != record_number))


def list_merged_identifiers(mrg: Hl7Segment, pid: Hl7Segment) -> list[PatientIdentifier]:
    """Return the prior numbers in `mrg`. If MRG-1 has an authority but no type, it has that of the number in `pid`."""
    record_number = mrg.get_value(1) or mrg.get_value(4)
    types_by_number = dict(zip(pid.list_values(3), pid.list_values(3, 5), strict=True))
    surviving_type = types_by_number.get(select_record_number(pid), "") if mrg.get_value(1, 4) else ""
    return build_patient_identifiers(
        number
        for field, pid_field in _PID_FIELDS_BY_MRG_FIELD.items()
        for number in _iter_numbers(mrg, field, pid_field, record_number, surviving_type)
    )


def _iter_numbers(
    segment: Hl7Segment, field: int, pid_field: int, record_number: str, default_type: str = ""
) -> Iterator[tuple[str, str, IdentifierKind]]:
    """Yield the (value, system, kind) of each repetition of `field`, which corresponds to `pid_field`.

    `default_type` is the type of `record_number` if it states none.
    One authority may number several series from 1, so the system of any number but a record number also names its
    type, or else its field. Otherwise it could equal another patient's record number.
    """
    columns = [segment.list_values(field, *position) for position in ((1, 1), (4, 1), (4, 2), (5, 1))]
    for value, namespace, universal_id, stated_type in zip(*columns, strict=True):
        id_type = stated_type or (default_type if value == record_number else "")
        authority = universal_id or namespace
        if id_type in RECORD_NUMBER_TYPES:
            yield value, authority, IdentifierKind.RECORD_NUMBER
        elif id_type in _SOCIAL_SECURITY_TYPES:
            yield value, SOCIAL_SECURITY_OID, IdentifierKind.OTHER
        elif id_type not in SHARED_NUMBER_TYPES or value == record_number:
            series = id_type or ("" if value == record_number or (authority and pid_field == 3) else f"PID-{pid_field}")
            yield value, universal_id or "/".join(filter(None, [namespace, series])), IdentifierKind.OTHER
