"""Map column names to record fields, ignoring case, spaces and punctuation."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from fedbridge.ingest.headings import classify_heading

type ColumnOverrides = Mapping[str, Sequence[str]]
"""The column names that the user assigned to each field with `--column`."""

PRIORITIZED_FIELDS = frozenset({"id", "visit", "patient_id", "specialty", "title", "source", "url", "date", "version"})
"""If several columns match one of these fields, the earliest alias applies. For other fields the row is ambiguous."""

_DELETED_ALIASES = (
    "deleted isdeleted delete deletedflag deletedat deleteddate withdrawn voided enteredinerror retracted"
)

# The normalized column names of each field, separated by spaces.
CASE_ALIASES = {
    "id": "noteid caseid consultationid documentid docid reportid recordid uuid id rowid row index",
    "visit": "encounterid visitid csn hadmid encounter encounternumber visitnumber",
    "patient_id": "mrn patientmrn patmrnid medicalrecordnumber medicalrecordno patientid patid subjectid personid "
    "patientnumber patientno hospitalnumber nhsnumber recordnumber",
    "question": "question questiontext patientquestion query prompt patientmessage",
    "answer": "answer answertext doctoranswer doctorresponse response reply doctorreply completion output",
    "instruction": "instruction",
    "input": "input context",
    "text": "text note notes notetext notebody notecontent clinicalnote clinicalnotes progressnote soapnote report "
    "reporttext documenttext narrative body content transcription dischargesummary sectiontext",
    "heading": "sectionheader",
    "transcript": "dialogue dialog transcript conversation conversations messages utterances turns",
    "specialty": "specialty speciality medicalspecialty",
    "deleted": _DELETED_ALIASES,
    "status": "status notestatus docstatus",
}
DOCUMENT_ALIASES = {
    "id": "id documentid docid uuid pmid doi",
    "title": "title name heading question topic",
    "text": "text body content contents fulltext document passage abstract abstracttext answer",
    "source": "source publisher journal organization organisation",
    "url": "url link uri sourceurl",
    "date": "date updated lastupdated revised published publicationdate pubdate year",
    "version": "version edition revision",
    "deleted": _DELETED_ALIASES,
    "status": "status",
}
CONTENT_FIELDS = ("question", "answer", "instruction", "text", "transcript")
MAPPABLE_CASE_FIELDS = (
    "id",
    "patient_id",
    "question",
    "answer",
    "text",
    "transcript",
    "specialty",
    "deleted",
    "identifiers",
)
MAPPABLE_DOCUMENT_FIELDS = ("id", "title", "text", "source", "url", "date", "version", "deleted")

GENERIC_ID_COLUMNS = ("id", "rowid", "row", "index")
"""These may hold a row number."""
LINE_COLUMNS = "line linenumber lineno linenum linenbr noteline notelinenumber notelineno textline"
"""These number the rows over which one note is split."""

PATIENT_KEY_ALIASES = frozenset(f"{CASE_ALIASES['patient_id']} {CASE_ALIASES['visit']}".split())
_ALL_ALIASES = frozenset(" ".join([*CASE_ALIASES.values(), *DOCUMENT_ALIASES.values()]).split())
_TEXT_ALIASES = frozenset(
    " ".join([DOCUMENT_ALIASES["text"], *(CASE_ALIASES[field] for field in CONTENT_FIELDS)]).split()
)
_MAX_COLUMN_NAME_LENGTH = 100

_PERSON = (
    "patient|pat|pt|doctor|physician|provider|clinician|author|attending|nurse|surgeon|pcp|mother|father|spouse|"
    "guardian|guarantor|nextofkin|emergencycontact|contact|member|subscriber|referring(?:physician|provider|doctor)?"
)
_IDENTIFYING = re.compile(
    rf"(?:{_PERSON})|signedby|identifiers|(?:(?:{_PERSON})s?)?(?:"
    r"(?:first|last|middle|given|family|full|sur|fore|maiden|nick|preferred|[fl])?names?|first|last|given|family|"
    r"dob|birthdate|dateofbirth|birthday|dod|deathdate|dateofdeath|birthplace|"
    r"(?:home|street|mailing)?address(?:line)?\d?|street|city|town|county|zip(?:code)?|post(?:al)?code|"
    r"(?:home|work|cell|mobile|tele)?phone(?:number|no)?|mobile|fax|email(?:address)?|"
    r"ssn|socialsecurity(?:number|no)?|npi|passport|drivers|"
    r"(?:account|insurance|policy|member|licen[cs]e|accession)(?:id|number|no))"
)


@lru_cache(maxsize=4096)
def normalize_name(name: str) -> str:
    """Return `name` case-folded, with only its letters and digits."""
    return re.sub(r"[\W_]", "", name.casefold())


@lru_cache(maxsize=4096)
def derive_heading(column_name: str) -> str:
    """Return the section heading for a `column_name` such as "chief_complaint", or "" if it names no section."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", column_name).strip()
    return words.upper() if len(words) > 1 and classify_heading(words) else ""


