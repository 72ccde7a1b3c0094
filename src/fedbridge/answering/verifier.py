"""The knowledge boundary: whether a source statement stands behind a sentence that the model wrote.

Entailment alone passes a changed number or a dropped condition, and shared words alone pass "is safe" for "is not
safe". So a sentence must pass both. It may shorten its source, but it can't add a word, so nothing that the model has
memorised gets through.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from fedbridge.answering.evidence import Statement
from fedbridge.models.cross_encoder import CrossEncoder
from fedbridge.text.sentences import split_sentences
from fedbridge.text.tokenization import tokenize_stems

_ENTAILED = 0.9
_SYMBOLS = re.compile(r"\w+(?:[.,/]\d+)*|[^\w\s.,;:!\"'\u2019\u201c\u201d-]")
_ARTICLES = ("a", "an", "the")
_QUALIFIERS = frozenset(
    tokenize_stems(
        """no not never none nor neither cannot can't don't doesn't isn't aren't shouldn't won't without except unless
        if when until while before after only but although may might can could should must some sometimes rarely few
        most many often usually all always every more less than or
        with for in during who whose that which
        adults children infants babies women men pregnant elderly older"""
    )
)


def verify_sentence(
    sentence: str, sources: Sequence[Statement], entailment: CrossEncoder
) -> tuple[Statement, str] | None:
    """Return the source behind `sentence`, and what to show. A sentence that leans on others is shown with them."""
    parts = [(source, part) for source in sources for part in split_sentences(source.text)]
    for source, part in parts:
        if _SYMBOLS.findall(part.lower()) == _SYMBOLS.findall(sentence.lower()):
            return source, source.text
    for source, part in parts:
        if _only_shortens(sentence, part, source.passage.title) and _entails(part, sentence, entailment):
            return source, sentence if part == source.text and part not in sentence else source.text
    return None


def _only_shortens(sentence: str, source: str, title: str) -> bool:
    """Its words come in the source's order, and it keeps every qualifier. One with a number is never reworded."""
    if not sentence.endswith((".", "!")) or any(character.isdigit() for character in sentence):
        return False
    kept, remaining = (
        [word for word in tokenize_stems(sentence) if word not in _ARTICLES],
        iter(tokenize_stems(f"{title} {source}")),
    )
    qualifiers = [Counter(word for word in tokenize_stems(text) if word in _QUALIFIERS) for text in (sentence, source)]
    return len(kept) >= 3 and qualifiers[0] == qualifiers[1] and all(word in remaining for word in kept)


def _entails(premise: str, hypothesis: str, entailment: CrossEncoder) -> bool:
    odds = np.exp(entailment.compute_logits(premise, hypothesis))
    return bool(odds[entailment.labels.index("entailment")] / odds.sum() >= _ENTAILED)
