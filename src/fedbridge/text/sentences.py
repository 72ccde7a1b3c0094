"""Sentence splitting. Documents and chat messages are punctuated differently, so each has its own boundary pattern."""

import re

_ABBREVIATIONS = ("Dr", "Mr", "Mrs", "Ms", "St", "vs", r"e\.g", r"i\.e", r"[A-Z]\.[A-Z]", r"Dr\. [A-Z]", "approx", "No")

DOCUMENT_BOUNDARY = re.compile(
    r"(?<=[.!?])"
    + "".join(rf"(?<!\b{abbreviation}\.)" for abbreviation in _ABBREVIATIONS)
    + r"\s+(?=[-•\"(A-Z0-9])|(?<![:\s])[^\S\n]*\n\s*\n\s*"
)
"""For edited prose. An abbreviation or a single line break is not a boundary, because text is often wrapped."""

MESSAGE_BOUNDARY = re.compile(r"(?<=[.!?])\s+|(?<=[a-z]{2}[.!?])(?=[A-Z])|\n(?=\s*[-*•A-Z\n])")
"""For messages, where a sentence may start in lower case, on its own line, or with no space after the period.

The emergency classifier was fitted with this pattern. After changing it, run `python -m fedbridge.triage.fitting`.
"""

PUNCTUATION_BOUNDARY = re.compile(r"(?<=[.?!])\s+|\n+")
"""For questions and transcripts: every line break, and all whitespace after terminal punctuation."""


def split_sentences(
    text: str, boundary: re.Pattern[str] = DOCUMENT_BOUNDARY, *, collapse_whitespace: bool = True
) -> list[str]:
    """Return the non-blank sentences of `text`. The last one may be incomplete.

    Args:
        text: The text to split.
        boundary: Matches the separator between two sentences.
        collapse_whitespace: Whether to strip each sentence, and replace each run of whitespace in it with one space.
    """
    sentences = [sentence for sentence in boundary.split(text) if sentence.strip()]
    return [" ".join(sentence.split()) for sentence in sentences] if collapse_whitespace else sentences
