"""The domain records that are imported: cases and documents."""

import hashlib
import json
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator, model_validator

MAX_IDENTIFIERS = 1_000
MAX_PATIENT_IDENTIFIERS = 200

Label = Annotated[str, StringConstraints(max_length=2_000)]
CaseText = Annotated[str, StringConstraints(max_length=1_000_000)]


class Record(BaseModel):
    """The fields that cases and documents share."""

    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True)

    id: Label = ""
    """Defaults to a hash of the content, so that importing a record twice stores it once."""
    deleted: bool = False
    """The source has withdrawn the record with this id."""

    @field_validator("*", mode="before")
    @classmethod
    def _replace_null(cls, value: Any) -> Any:
        return "" if value is None else value

    def _assign_id(self, exclude: set[str] | None = None) -> Self:
        if self.deleted and not self.id:
            raise ValueError("a deleted record needs an id")
        if not self.id:
            content = self.model_dump_json(exclude_defaults=True, exclude=exclude)
            self.id = hashlib.sha256(content.encode()).hexdigest()[:20]
        return self


def get_patient_key(record_number: str) -> str:
    """Return the normalized key of the patient with this `record_number`.

    Case and leading zeros are ignored, because users change the former and spreadsheets drop the latter. The key is
    hashed into stored pseudonyms, so its format must not change.
    """
    return f"patient:{record_number.strip().casefold().lstrip('0')}"


class IdentifierKind(StrEnum):
    """How reliably an identifier names one patient, from most to least."""

    RECORD_NUMBER = "record-number"
    """The source marks it as a medical record number."""
    OTHER = "other"
    """Any other number that was issued to the patient, or one whose type is unknown."""
    INTERNAL = "internal"
    """A key that is unique only within one database, such as a FHIR resource id or a table's `patient_id`."""


class PatientIdentifier(BaseModel):
    """One of a patient's numbers. The node stores only keyed digests of it."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True)

    value: Annotated[str, StringConstraints(min_length=1, max_length=2_000)]
    system: Label = ""
    """The issuer, such as a URI, an OID or an assigning authority. Empty if the source doesn't state it."""
    kind: IdentifierKind = IdentifierKind.RECORD_NUMBER

    @property
    def system_key(self) -> str:
        """`system` in the form that FHIR, C-CDA and HL7 v2 share."""
        return self.system.casefold().removeprefix("urn:oid:").removeprefix("urn:uuid:").rstrip("/")


class Case(Record):
    """A consultation, which has a question and an answer, or a note, which has only text."""

    question: CaseText = ""
    answer: CaseText = ""
    text: CaseText = ""
    patient_id: Label = ""
    specialty: Label = ""
    identifiers: tuple[Label, ...] = Field((), max_length=MAX_IDENTIFIERS)
    """Patient identifiers from the source's structured fields, such as names, numbers and addresses. Never stored."""
    patient_identifiers: tuple[PatientIdentifier, ...] = Field((), max_length=MAX_PATIENT_IDENTIFIERS)
    """Every number that the source gives this patient. If empty, `patient_id` is a record number without a system."""
    merged_identifiers: tuple[PatientIdentifier, ...] = Field((), max_length=MAX_PATIENT_IDENTIFIERS)
    """The numbers of other patient records that the source has merged with this one."""
    identity_only: bool = False
    """The record has no text, and only states which numbers belong to one patient."""
    source: Label = ""
    """The name that the user gave the data's origin. Records of different sources never replace each other."""
    file: Label = ""
    """The file's path within `source`, if the record has no id outside that file. Its next version replaces it."""
    alias_ids: tuple[Label, ...] = Field((), max_length=MAX_PATIENT_IDENTIFIERS)
    """Other ids under which this patient's record may be stored."""

    @model_validator(mode="after")
    def _validate_content(self) -> Self:
        if self.identity_only:
            if self.deleted or self.question or self.answer or self.text or not self.list_patient_identifiers():
                raise ValueError('an "identity_only" record needs patient identifiers, and no text')
            return self._assign_id()
        if not self.deleted and (bool(self.question) != bool(self.answer) or not (self.question or self.text)):
            raise ValueError('a case needs "question" and "answer", or "text" alone')
        return self._assign_id(exclude={"patient_identifiers", "merged_identifiers", "source", "file", "alias_ids"})

    def list_patient_identifiers(self) -> list[PatientIdentifier]:
        """Return the patient's numbers, the most reliable kind first. Empty if the case names no patient."""
        if not self.patient_identifiers and self.patient_id:
            return [PatientIdentifier(value=self.patient_id)]
        return sorted(self.patient_identifiers, key=lambda identifier: list(IdentifierKind).index(identifier.kind))

    @property
    def patient(self) -> str:
        """The key of the case's patient within one import. A case without identifiers counts as a separate patient."""
        if not (identifiers := self.list_patient_identifiers()):
            return f"record:{self.id}"
        key = get_patient_key(identifiers[0].value)
        return json.dumps([identifiers[0].system_key, key]) if identifiers[0].system else key


class Document(Record):
    """A knowledge base document that answers may cite."""

    text: Annotated[str, StringConstraints(max_length=10_000_000)] = ""
    title: Label = ""
    source: Label = ""
    url: Label = ""
    date: Label = ""
    version: Label = ""
    """`date` and `version` are the publisher's own strings."""
    pages: tuple[int, ...] = ()
    """The offset in `text` at which each page starts. Empty if the document has no pages."""

    @model_validator(mode="after")
    def _validate_content(self) -> Self:
        if not (self.text or self.deleted):
            raise ValueError("text: a document needs some")
        return self._assign_id()
