"""Work out what a message asks: about a subject that it names, or about symptoms that it describes."""

import re
from dataclasses import dataclass, field

import numpy as np

from fedbridge.answering.symptoms import AGE, SYMPTOMS
from fedbridge.retrieval.embedding import SentenceEncoder
from fedbridge.text import lexicon
from fedbridge.text.negation import ASIDE_NEGATION, remove_negated_spans
from fedbridge.text.sentences import PUNCTUATION_BOUNDARY, split_sentences
from fedbridge.text.spelling import SpellingCorrector
from fedbridge.text.subjects import ANAPHOR_PATTERN, ASPECT_STEMS, GENERIC_CONDITION_STEMS, extract_subjects
from fedbridge.text.tokenization import FUNCTION_WORDS, tokenize_stems, tokenize_words

_OPENS_QUESTION = re.compile(r"(?:what|how|why|who|which|is|are|can|could|does|do|should)\b", re.IGNORECASE)
_ASKS = re.compile(
    rf"\?|^{_OPENS_QUESTION.pattern}|[,:] (?:what|how|why)\b|"
    r"\b(?:wondering|(?:want|like|need) to (?:know|understand)|tell me|explain)\b",
    re.IGNORECASE,
)
_SEEKS_DIAGNOSIS = re.compile(
    r"\bwhat(?:'?s| is| could| might| can| may| do you think| does| would)\b.{0,25}?"
    r"(?:\b(?:wrong|going on|happening|causing|diagnosis)\b|\b(?:it|this|that|these) (?:be|mean|is)\b)|"
    r"\bwhat (?:do|might|could) (?:i|he|she) have\b|\bwhat is (?:it|this)\W*$|\bdiagnose (?:me|him|her)\b|"
    r"\b(?:do i|does s?he|could i|might i) have\b|\b(?:could|might) (?:it|this) be\b|\bwhy (?:do|am) i\b|"
    r"\bis (?:it|this|that) (?:serious|dangerous|normal)\b",
    re.IGNORECASE,
)
_FOR_WHOM = re.compile(r"\b(?:in|for|during|while) (children|infants|babies|pregnancy|breastfeeding)\b", re.IGNORECASE)
_ALREADY_DIAGNOSED = re.compile(r"\b(?:diagnosed with|told (?:i|s?he|that \w+) ha(?:ve|s))\b", re.IGNORECASE)
_REPORTS = re.compile(r"\b(?:i|my|he|she|his|her|patient|\d+[ -]years?[ -]old|presents?|complain\w*)\b", re.IGNORECASE)
_ONLY_ENGLISH = FUNCTION_WORDS - set(tokenize_words("a also am an as do i im in is me no on per so to u us was"))
_ONLY_ENGLISH |= {word + ending for word in lexicon.load_words("aspects") for ending in ("", "s")} - {"causes", "test"}
_ONLY_FOREIGN = frozenset(tokenize_words("da das de der des di du een el es est het il la las le les los o os que"))
_MOST_NAMES = 48
_LONGEST_FOCUS = 400
# At 0, a name is as like a medical subject as it is like anything else.
_MAYBE_MEDICAL, _MEDICAL, _CLEARLY_MEDICAL = -0.08, 0.0, 0.03


@dataclass(frozen=True)
class ParsedQuery:
    text: str
    """The part of the message that matters, with its spelling corrected."""
    subject: str = ""
    """Empty if the message describes symptoms, or names nothing."""
    required: frozenset[str] = frozenset()
    """The terms that a passage must hold to be about this."""
    familiar: bool = False
    """The subject is in everyday English, as "diabetes" is."""
    describes_symptoms: bool = False
    foreign: bool = False
    typos: dict[str, str] = field(default_factory=dict)
    """Each corrected word of the subject, and what it was typed as."""


