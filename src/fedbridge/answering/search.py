"""Find the passages that are about a question's subject, or find that there are none (paper 1, eq. 6).

Closeness in meaning can't tell a disease from its absent neighbour. So a passage has to name the subject.
"""

import re
from dataclasses import dataclass, field
from enum import IntEnum

from fedbridge.answering.context import Corpus, RetrievalContext
from fedbridge.answering.question import ParsedQuery
from fedbridge.federation.adapters import SUBJECT_LAYER
from fedbridge.retrieval.embedding import Vector
from fedbridge.retrieval.fusion import fuse_rankings
from fedbridge.retrieval.passage import Passage
from fedbridge.text.subjects import ASPECT_STEMS, GENERIC_CONDITION_STEMS, get_subject_stems
from fedbridge.text.tokenization import tokenize_stems

_CANDIDATES = 40
_RERANKED = 6
_MARGIN = 5.0  # A passage that the reranker scores this far below the best is left out.
_MANY_KINDS = 4
_LONGEST_NAME = 6  # terms
_ASPECT_BONUS = 2.0  # For a title that names what was asked, such as "treatment".


class MatchLevel(IntEnum):
    MENTION = 1
    """Its text names the subject, on the way to something else."""
    KIND = 2
    """Its title names one kind of the subject: "Lung cancer", for cancer."""
    TOPIC = 3
    """Its text opens with the subject, or gives it as another name for its title; or it has no name for a title."""
    EXACT = 4
    """Its title names the subject."""


# The reranker's least score. The less a passage is about the subject, the more plainly it has to answer the question.
_FLOORS = {MatchLevel.EXACT: -4.0, MatchLevel.TOPIC: 1.0, MatchLevel.KIND: 4.0, MatchLevel.MENTION: 8.5}


@dataclass(frozen=True)
class SearchResult:
    knowledge: list[Passage] = field(default_factory=list)
    cases: list[Passage] = field(default_factory=list)
    match_level: MatchLevel | None = None
    """How far all of `knowledge` is about the subject."""


def search_subject(query: ParsedQuery, context: RetrievalContext, with_cases: bool) -> SearchResult:
    if not query.required:
        return SearchResult()
    (vector,) = context.encoder.embed_texts([query.text])
    knowledge = _answering(query, context.apply_retriever(SUBJECT_LAYER, vector), context.knowledge, context)
    cases = _answering(query, vector, context.cases, context) if with_cases else []
    return SearchResult(knowledge, cases, get_match_level(knowledge[0], query) if knowledge else None)


def get_match_level(passage: Passage, query: ParsedQuery) -> MatchLevel | None:
    if not query.required.issubset(tokenize_stems(f"{passage.title}\n{passage.text}")):
        return None
    name, title = tokenize_stems(query.subject), get_subject_stems(passage.title)
    subject = frozenset(name) - GENERIC_CONDITION_STEMS
    if subject <= title <= set(tokenize_stems(query.text)) or subject in map(
        get_subject_stems, passage.title.split(" and ")
    ):
        return MatchLevel.EXACT
    is_a_name = passage.kind == "knowledge" and 0 < len(title) <= _LONGEST_NAME
    if subject < title and not is_a_name:
        return MatchLevel.TOPIC
    if subject < title:  # A rare name is short for one that it begins ("Duchenne"), but "atypical X" isn't X.
        is_short_for = tokenize_stems(passage.title)[: len(name)] == name
        return MatchLevel.KIND if query.familiar or is_short_for else MatchLevel.MENTION
    text = f" {' '.join(tokenize_stems(passage.text))} "
    if (place := text.find(f" {' '.join(name)} ")) < 0:
        return None
    opens = place <= len(" the") and not title & set(text.split())
    return MatchLevel.TOPIC if opens or not is_a_name or _is_alias(query.subject, passage) else MatchLevel.MENTION


def _is_alias(subject: str, passage: Passage) -> bool:
    pattern = rf"(?:(?:also|sometimes) (?:called|known as)|, or|\() ?{re.escape(subject)}\b"
    leads = (passage.text[: found.start()][-40:] for found in re.finditer(pattern, passage.text, re.IGNORECASE))
    return any(get_subject_stems(passage.title).issubset(tokenize_stems(lead)) for lead in leads)


def _answering(query: ParsedQuery, vector: Vector, corpus: Corpus, context: RetrievalContext) -> list[Passage]:
    """Best first, and all equally about the subject."""
    candidates = fuse_rankings(
        [
            (1, corpus.search_hybrid(query.text, vector, _CANDIDATES)),
            (0.3, corpus.search_bm25(query.subject, _CANDIDATES)),
        ]
    )
    about = {passage: get_match_level(passage, query) for passage in candidates}
    asked = ASPECT_STEMS.intersection(tokenize_stems(query.text))
    for level in reversed(MatchLevel):
        peers = [passage for passage in candidates if about[passage] == level]
        scores = {
            p: float(context.reranker.compute_logits(query.text, f"{p.title}\n{p.text}")[0]) for p in peers[:_RERANKED]
        }
        floor = max(_floor(level, peers), max(scores.values(), default=0) - _MARGIN)
        if good := [passage for passage, score in scores.items() if score >= floor]:
            return sorted(
                good, key=lambda p: -scores[p] - _ASPECT_BONUS * bool(asked.intersection(tokenize_stems(p.title)))
            )
    return []


def _floor(level: MatchLevel, peers: list[Passage]) -> float:
    if level == MatchLevel.TOPIC and any(passage.kind == "case" for passage in peers):
        return _FLOORS[MatchLevel.EXACT]  # A case on the subject is similar, even if it hardly answers this question.
    if level == MatchLevel.KIND and len({get_subject_stems(passage.title) for passage in peers}) >= _MANY_KINDS:
        return _FLOORS[MatchLevel.TOPIC]  # The subject is a whole family, such as cancer, and no rare neighbour.
    return _FLOORS[level]
