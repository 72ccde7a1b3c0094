"""Select the numbers that can link a patient's records. A number that several patients share would merge them."""

import re
from collections.abc import Iterable

from fedbridge.records import MAX_PATIENT_IDENTIFIERS, IdentifierKind, PatientIdentifier

SOCIAL_SECURITY_OID = "2.16.840.1.113883.4.1"
NHS_NUMBER_OID = "2.16.840.1.113883.2.1.4.1"
RECORD_NUMBER_TYPES = ("MR", "MRN")
SHARED_NUMBER_TYPES = ("AN", "VN", "MB", "SN", "GN", "GI")
"""HL7's identifier types for an account, a visit, an insurance member or subscriber, and a guarantor."""

_OIDS_BY_URL = {
    "http://hl7.org/fhir/sid/us-ssn": SOCIAL_SECURITY_OID,
    "https://fhir.nhs.uk/Id/nhs-number": NHS_NUMBER_OID,
}
_MISSING_VALUE = re.compile(r"|unk|unknown|none|null|na|ni|nav|asku|msk|pending|declined|refused|notavailable")
# What registration staff enter in a mandatory field, and a number that is masked except for its last digits.
_FILLER_VALUE = re.compile(r"0+|(\d)\1{8,}|[x*]{3,}\d{0,4}")


def is_missing_number(value: str) -> bool:
    """Return whether `value` is empty or is a word for a missing value, such as "UNK"."""
    return bool(_MISSING_VALUE.fullmatch(re.sub(r"[\W_]", "", value.casefold())))


def build_patient_identifiers(numbers: Iterable[tuple[str, str, IdentifierKind]]) -> list[PatientIdentifier]:
    """Return an identifier for each distinct (value, system, kind) in `numbers`, except for placeholder values."""
    identifiers = (
        PatientIdentifier(value=value, system=_OIDS_BY_URL.get(system, system), kind=kind)
        for value, system, kind in numbers
        if not is_missing_number(value) and not (kind is IdentifierKind.OTHER and _is_filler(value))
    )
    return list(dict.fromkeys(identifiers))[:MAX_PATIENT_IDENTIFIERS]


def _is_filler(value: str) -> bool:
    return bool(_FILLER_VALUE.fullmatch(re.sub(r"[ -]", "", value.lower())))
