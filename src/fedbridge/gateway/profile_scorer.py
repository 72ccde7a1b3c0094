"""Score how well each hospital's case mix matches a question, using only the hospitals' profiles."""

import threading
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from fedbridge.protocol.members import HospitalProfile
from fedbridge.retrieval.embedding import SentenceEncoder, Vector
from fedbridge.text.subjects import extract_subject_subwords, extract_subjects

_FloatArray = NDArray[np.float64]

_SMOOTHING_COUNT = 2.0  # The assumed patient count of a feature that a profile omits, which is below five.
_TEMPERATURE = 0.06  # A title whose cosine similarity to the question is lower by this much has 1/e of the weight.
_TITLE_SCORE_WEIGHT = 3.0
_MAX_QUESTION_CHARACTERS = 1_000


class ProfileScorer:
    """Scores hospitals by subword counts and by the similarity of document titles to the question.

    A rare disease is in no profile, but subwords of its name are, and so are semantically close titles.
    """

    def __init__(self, encoder: SentenceEncoder) -> None:
        self._encoder = encoder
        self._lock = threading.Lock()
        self._profiles: list[HospitalProfile] = []
        self._vectors_by_title: dict[str, Vector] = {}
        self._title_vectors, self._title_log_odds = np.empty((0, encoder.dimensions)), np.empty((0, 0))

    def score_hospitals(self, question: str, profiles: Mapping[str, HospitalProfile]) -> dict[str, float]:
        """Return, by hospital name, the log odds that it sees cases like `question`, relative to the mean hospital.

        Empty `profiles` are omitted, and the result is empty if fewer than two remain.
        """
        profiles = {name: profile for name, profile in profiles.items() if profile.patients}
        if len(profiles) < 2:
            return {}
        profile_list, question = list(profiles.values()), question[:_MAX_QUESTION_CHARACTERS]
        scores = _score_subwords(question, profile_list) + _TITLE_SCORE_WEIGHT * self._score_titles(
            question, profile_list
        )
        return dict(zip(profiles, scores.tolist(), strict=True))

    def _score_titles(self, question: str, profiles: list[HospitalProfile]) -> _FloatArray:
        """Return the titles' mean log odds, weighted by a softmax of their similarity to `question`."""
        with self._lock:
            if profiles != self._profiles:
                self._index_titles(profiles)
            title_vectors, title_log_odds = self._title_vectors, self._title_log_odds
        if not len(title_vectors):
            return np.zeros(len(profiles))
        query = " ".join(extract_subjects(question)) or question
        similarities = title_vectors @ self._encoder.embed_texts([query])[0]
        weights = np.exp((similarities - similarities.max()) / _TEMPERATURE)
        return np.asarray(weights @ title_log_odds / weights.sum())

    def _index_titles(self, profiles: list[HospitalProfile]) -> None:
        """Cache the embedding and the log odds of each title in `profiles`. Only new titles are embedded."""
        titles = sorted({title for profile in profiles for title in profile.titles}, key=len)
        new_titles = [title for title in titles if title not in self._vectors_by_title]
        vectors = self._vectors_by_title | dict(zip(new_titles, self._encoder.embed_texts(new_titles), strict=True))
        self._profiles, self._vectors_by_title = profiles, {title: vectors[title] for title in titles}
        self._title_vectors = np.array(list(self._vectors_by_title.values()))
        counts = [[profile.titles.get(title, 0) for profile in profiles] for title in titles]
        self._title_log_odds = _compute_log_odds(counts, profiles)


def _score_subwords(question: str, profiles: Sequence[HospitalProfile]) -> _FloatArray:
    """Return naive Bayes scores, divided by sqrt(subword count) because the subwords of one name are correlated."""
    rows = ([profile.words.get(subword, 0) for profile in profiles] for subword in extract_subject_subwords(question))
    counts = [row for row in rows if any(row)]
    return np.asarray(_compute_log_odds(counts, profiles).sum(axis=0) / np.sqrt(max(1, len(counts))))


def _compute_log_odds(counts: list[list[int]], profiles: Sequence[HospitalProfile]) -> _FloatArray:
    """Return each feature's log rate minus its mean over hospitals. Both it and `counts` are (features, hospitals).

    All hospitals get the same smoothing rate. Otherwise a small one would score high on features it has never seen.
    """
    patient_counts = np.array([profile.patients for profile in profiles])
    log_rates = np.log(
        np.reshape(counts, (-1, len(profiles))) / patient_counts + _SMOOTHING_COUNT / patient_counts.mean()
    )
    return np.asarray(log_rates - log_rates.mean(axis=1, keepdims=True))
