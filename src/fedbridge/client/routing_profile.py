"""The routing profile: coarse counts of a hospital's cases. It has no vectors, from which text can be recovered."""

from collections import Counter
from collections.abc import Sequence

from fedbridge.answering.context import MIN_PATIENTS, RetrievalContext
from fedbridge.client.case_store import NOTE_TITLE
from fedbridge.protocol.members import MAX_PROFILE_TITLES, HospitalProfile
from fedbridge.retrieval.passage import Passage
from fedbridge.text.subjects import extract_subject_subwords, extract_title_subject

_TITLES_PER_CASE = 5


def build_profile(cases: Sequence[Passage], context: RetrievalContext) -> HospitalProfile:
    """Count patients by the subwords of their question, and by the titles of the documents nearest to it.

    `cases` has one case for each patient. Only subwords and titles of the knowledge base in `context` are counted.
    """
    public_subwords = context.vocabulary.get_subwords()
    word_counts: Counter[str] = Counter()
    title_counts: Counter[str] = Counter()
    for case in cases:
        question = case.text[:300] if case.title == NOTE_TITLE else case.title
        word_counts.update(public_subwords & extract_subject_subwords(question))
        nearest = context.knowledge.search_dense(case.vector, 4 * _TITLES_PER_CASE)
        subjects = (extract_title_subject(passage.title) for passage in nearest)
        titles = dict.fromkeys(subject.lower()[:200] for subject in subjects if subject)
        title_counts.update(list(titles)[:_TITLES_PER_CASE])
    return HospitalProfile(
        patients=_round_count(len(cases)),
        words=_quantize_counts(word_counts),
        titles=_quantize_counts(title_counts, MAX_PROFILE_TITLES),
    )


def _quantize_counts(counts: Counter[str], limit: int | None = None) -> dict[str, int]:
    """Round down the `limit` largest `counts`, and drop those below `MIN_PATIENTS`."""
    return {key: _round_count(count) for key, count in sorted(counts.most_common(limit)) if count >= MIN_PATIENTS}


def _round_count(count: int) -> int:
    return count - count % MIN_PATIENTS
