"""Extract a training example from a note: the complaint and history as question, the assessment and plan as answer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from fedbridge.ingest.formatting import join_nonempty
from fedbridge.ingest.headings import SectionRole, classify_heading
from fedbridge.records import Case
from fedbridge.text.sentences import PUNCTUATION_BOUNDARY, split_sentences

_HEADING_NAME = r"[A-Za-z][A-Za-z&/,_ -]{0,60}?"
# A heading follows "#", starts a line, or is inline, because some exports lose their line breaks.
_HEADING = re.compile(
    rf"""^[ \t]*(?P<hashes>\#+)[ \t]+(?P<markdown>[^\n]+)$
    | ^[ \t]*(?:\d{{1,2}}[.)][ ]+)?[*_=]*(?P<line>{_HEADING_NAME})[*_=]*[ \t]*(?::[*_]*,?|[ ][-\u2013][ ]|$)
    | (?:(?<=[.,;\]][ ])|(?<=[.,])|(?<=[ ]{{2}}))(?P<inline>[A-Z][A-Za-z&/ ]{{0,40}}):,?
    """,
    re.MULTILINE | re.VERBOSE,
)
_SPEAKER = re.compile(
    r"^[ \t]*\[?(?:(?P<clinician>doctor|dr\b[^:\n]{0,30}?|physician|clinician|provider|nurse|guest_clinician|d)"
    r"|patient|pt|p|patient_guest|guest_family|mother|father|parent)(?:[ _]?\d)?[\]:]:?",
    re.IGNORECASE | re.MULTILINE,
)
_ADVICE = re.compile(
    r"\b(?:recommend|prescrib|suggest|advise|diagnos[ie]s is|assessment|you (?:should|need to|(?:likely|probably) have)"
    r"|(?:sounds|looks) like (?:an?|you have)\b|i (?:think|believe|suspect) (?:that )?(?:you have|this is|it's|it is)"
    r"|(?:want|like) you to|(?:start|put) you on|(?:i'll|we'll|will|going to|gon na|let's) (?:order|start|refer|give))"
    r"|^(?:take|start|stop|avoid|apply|drink|rest)\b",
    re.IGNORECASE,
)
_RESULT_SUBHEADINGS = ("impression", "findings", "conclusion", "indication")
_HISTORY_SUBHEADINGS = ("treatment", "treatments", "treatment given", "management")
_SIGNATURE = re.compile(r"^[ \t]*(?:electronically signed|signed by|dictated by)", re.IGNORECASE | re.MULTILINE)
_PLACEHOLDER = re.compile(r"\[[A-Z_ 0-9]+\]")
_NARRATIVE_SENTENCE = re.compile(r"(?: [a-z]+){3}.{0,200}\.")
_MIN_TURN_WORDS = 4  # Excludes turns such as "Yes, I do."
_MIN_HISTORY_WORDS = 20  # From the patient, for a transcript to be the question of a written assessment.
_MAX_PROMINENCE = 9


class UntrainableReason(StrEnum):
    """Why a note yields no training example. Each value completes "the note is searchable, but not trainable: "."""

    NO_QUESTION = "it has no complaint or history"
    NO_ANSWER = "it has no assessment, plan or advice"
    NO_SECTIONS = "it has neither a complaint or history nor an assessment, plan or advice"


class _HeadingRank(NamedTuple):
    """Orders headings: a greater rank is higher in the note's outline."""

    prominence: int
    """Decreases with a Markdown heading's depth. Other headings have 1 if in capitals, and otherwise 0."""
    is_on_own_line: bool


@dataclass(frozen=True)
class _Heading:
    name: str
    role: SectionRole
    rank: _HeadingRank
    start: int
    end: int


def extract_example(case: Case) -> tuple[str, str] | None:
    """Return the (question, answer) of `case`: its own fields if it has a question, or else those in its text."""
    return (case.question, case.answer) if case.question else extract_consultation(case.text)


def find_untrainable_reason(case: Case) -> UntrainableReason | None:
    """Return why `extract_example` returns None for `case`, or None if `case` is trainable."""
    if case.question:
        return None
    question, answer = _extract_question_and_answer(case.text)
    if question:
        return None if answer else UntrainableReason.NO_ANSWER
    return UntrainableReason.NO_QUESTION if answer else UntrainableReason.NO_SECTIONS


def extract_consultation(text: str) -> tuple[str, str] | None:
    """Return the (question, answer) in the note `text`, or None if either is missing."""
    question, answer = _extract_question_and_answer(text)
    return (question, answer) if question and answer else None


