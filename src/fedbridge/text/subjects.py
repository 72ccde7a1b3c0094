"""Extract the phrases of a text that may name a subject: the runs of words between function and framing words."""

import re
from functools import lru_cache

from fedbridge.text import lexicon
from fedbridge.text.tokenization import (
    FUNCTION_WORDS,
    WORD_PATTERN,
    normalize_text,
    normalize_word,
    stem_word,
    tokenize_stems,
    tokenize_words,
)

ASPECT_STEMS = frozenset(map(stem_word, lexicon.load_words("aspects")))
FRAMING_STEMS = ASPECT_STEMS | frozenset(map(stem_word, lexicon.load_words("chat")))
GENERIC_CONDITION_STEMS = frozenset(tokenize_stems("condition disease disorder illness problem syndrome"))
"""These are not a subject by themselves, and are optional after one."""

ANAPHOR_PATTERN = re.compile(
    r"\b(?:(?:th(?:is|at|e) (?:condition|disease|disorder|illness|drug|medicine))|its|them|they|"
    r"it(?! (?:\w+ )?(?:safe|ok|okay|normal|possible|true|bad|good) (?:to|that|if)\b)|th(?:is|at|ese|ose)(?=\W*$))\b",
    re.IGNORECASE,
)
_MAX_FOLLOW_UP_WORDS = 20
_CLAUSE_BREAK = re.compile(r"[.?!](?!\w)|[,;:()\[\]\"“”\n]|\s[-\u2013\u2014]+\s")
_RELATION_SUFFIX = re.compile(r"(?<=\w)-(?:related|associated|linked)\b")  # "Age-related" is part of a name.
_LETTERED_NOUNS = frozenset({"type", "hepatitis", "vitamin", "hemophilia", "factor", "influenza", "group"})
_QUALIFIERS = frozenset({"familial", "hereditary", "generalized", "generalised", "fatal", "lower", "lead"})
_DETERMINERS = frozenset({"a", "an", "any", "my", "his", "her", "some", "that", "the", "this", "what", "which", "of"})


def extract_subjects(text: str, framing_stems: frozenset[str] = FRAMING_STEMS) -> list[str]:
    """Return the distinct candidate subjects in `text`, in order and as written.

    Function words, clause breaks and words whose stem is in `framing_stems` separate one subject from the next.
    """
    runs: list[list[str]] = []
    for clause in _CLAUSE_BREAK.split(_RELATION_SUFFIX.sub("", normalize_text(text))):
        raw_words = WORD_PATTERN.findall(clause)
        padded = ["", *map(normalize_word, raw_words), ""]
        runs.append([])
        for word, previous, current, following in zip(raw_words, padded, padded[1:], padded[2:], strict=False):
            is_letter = current in ("a", "i") and bool(runs[-1]) and (previous in _LETTERED_NOUNS or not following)
            is_eponym = following == "syndrome" and current not in _DETERMINERS  # Down syndrome
            is_qualifier = current in _QUALIFIERS and bool(following) and not _is_framing_word(following, framing_stems)
            if is_letter or is_eponym or is_qualifier or not _is_framing_word(current, framing_stems):
                runs[-1].append(word)
            else:
                runs.append([])
    subjects = (
        " ".join(run)
        for run in runs
        if any(stem_word(normalize_word(word)) not in GENERIC_CONDITION_STEMS and not word.isdigit() for word in run)
    )
    return list(dict.fromkeys(subjects))


def is_follow_up(message: str) -> bool:
    """Return whether `message` depends on an earlier message for its subject."""
    if len(WORD_PATTERN.findall(message)) > _MAX_FOLLOW_UP_WORDS:
        return False
    if not extract_subjects(message):
        return bool(
            ASPECT_STEMS.intersection(tokenize_stems(message)) or ANAPHOR_PATTERN.search(message) or "?" in message
        )
    # In "What is gout, and is it serious?", the antecedent of "it" is inside the message.
    return bool((anaphor := ANAPHOR_PATTERN.search(message)) and not extract_subjects(message[: anaphor.start()]))


def _is_framing_word(word: str, framing_stems: frozenset[str]) -> bool:
    return word in FUNCTION_WORDS or stem_word(word) in framing_stems


def extract_subject_subwords(text: str) -> set[str]:
    """Return the subwords of every candidate subject in `text`."""
    return {subword for word in tokenize_words(" ".join(extract_subjects(text))) for subword in split_subwords(word)}


def split_subwords(word: str) -> list[str]:
    """Return `word` with its prefix and suffix. Affixes such as "card-" and "-emia" generalise to unseen words."""
    return [word, f"{word[:4]}-", f"-{word[-4:]}"] if len(word) > 4 else [word]


def extract_title_subject(title: str) -> str:
    """Return the subject of a document's `title`: "Gout" for "Gout: treatment"."""
    return " ".join(extract_subjects(title, ASPECT_STEMS) or extract_subjects(title.partition(":")[0], frozenset()))


@lru_cache(maxsize=1 << 12)
def get_subject_stems(title: str) -> frozenset[str]:
    """Return a key for the subject of `title`, equal for "Type 2 diabetes" and "What causes diabetes type 2?"."""
    return frozenset(tokenize_stems(extract_title_subject(title))) - GENERIC_CONDITION_STEMS
