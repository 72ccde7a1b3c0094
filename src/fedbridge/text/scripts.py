"""Words in scripts other than Latin."""

import re

# Greek to Cyrillic supplement, then Armenian to the end of the Indic and other alphabets, then CJK and Hangul.
_LETTER = r"[\u0386-\u052f\u0531-\u1cff\u1f00-\u1fff\u3040-\ud7ff\uf900-\ufdff\ufe70-\ufefc\U00020000-\U0003ffff]"
# A single Greek letter is a scientific symbol, as in "TNF-alpha" or a microgram, and so are two, as in a T-cell type.
_WORD = rf"(?![\u0386-\u03ff]{{1,2}}(?!{_LETTER})){_LETTER}++"

NON_LATIN_PHRASE = re.compile(rf"{_WORD}(?:[ \u00b7\u200c\u200d-]{_WORD})*+")
"""Matches consecutive words in scripts other than Latin."""
