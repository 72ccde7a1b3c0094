"""A description of symptoms, put in the words that documents use."""

import re

from fedbridge.text import lexicon
from fedbridge.text.negation import SYMPTOM_NEGATION, remove_negated_spans
from fedbridge.text.subjects import FRAMING_STEMS
from fedbridge.text.tokenization import FUNCTION_WORDS, stem_word, tokenize_words

SYMPTOMS = frozenset(map(stem_word, lexicon.load_words("symptoms")))
AGE = re.compile(r"\b(?P<count>\d{1,3})[ -](?P<unit>year|month|week|day)s?[ -]old\b", re.IGNORECASE)

_PLAIN_WORDS = {
    stem_word(word): plain for word, plain in (line.split(" = ") for line in lexicon.read_lines("glossary"))
}
_NARRATION = frozenset(map(stem_word, lexicon.load_words("narration"))) | (FRAMING_STEMS - SYMPTOMS)


def extract_findings(description: str) -> str:
    """What a description affirms, without its narration, with plain words beside clinical ones, and the age group."""
    said = [
        plain
        for word in tokenize_words(remove_negated_spans(description, SYMPTOM_NEGATION))
        for plain in (word, *_plain_words(word))
    ]
    kept = [word for word in said if not (word in FUNCTION_WORDS or stem_word(word) in _NARRATION or word.isdigit())]
    return " ".join([*kept, _age_group(description)]).strip()


def _plain_words(word: str) -> list[str]:
    return _PLAIN_WORDS.get(stem_word(word), "").split()


def _age_group(description: str) -> str:
    if not (age := AGE.search(description)):
        return ""
    years = int(age["count"]) if age["unit"].lower() == "year" else 0
    return "children" if years < 13 else "older adults" if years >= 65 else ""