class QueryParser:
    def __init__(self, encoder: SentenceEncoder) -> None:
        self._encoder = encoder
        medical, everyday = (
            np.mean(encoder.embed_texts(lexicon.read_lines(kind)), axis=0) for kind in ("medical", "everyday")
        )
        self._direction = (medical - everyday) / np.linalg.norm(medical - everyday)
        self._middle = float((medical + everyday) / 2 @ self._direction)

    def parse_query(self, message: str, earlier: str, vocabulary: SpellingCorrector) -> ParsedQuery:
        """`earlier` is the question that `message` follows up, if it does."""
        if _is_foreign(message, vocabulary):
            return ParsedQuery(message, foreign=True)
        if earlier and (before := self.parse_query(earlier, "", vocabulary)).subject:
            message = ANAPHOR_PATTERN.sub(lambda _: before.subject, message, count=1)
            message = message if before.subject in message else f"{before.subject}: {message}"
        elif earlier:
            message = f"{earlier}\n{message}"
        text, typos = vocabulary.correct_text(message)
        sentences = split_sentences(text, PUNCTUATION_BOUNDARY, collapse_whitespace=False)
        asking = [sentence for sentence in sentences if _ASKS.search(sentence)]
        if _describes_symptoms(text, asking):
            return ParsedQuery(text, describes_symptoms=True)
        sentences, asking = (
            [remove_negated_spans(one, ASIDE_NEGATION) for one in some] for some in (sentences, asking)
        )
        scores = self._score([name for sentence in (*asking, *sentences) for name in extract_subjects(sentence)])
        if not (found := _candidates(sentences, asking, scores)):
            return ParsedQuery(text)

        _, subject, sentence = max(found, key=lambda candidate: candidate[0])
        question = sentence if sentence in asking or not asking else asking[-1]
        beside = [
            name
            for name in extract_subjects(question)
            if question in asking and self._narrows(name, scores.get(name, -1))
        ]
        return ParsedQuery(
            text=_focus(question, subject),
            subject=subject,
            familiar=self._is_familiar(subject),
            required=frozenset(tokenize_stems(" ".join([subject, *beside, *_for_whom(question, text)])))
            - GENERIC_CONDITION_STEMS,
            typos={word: typos[word] for word in tokenize_words(subject) if word in typos},
        )

    def _narrows(self, name: str, score: float) -> bool:
        """Whether a name beside the subject changes what is asked, as a drug or a subtype does."""
        least = _CLEARLY_MEDICAL if self._is_familiar(name) else _MAYBE_MEDICAL
        return score > least or name.lower().startswith("type ")

    def _is_familiar(self, name: str) -> bool:
        return all(map(self._encoder.has_token, tokenize_words(name)))

    def _score(self, found: list[str]) -> dict[str, float]:
        found = list(dict.fromkeys(found))[:_MOST_NAMES]
        vectors = self._encoder.embed_texts([name[:100] for name in found])
        return {name: float(v @ self._direction) - self._middle for name, v in zip(found, vectors, strict=True)}


def _candidates(sentences: list[str], asking: list[str], scores: dict[str, float]) -> list[tuple[float, str, str]]:
    """(Score, name, sentence) for the medical names in the sentences that ask, or else in any."""
    for among in (asking, sentences):
        if found := [(scores[n], n, s) for s in among for n in extract_subjects(s) if scores.get(n, -1) > _MEDICAL]:
            return found
    last = (asking or sentences or [""])[-1]  # Some subjects have everyday names: "falls", "genetic testing".
    return [
        (scores.get(name, -1), name, last)
        for name in extract_subjects(last) or extract_subjects(last, frozenset())[-1:]
    ]


def _for_whom(question: str, message: str) -> list[str]:
    """What holds for most people may not for these, so a passage has to speak of them."""
    groups = _FOR_WHOM.findall(question)
    if re.search(r"\b(?:safe|take|taking|dose)\b", question, re.IGNORECASE):
        groups += re.findall("pregnant|breastfeeding", message.lower())
    return groups


def _focus(sentence: str, subject: str) -> str:
    """One question that stands alone. If the subject is named apart from what is asked, it is put in front."""
    clauses = re.split(r"(?<=[,;:])\s+", sentence)
    asks = next((n for n, clause in enumerate(clauses) if _OPENS_QUESTION.match(clause)), 0)
    question = " ".join(clauses[asks:])[-_LONGEST_FOCUS:]
    return question if set(tokenize_stems(subject)) <= set(tokenize_stems(question)) else f"{subject}: {question}"


def _describes_symptoms(text: str, asking: list[str]) -> bool:
    symptoms = len(SYMPTOMS.intersection(tokenize_stems(text)))
    if "?" not in text and AGE.search(text) and symptoms:  # A history, however its sentences begin.
        return True
    if asking and _ALREADY_DIAGNOSED.search(text) and not AGE.search(text):
        return False
    if _SEEKS_DIAGNOSIS.search(" ".join(asking) or text):
        return symptoms > 0 or bool(AGE.search(text))
    if ASPECT_STEMS.intersection(tokenize_stems(" ".join(asking))) or any(
        extract_subjects(sentence) for sentence in asking
    ):
        return False
    return symptoms >= 2 or (symptoms + bool(AGE.search(text)) >= 1 and bool(_REPORTS.search(text)))


def _is_foreign(message: str, vocabulary: SpellingCorrector) -> bool:
    said = [word for word in tokenize_words(message) if not word.isdigit()]
    letters = "".join(said)
    if 2 * sum(not letter.isascii() for letter in letters) > len(letters):
        return True
    english = sum(word in _ONLY_ENGLISH or word.removesuffix("ed") in _ONLY_ENGLISH for word in said)
    unknown = sum(word in _ONLY_FOREIGN or not vocabulary.has_word(word) for word in said)
    return len(said) >= 3 and english < 0.1 * len(said) and unknown >= 0.3 * len(said)
