"""Spelling correction of questions against the vocabulary of the knowledge base."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from copy import copy
from itertools import groupby, islice
from typing import Self

from rapidfuzz import process
from rapidfuzz.distance import OSA

from fedbridge.text import lexicon
from fedbridge.text.subjects import split_subwords
from fedbridge.text.tokenization import (
    FUNCTION_WORDS,
    WORD_PATTERN,
    normalize_text,
    normalize_word,
    stem_word,
    tokenize_words,
)

_QUESTION_WORDS = (
    FUNCTION_WORDS | lexicon.load_words("aspects") | lexicon.load_words("chat") | lexicon.load_words("symptoms")
)
_QUESTION_WORDS |= lexicon.load_words("glossary") | lexicon.load_words("narration")
_CONTRASTING_PREFIXES = ("hypo", "hyper", "micro", "macro", "inter", "intra", "ab", "ad", "endo", "exo")
_ACRONYM = re.compile(r"\b(?=\w+[A-Z])\w{2,5}\b")  # IgD is not a misspelt IgE.
_TITLE_WEIGHT = 20
_MAX_CORRECTIONS = 100


class SpellingCorrector:
    """Corrects a word to the most frequent vocabulary word at the smallest edit distance.

    Args:
        is_english: Returns whether a word is common English, in which case it is never corrected.
    """

    def __init__(self, is_english: Callable[[str], bool]) -> None:
        self._is_english = is_english
        self._counts: Counter[str] = Counter(dict.fromkeys(_QUESTION_WORDS, _TITLE_WEIGHT))
        self._spellings = sorted(word for word in self._counts if word.isalpha())
        self.stems = frozenset(map(stem_word, self._counts))

    def copy_with_passages(self, passages: Iterable[tuple[str, str]]) -> Self:
        """Return a copy that includes the words of `passages`, which are (title, text) pairs.

        This instance is not modified, because other threads may be using it.
        """
        extended, counts = copy(self), self._counts.copy()
        for title, text in passages:
            counts.update(set(tokenize_words(text)))
            counts.update(dict.fromkeys(tokenize_words(title), _TITLE_WEIGHT))
        new_words = list(islice(counts, len(self._counts), None))
        extended._counts, extended.stems = counts, self.stems.union(map(stem_word, new_words))
        extended._spellings = sorted(self._spellings + [word for word in new_words if word.isalpha()])
        return extended

    def has_word(self, word: str) -> bool:
        """Return whether the stem of `word` is in the vocabulary."""
        return stem_word(word) in self.stems

    def get_subwords(self) -> set[str]:
        """Return the subwords of every vocabulary word."""
        return {subword for word in self._spellings for subword in split_subwords(word)}

    def correct_text(self, text: str) -> tuple[str, dict[str, str]]:
        """Return `text` with its typos corrected, and a mapping from each correction to the word as typed."""
        acronyms = set(tokenize_words(" ".join(_ACRONYM.findall(text))))
        unknown_words = [
            word
            for word in dict.fromkeys(tokenize_words(text))
            if word not in acronyms and self._is_possible_typo(word)
        ]
        corrections = {
            word: correction for word in unknown_words[:_MAX_CORRECTIONS] if (correction := self._find_correction(word))
        }
        corrected = WORD_PATTERN.sub(
            lambda word: corrections.get(normalize_word(word[0]), word[0]), normalize_text(text)
        )
        return corrected, {correction: word for word, correction in corrections.items()}

    def _is_possible_typo(self, word: str) -> bool:
        return 3 <= len(word) <= 40 and word.isalpha() and not (self.has_word(word) or self._is_english(word))

    def _find_correction(self, word: str) -> str | None:
        """Return the best correction of `word` at edit distance 1, or at 2 if it is long and keeps its consonants.

        The consonant check prevents osteopetrosis from being corrected to osteoporosis.
        """
        matches = process.extract(
            word, self._spellings, scorer=OSA.distance, score_cutoff=1 + (len(word) >= 8), limit=50
        )
        ranked = [
            (distance, -self._counts[candidate], candidate)
            for candidate, distance, _ in matches
            if (distance == 1 or _get_consonants(word) == _get_consonants(candidate))
            and not _has_contrasting_prefixes(word, candidate)
        ]
        return min(ranked)[2] if ranked else None


def _get_consonants(word: str) -> list[str]:
    return sorted(letter for letter, _ in groupby(word) if letter not in "aeiouy")


def _has_contrasting_prefixes(first: str, second: str) -> bool:
    prefixes = {
        next((prefix for prefix in _CONTRASTING_PREFIXES if word.startswith(prefix)), "") for word in (first, second)
    }
    return len(prefixes - {""}) == 2
