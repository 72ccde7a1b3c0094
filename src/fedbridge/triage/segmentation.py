"""Truncate a message and split it into the segments that are scored, so that the cost of any input is bounded."""

import re
import unicodedata

from semantic_text_splitter import TextSplitter

from fedbridge.text.sentences import MESSAGE_BOUNDARY, split_sentences

MAX_MESSAGE_CHARACTERS = 8_000

_MIN_SENTENCE_CHARACTERS = 20
_LONG_SENTENCE_SPLITTER = TextSplitter(260, overlap=80)
_PASSAGE_SPLITTER = TextSplitter(1_000)
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\u00ad\u200b-\u200f\u2060\ud800-\udfff\ufeff]")


def normalize_message(text: str) -> str:
    """Normalize the Unicode of `text`. If it exceeds `MAX_MESSAGE_CHARACTERS`, keep that many from its two ends."""
    text = _truncate_middle(text.strip())
    # NFKC can make the text many times longer, so truncate again.
    return _truncate_middle(
        unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).replace("\u2019", "'"), extra_characters=1_000
    )


def split_message_sentences(text: str) -> list[str]:
    """Return the sentences of `text`, joining a very short one to the next and splitting a long one with overlap."""
    joined: list[str] = []
    for sentence in split_sentences(text, MESSAGE_BOUNDARY):
        if joined and len(joined[-1]) < _MIN_SENTENCE_CHARACTERS:
            joined[-1] += f" {sentence}"
        else:
            joined.append(sentence)
    return [chunk for sentence in joined for chunk in _LONG_SENTENCE_SPLITTER.chunks(sentence)]


def split_message_passages(text: str) -> list[str]:
    """Split `text` into chunks that fit the encoder's input. Most messages are one chunk."""
    return _PASSAGE_SPLITTER.chunks(" ".join(text.split()))


def _truncate_middle(text: str, extra_characters: int = 0) -> str:
    half = (MAX_MESSAGE_CHARACTERS + extra_characters) // 2
    return text if len(text) <= 2 * half else f"{text[:half]}\n\n{text[-half:]}"
