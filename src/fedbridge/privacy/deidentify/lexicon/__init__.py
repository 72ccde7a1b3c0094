"""English word lists, in lower case and without accents.

The lists in this directory are model-written. Those in `generated` are built from public vocabularies.
"""

from functools import cache
from pathlib import Path

from fedbridge.text.lexicon import load_words

GENERATED_DIRECTORY = Path(__file__).parent / "generated"


def parse_words(text: str) -> frozenset[str]:
    """Return the whitespace-separated words of `text`."""
    return frozenset(text.split())


def load_word_lists(*names: str) -> frozenset[str]:
    """Return the union of the word lists in this directory with the file stems `names`."""
    return frozenset(word for name in names for word in load_words(name, Path(__file__).parent))


@cache
def load_vocabulary(name: str) -> frozenset[str]:
    """Return the generated word list with the file stem `name`. These are large, so each is read on first use."""
    return load_words(name, GENERATED_DIRECTORY)
