"""The messages of a node's administration API. None of them leaves the hospital."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints

from fedbridge.federation.policy import SitePolicy
from fedbridge.protocol.answers import MAX_QUESTION_CHARACTERS
from fedbridge.protocol.members import PersonalModelVerdict
from fedbridge.protocol.wire import WireMessage
from fedbridge.records import Label


class Approvals(BaseModel):
    """The administrator's controls on a node. As a request, it updates only the fields that are set."""

    training: bool = False
    questions: bool = False
    """`training` approves training, and `questions` approves answering the gateway's questions."""
    paused: bool = False
    restored: bool = False
    """The cases come from a backup, which may hold patients who were erased since."""


class NodeOverview(WireMessage):
    """A node's status, as its console displays it."""

    specialty: str | None
    server: str
    connected: bool
    ready: bool
    indexing: bool
    excuse: str
    """Why the node would decline to train now, for display. Empty if it would train."""
    switches: Approvals
    release: str | None
    base_model: str | None
    personal: PersonalModelVerdict
    cases: int
    training_cases: int
    reports: int
    rank: int
    training_hours: str
    policy: SitePolicy


class DiagnosticCheck(BaseModel):
    """The result of one check of `fedbridge node doctor`."""

    check: str
    ok: bool
    detail: str


class DiagnosticsReport(BaseModel):
    checks: list[DiagnosticCheck]


class NumberedEntry(BaseModel):
    """A row of a log or table that is paginated by `number`."""

    number: int


class EntryPage[E: NumberedEntry](WireMessage):
    """One page of entries. To get the next page, pass the last entry's number as `after`."""

    entries: list[E]


class LedgerEntry(NumberedEntry):
    """One message that left the hospital."""

    time: str
    kind: str
    size: int
    digest: str
    recipient: str
    chain: str = ""


class LedgerVerification(WireMessage):
    """The length and last link of a ledger whose hash chain is intact."""

    entries: int
    link: str


class AccessLogEntry(NumberedEntry):
    """One display of a case to a user."""

    time: str
    reader: str
    how: str
    case_id: str


class StoredCase(NumberedEntry):
    """A case as it is stored, after de-identification."""

    id: str
    patient: str
    split: str
    question: str
    answer: str
    note: str


class CaseSearchRequest(WireMessage):
    text: str = Field("", max_length=200)
    """Sent in the body and never in a URL, because it may be a record number."""
    after: int = Field(0, ge=0, lt=2**63)
    words_only: bool = False
    """Search the cases' text, even if `text` is a patient's number or a case's id."""


class SearchMatch(StrEnum):
    """What a search's text was found as."""

    PATIENT = "patient"
    CASE = "case"
    WORDS = "words"


class CaseSearchPage(EntryPage[StoredCase]):
    total: int
    matched_by: SearchMatch = SearchMatch.WORDS


class PreviewSpan(BaseModel):
    text: str
    removed: str = ""
    """The identifier type if de-identification would remove the span, and otherwise empty."""


class DeidentificationPreview(BaseModel):
    """A case's fields, split into the spans that de-identification would keep or remove."""

    question: list[PreviewSpan]
    answer: list[PreviewSpan]
    text: list[PreviewSpan]


_UserText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_QUESTION_CHARACTERS)]


class AnswerFeedback(WireMessage):
    """A clinician's report of a wrong answer."""

    question: _UserText
    comment: _UserText
    answer: str = Field(max_length=50_000)
    model: Label = ""
    release: Label = ""
    documents: list[Label] = Field([], max_length=100)
    cases: list[Label] = Field([], max_length=100)
    """`documents` and `cases` are the ids that the answer cites."""


class FeedbackEntry(NumberedEntry):
    """Stored feedback, with its time and author."""

    time: str
    reporter: str
    complaint: AnswerFeedback


class ErasureRequest(WireMessage):
    patients: list[Label] = Field([], max_length=1_000_000)
    """Record numbers."""
    cases: list[Label] = Field([], max_length=1_000_000)
    """Case ids, from the source or from this node. Each case's patient is erased."""
    pseudonyms: list[Label] = Field([], max_length=1_000_000)
    """Patients to erase. A candidate among them also resolves each ambiguous number or id that it matches."""
    record_numbers_only: bool = False
    """`patients` has no database keys, so a number that is only some patient's numeric key matches no one."""


class ErasureCandidate(BaseModel):
    """A patient that a number or an id matches."""

    pseudonym: str
    systems: list[str]
    """The systems of the patient's identifiers that match, or of all of them for an id. "" is an unknown one."""
    is_internal_key: bool
    """The number is only a database key of this patient, who has another record number."""
    cases: int
    is_erased: bool
    case_id: str = ""
    excerpt: str = ""
    """The start of the patient's latest case, which is `case_id`. Empty while the cases are withheld."""


class ErasureMatch(BaseModel):
    """The patients that one number, id or pseudonym of an `ErasureRequest` matches."""

    value: str
    candidates: list[ErasureCandidate]
    is_ambiguous: bool
    """The request must choose among `candidates`, through its `pseudonyms`."""


class ErasurePreview(WireMessage):
    matches: list[ErasureMatch]
    """In the request's order."""


class AffectedRelease(BaseModel):
    release: str
    round: int


class ErasureReport(WireMessage):
    """The counts of what an erasure deleted, and the training that it affects."""

    patients: int
    cases: int
    unknown: int
    """The count of record numbers and ids that matched no case. They are still blocked from later imports."""
    unmatched: list[str] = []
    """Those record numbers and ids."""
    rounds: list[int]
    """The rounds in which this hospital trained on the patients."""
    releases: list[AffectedRelease]
    """The global releases that may have learned from the patients."""


class CanaryExposure(BaseModel):
    """The memorisation of the canaries that were inserted `repeats` times."""

    repeats: int
    canaries: int
    guessed: int
    """The number of canaries that the model ranks above every decoy."""
    bits: float


class AuditStatus(WireMessage):
    """The state and results of a node's memorisation audit job."""

    state: Literal["none", "running", "done", "failed"] = "none"
    detail: str = ""
    exposures: list[CanaryExposure] = []
