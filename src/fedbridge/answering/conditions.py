"""Find the conditions that a description of symptoms could point to (paper 1, eq. 6)."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from fedbridge.answering.context import MIN_PATIENTS, Corpus, RetrievalContext
from fedbridge.answering.search import SearchResult
from fedbridge.answering.symptoms import SYMPTOMS, extract_findings
from fedbridge.federation import adapters
from fedbridge.retrieval.fusion import score_ranking
from fedbridge.retrieval.passage import Passage
from fedbridge.text.subjects import get_subject_stems
from fedbridge.text.tokenization import tokenize_stems

_CANDIDATES = 100
_VOTERS = 40
_CONDITIONS = 10
_RANK_OFFSET = 30
_FLOOR = 0.3  # Cosine to the description, below which a passage is about something else.
_CASE_FLOOR = 0.4


@dataclass(frozen=True)
class HintWeights:
    """Against 1 for each of the four searches on the description itself."""

    mining: float = 0.2
    votes: float = 0.2


WEIGHTS = HintWeights()


def search_conditions(
    description: str, mined: str, context: RetrievalContext, with_cases: bool, weights: HintWeights = WEIGHTS
) -> SearchResult:
    """Return one passage for each condition, and for a clinician similar cases.

    Mined terms and votes only reorder what the description itself finds, or a wrong guess would find its own support.
    """
    knowledge, findings = context.knowledge, extract_findings(description) or description
    description_vector, findings_vector, mined_vector = context.encoder.embed_texts(
        [description, findings, f"{mined}\n{description}"]
    )
    cases = [
        case
        for case in context.cases.search_hybrid(description, description_vector, _VOTERS)
        if case.vector @ description_vector >= _CASE_FLOOR
    ]
    scores: Counter[Passage] = Counter()
    bm25_weight = knowledge.index.bm25_weight
    for text, vector in ((description, description_vector), (findings, findings_vector)):
        scores += _score_by_rank(
            knowledge.search_dense(context.apply_retriever(adapters.SYMPTOMS_LAYER, vector), _CANDIDATES),
            2 * (1 - bm25_weight),
        )
        scores += _score_by_rank(knowledge.search_bm25(text, _CANDIDATES), 2 * bm25_weight)
    mined_scores = _score_by_rank(knowledge.search_hybrid(mined, mined_vector, _CANDIDATES) if mined else [])
    vote_scores = _score_by_rank(_rank_by_votes(cases, knowledge))
    mentioned = SYMPTOMS.union(tokenize_stems(findings))

    def score_passage(passage: Passage) -> float:
        subject = get_subject_stems(passage.title)
        only_repeats_a_symptom = bool(subject & SYMPTOMS) and subject <= mentioned
        hints = weights.mining * mined_scores[passage] + weights.votes * vote_scores[passage]
        return scores[passage] + hints - only_repeats_a_symptom

    conditions: dict[object, Passage] = {}
    for passage in sorted(
        (p for p in scores if max(p.vector @ description_vector, p.vector @ findings_vector) >= _FLOOR),
        key=score_passage,
    )[::-1]:
        conditions.setdefault(get_subject_stems(passage.title) or passage.document_id, passage)
    return SearchResult(list(conditions.values())[:_CONDITIONS], cases if with_cases else [])


def _rank_by_votes(cases: Sequence[Passage], knowledge: Corpus) -> list[Passage]:
    """Each case votes for the public passages nearest to it."""
    voters: defaultdict[Passage, set[str]] = defaultdict(set)
    for case in cases:
        for passage in knowledge.search_dense(case.vector, 5):
            voters[passage].add(case.patient)
    backed = [passage for passage, patients in voters.items() if len(patients) >= MIN_PATIENTS]
    return sorted(backed, key=lambda passage: -len(voters[passage]))


def _score_by_rank(ranking: Sequence[Passage], weight: float = 1) -> Counter[Passage]:
    """Return reciprocal-rank scores, scaled so that the first passage gets `weight`."""
    return score_ranking(ranking, weight * _RANK_OFFSET, _RANK_OFFSET)