class ColumnMapping:
    """The assignment of a table's columns to record fields.

    Args:
        names: The table's column names.
        aliases: `CASE_ALIASES` or `DOCUMENT_ALIASES`.
        overrides: The user's assignments, which take precedence over `aliases`.

    Attributes:
        by_field: The columns of each field, in order of priority.
        missing: The names in `overrides` that the table lacks.
        identifying: The columns that hold personal identifiers.
        unmapped: The columns that are neither assigned to a field nor identifying.
    """

    def __init__(self, names: Sequence[str], aliases: Mapping[str, str], overrides: ColumnOverrides) -> None:
        override_names = [name for field_names in overrides.values() for name in field_names]
        reserved_names = set(map(normalize_name, override_names))
        self.overrides = overrides
        self._names = names
        self._columns_by_aliases: dict[str, list[str]] = {}
        self.missing = [name for name in override_names if normalize_name(name) not in map(normalize_name, names)]
        self.by_field: dict[str, list[str]] = {}
        for field in {**aliases, **overrides}:
            if field in overrides:
                candidates = [normalize_name(name) for name in overrides[field]]
            else:
                candidates = [alias for alias in aliases[field].split() if alias not in reserved_names]
            self.by_field[field] = [
                name for candidate in candidates for name in names if normalize_name(name) == candidate
            ]
        assigned_names = {name for field_names in self.by_field.values() for name in field_names}
        self.identifying = self.by_field.get("identifiers", []) + [
            name
            for name in names
            if normalize_name(name) in PATIENT_KEY_ALIASES
            or (name not in assigned_names and _IDENTIFYING.fullmatch(normalize_name(name)))
        ]
        self.unmapped = [name for name in names if name not in assigned_names and name not in self.identifying]

    def find_columns(self, aliases: str) -> list[str]:
        """Return the columns whose normalized names are among the space-separated `aliases`, in that order."""
        if aliases not in self._columns_by_aliases:
            matches = [name for alias in aliases.split() for name in self._names if normalize_name(name) == alias]
            self._columns_by_aliases[aliases] = matches
        return self._columns_by_aliases[aliases]


def is_known_column(name: str, overrides: ColumnOverrides) -> bool:
    """Return whether `name` is in `overrides`, or names a record field, an identifier or a note section."""
    return len(name) <= _MAX_COLUMN_NAME_LENGTH and bool(
        is_text_column(name, overrides)
        or normalize_name(name) in _ALL_ALIASES
        or _IDENTIFYING.fullmatch(normalize_name(name))
        or derive_heading(name)
    )


def is_text_column(name: str, overrides: ColumnOverrides) -> bool:
    """Return whether `name` is in `overrides`, or is an alias of a field that holds text."""
    normalized = normalize_name(name)
    override_names = (normalize_name(override) for field_names in overrides.values() for override in field_names)
    return normalized in override_names or normalized in _TEXT_ALIASES
