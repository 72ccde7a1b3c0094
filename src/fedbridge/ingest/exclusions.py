"""The categories of records that an import excludes by default, and the labels that assign them."""

from collections.abc import Iterable
from enum import StrEnum

from fedbridge.ingest.parse_results import ParseDiagnostic


class ExcludedCategory(StrEnum):
    """A category of records that is imported only if `--include` names it."""

    TEST = "test"
    RESTRICTED = "restricted"
    SUPERSEDED = "superseded"

    def make_diagnostic(self, location: str = "", subject: str = "record") -> ParseDiagnostic:
        """Return the diagnostic that counts one excluded `subject` at `location`."""
        label = "test data" if self is ExcludedCategory.TEST else self.value
        cause = f"the {subject} is labelled as {label}, and is left out; to import it, use --include {self.value}"
        return ParseDiagnostic(cause, location, "ignored")


# HL7's confidentiality codes, information sensitivity codes and privacy laws, which FHIR, C-CDA and HL7 v2 share.
_RESTRICTED_CODES = frozenset(
    {
        *("R", "V", "RE", "VR", "RESTRICTED", "VERYRESTRICTED", "CONFIDENTIAL", "SENSITIVE"),
        *("ETH", "ETHUD", "OPIOIDUD", "SUD", "DRG", "PSY", "PSYTHPN", "BH", "MH", "SMD", "COGN", "DVD", "EMOTDIS"),
        *("HIV", "AID", "STD", "SEX", "SDV", "MST", "GDIS", "SCA", "SICKLE", "PREGNANT", "ADOL", "TBOO", "SPI"),
        *("CEL", "VIP", "EMP", "EMPL", "UWM", "PRS", "TITLE38SECTION7332"),
    }
)
_PART_2_PREFIX = "42CFR"
_TEST_CODES = frozenset({"HTEST", "TEST", "TESTDATA", "TRAIN"})


def classify_labels(codes: Iterable[str]) -> set[ExcludedCategory]:
    """Return the categories that the security label `codes` assign. Case and punctuation are ignored."""
    categories = set()
    for code in codes:
        normalized = "".join(filter(str.isalnum, code)).upper()
        if normalized in _RESTRICTED_CODES or normalized.startswith(_PART_2_PREFIX):
            categories.add(ExcludedCategory.RESTRICTED)
        elif normalized in _TEST_CODES:
            categories.add(ExcludedCategory.TEST)
    return categories


def find_exclusion(
    categories: Iterable[ExcludedCategory], included: Iterable[ExcludedCategory]
) -> ExcludedCategory | None:
    """Return the first of a record's `categories` that isn't `included`, or None if the record is to be imported.

    A reader withdraws a restricted or superseded record, because it may have been stored before it got its label.
    `TEST` comes first, because test data must never withdraw or merge real records.
    """
    excluded = set(categories).difference(included)
    return next((category for category in ExcludedCategory if category in excluded), None)