def _extract_question_and_answer(text: str) -> tuple[str, str]:
    """Return the question and the answer in `text`, each "" if missing. A transcript replaces a missing section."""
    text = text.replace("\r\n", "\n")
    preamble, sections = _split_sections(text)
    transcript_question, transcript_answer = _split_transcript(sections.get("transcript") or text)
    if _count_words(transcript_question) < (_MIN_HISTORY_WORDS if sections.get("answer") else _MIN_TURN_WORDS):
        transcript_question = ""
    # Text before the first heading describes the complaint if it is narrative, but not if it is a letterhead.
    narrative = preamble if not _SPEAKER.search(preamble) and _NARRATIVE_SENTENCE.search(preamble) else ""
    question = sections.get("complaint") or transcript_question or narrative or sections.get("background", "")
    answer = sections.get("answer") or transcript_answer
    return question if _count_words(question) else "", answer if _count_words(answer) else ""


def _split_sections(text: str) -> tuple[str, dict[SectionRole, str]]:
    """Return the text before the first heading, and the concatenated sections of each role."""
    headings: list[_Heading] = []
    for heading in _iter_headings(text):
        if (
            heading.role == "complaint"
            and [previous.role for previous in headings] == ["answer"]
            and heading.rank < headings[0].rank
        ):
            headings.clear()  # The first heading was the note's title, such as "FOLLOW-UP".
        follows_title = len(headings) == 1 and not classify_heading(headings[0].name)
        if not headings or follows_title or _is_section_boundary(headings[-1], heading):
            headings.append(heading)
    starts = [*(heading.start for heading in headings), len(text)]
    sections: dict[SectionRole, str] = {}
    for heading, end in zip(headings, starts[1:], strict=True):
        body = text[heading.end : end].strip(" \t\n,=")
        sections[heading.role] = join_nonempty(sections.get(heading.role, ""), body)
    return text[: starts[0]].strip(), sections


def _iter_headings(text: str) -> Iterator[_Heading]:
    # "S:", "O:", "A:" and "P:" are headings only in a SOAP note. Elsewhere they label speakers or answers.
    is_soap = all(re.search(rf"\b{letter}:", text) for letter in "SO")
    offset = 0
    while match := _HEADING.search(text, offset):
        name = match["markdown"] or match["line"] or match["inline"]
        role = classify_heading(name) if len(name) > 1 or is_soap else None
        offset = match.end() if role or match["markdown"] else match.start() + 1
        if match["hashes"]:
            rank = _HeadingRank(_MAX_PROMINENCE - len(match["hashes"]), True)
            yield _Heading(name, role or "other", rank, *match.span())
        elif role and (name[0].isupper() or ":" in match[0]):
            is_on_own_line = not text[match.end() : match.end() + 80].partition("\n")[0].strip()
            yield _Heading(name, role, _HeadingRank(name.isupper() and len(name) > 3, is_on_own_line), *match.span())
    if signature := _SIGNATURE.search(text, offset):
        yield _Heading("signature", "other", _HeadingRank(_MAX_PROMINENCE, True), *signature.span())


def _is_section_boundary(current: _Heading, candidate: _Heading) -> bool:
    """Return whether `candidate` ends the section of `current`. A subheading, as "Medications:" in "PLAN", doesn't."""
    if candidate.rank >= current.rank:
        return True
    if current.role in ("answer", "transcript"):
        return candidate.role == current.role and candidate.rank.is_on_own_line
    if current.role in ("complaint", "background") and candidate.name.lower() in _HISTORY_SUBHEADINGS:
        return candidate.rank.prominence == current.rank.prominence
    return (
        current.role != "other"
        or candidate.rank.prominence == current.rank.prominence
        or candidate.name.lower() not in _RESULT_SUBHEADINGS
    )


def _split_transcript(transcript: str) -> tuple[str, str]:
    """Return the patient's turns before the clinician's first advice, and the clinician's statements from there on."""
    speakers = list(_SPEAKER.finditer(transcript))
    if not any(speaker["clinician"] for speaker in speakers):
        return "", ""
    turn_ends = [*(speaker.start() for speaker in speakers[1:]), len(transcript)]
    history: list[str] = []
    advice: list[str] = []
    for speaker, end in zip(speakers, turn_ends, strict=True):
        turn = " ".join(transcript[speaker.end() : end].split())
        if not speaker["clinician"]:
            if not advice and _count_words(turn) >= _MIN_TURN_WORDS:
                history.append(turn)
            continue
        sentences = split_sentences(turn, PUNCTUATION_BOUNDARY)
        statements = [sentence for sentence in sentences if not sentence.endswith("?")]
        starts_advice = history and any(map(_ADVICE.search, statements))
        if starts_advice or (advice and _count_words(" ".join(statements)) >= _MIN_TURN_WORDS):
            advice += statements
    return " ".join(history), " ".join(advice)


def _count_words(text: str) -> int:
    """Count the words of two or more letters, excluding placeholders such as "[NAME]"."""
    return len(re.findall(r"[^\W\d_]{2,}", _PLACEHOLDER.sub("", text)))
