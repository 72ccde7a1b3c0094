"""Detection of text that isn't English, which de-identification can't process."""

import re
import unicodedata
from collections.abc import Callable, Iterator

from fedbridge.runtime.background import LazyResource
from fedbridge.text.scripts import NON_LATIN_PHRASE

type RankFunction = Callable[[str], list[tuple[str, float]]]

_WINDOW_WORDS = 24
# Frequent in English and rare in other languages. A window with enough of them is English, without loading the model.
_ENGLISH_MARKER = re.compile(r"\b(?:the|and|with|that|this|from|have|been|were|not|you|your|his|she|it|what|how|or)\b")
_MIN_MARKER_SHARE = 0.12
# Clinical shorthand is often classified as Latin, Nigerian Pidgin or "no linguistic content".
_ACCEPTED_LANGUAGES = frozenset({"en", "la", "pcm", "zxx"})
# By how much another language's log-likelihood must exceed that of English.
_MIN_MARGIN = 30
_MIN_MARGIN_PER_BYTE = 0.8
_MIN_WINDOW_BYTES = 24  # A few words are too little evidence.
_MAX_NAME_WORDS = 4
_MAX_NAME_IDEOGRAPHS = 6

# The second range has the vowel signs of Indic scripts and Thai, which \w doesn't match.
_WORD = re.compile(r"(?:[^\W\d_]|[\u0900-\u0eff]){2,40}")
_CAPITALISED_WORD = r"[A-Z\u00c0-\u00de\u0100-\u024f][^\W\dA-Z_]{1,11}+\b"  # longer ones are German nouns
_FULL_NAME = re.compile(
    rf"\b{_CAPITALISED_WORD}(?:(?:-|,? (?:(?:d[aeio]s?|de[lnr]|la|v[ao]n) ){{0,2}}){_CAPITALISED_WORD})++"
)
_ACRONYM = re.compile(r"\b[A-Z]{1,5}\b")
_LOAN_TERM = re.compile(
    r"""\b(?:caf[eé].au.lait|peau\ d.orange|(?:grand|petit)\ mal|torsades?\ de\ pointes?|d[eé]j[aà]\ vu|cri.du.chat
    |coup\ de\ sabre|belle\ indiff[eé]rence|folie\ [aà]\ deux|tic\ douloureux|mal\ de\ d[eé]barquement)""",
    re.IGNORECASE | re.VERBOSE,
)
_MIN_PROSE_WORD_LENGTH = 6


def detect_foreign_language(*texts: str) -> str | None:
    """Return the ISO 639 code of the first passage in `texts` that isn't English, or None if there is none.

    Names in any script, abbreviations, Latin terms and a quoted phrase don't count as another language.
    """
    windows = [
        window
        for text in texts
        for window in _split_windows(_remove_names(_LOAN_TERM.sub(" ", unicodedata.normalize("NFC", text))))
        if len(window.encode()) >= _MIN_WINDOW_BYTES
        and len(_ENGLISH_MARKER.findall(window)) < _MIN_MARKER_SHARE * len(window.split())
    ]
    if not windows:
        return None
    rank = _RANKER.get_value()
    return next(filter(None, (_classify_window(rank, window) for window in windows)), None)


def _remove_names(text: str) -> str:
    """Return `text` without full names and acronyms, which are no evidence of its language."""
    # Chinese and Japanese have no spaces, so there a short phrase is a clause and not a name.
    if len(text.split()) > len(NON_LATIN_PHRASE.findall(text)):
        text = NON_LATIN_PHRASE.sub(lambda phrase: " " if _is_name_length(phrase[0]) else phrase[0], text)
    is_upper_case_prose = text.isupper() and any(len(word) >= _MIN_PROSE_WORD_LENGTH for word in _WORD.findall(text))
    return text if is_upper_case_prose else _FULL_NAME.sub(" ", _ACRONYM.sub(" ", text))


def _is_name_length(phrase: str) -> bool:
    ideograph_count = sum(unicodedata.east_asian_width(character) == "W" for character in phrase)
    return len(phrase.split()) <= _MAX_NAME_WORDS and ideograph_count <= _MAX_NAME_IDEOGRAPHS


def _split_windows(text: str) -> Iterator[str]:
    """Yield half-overlapping windows of lower-case words, so that one foreign paragraph in a long note is detected."""
    words = _WORD.findall(text.lower())
    last_start = max(len(words) - _WINDOW_WORDS, 0)
    for start in (*range(0, last_start, _WINDOW_WORDS // 2), last_start):
        yield " ".join(words[start : start + _WINDOW_WORDS])


def _classify_window(rank: RankFunction, window: str) -> str | None:
    ranking = rank(window)
    language, score = ranking[0]
    margin = score - dict(ranking)["en"]
    is_certain = margin >= max(_MIN_MARGIN, _MIN_MARGIN_PER_BYTE * len(window.encode()))
    return language if is_certain and language not in _ACCEPTED_LANGUAGES else None


def _load_ranker() -> RankFunction:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    rank: RankFunction = LanguageIdentifier.from_model_file(MODEL_FILE).rank
    return rank


_RANKER = LazyResource(_load_ranker)  # 80 MB, so it is unloaded when idle
