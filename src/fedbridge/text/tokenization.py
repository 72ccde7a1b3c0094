"""Word tokenization, and stemming so that the inflections and spellings of a word compare equal."""

import re
import unicodedata
from functools import lru_cache

from py_rust_stemmers import SnowballStemmer

from fedbridge.text import lexicon

WORD_PATTERN = re.compile(r"[^\W_]+(?:'[^\W\d_]+)?")
FUNCTION_WORDS = lexicon.load_words("function")

_ACCENTS = re.compile("[\u0300-\u036f]")
_BRITISH_SPELLING = re.compile(r"[ao](?=e\w)|(?<=\w\wo)u(?=rs?$)")  # anaemia, oedema, tumour
_NUMERALS = {
    roman: str(number) for number, roman in enumerate(["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"], start=1)
}
_IRREGULAR_FORMS = {"children": "child", "pregnant": "pregnancy", "flu": "influenza", "feet": "foot", "teeth": "tooth"}
_STEMMER = SnowballStemmer("english")


def normalize_text(text: str) -> str:
    """Return `text` without accents, ligatures or curly apostrophes."""
    return text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).replace("\u2019", "'")


def normalize_word(word: str) -> str:
    """Return `word` in lower case, without a possessive or apostrophes."""
    return word.lower().removesuffix("'s").replace("'", "")


def tokenize_words(text: str) -> list[str]:
    """Return the normalized words of `text`, in order."""
    return [normalize_word(word) for word in WORD_PATTERN.findall(normalize_text(text))]


@lru_cache(maxsize=1 << 15)
def stem_word(word: str) -> str:
    """Return the stem of the normalized `word`. British spellings, Roman numerals and irregular forms are unified."""
    return _NUMERALS.get(word) or str(_STEMMER.stem_word(_BRITISH_SPELLING.sub("", _IRREGULAR_FORMS.get(word, word))))


def tokenize_stems(text: str) -> list[str]:
    """Return the stem of each word of `text`, in order."""
    return [stem_word(word) for word in tokenize_words(text)]


def tokenize_content_stems(text: str) -> list[str]:
    """Return the stem of each word of `text` that is not a function word, in order."""
    return [stem_word(word) for word in tokenize_words(text) if word not in FUNCTION_WORDS]
