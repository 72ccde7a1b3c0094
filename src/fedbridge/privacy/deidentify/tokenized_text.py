"""A text as a sequence of tokens, with the cue matching that the rules use to inspect a token's context."""

import re
from bisect import bisect_left
from collections.abc import Callable, Container
from functools import cached_property
from typing import NamedTuple

from fedbridge.privacy.deidentify.lexicon import parse_words
from fedbridge.privacy.deidentify.spans import PLACEHOLDER_PATTERN, IdentifierKind, Span
from fedbridge.privacy.deidentify.token_classes import TokenClass, fold_word

_LETTERS = r"(?:[^\W_]++|[\u0300-\u036f\u00ad]++)++"
# A possessive is part of the gap after its token, so that it is retained when the token is replaced.
_TOKEN = re.compile(rf"({PLACEHOLDER_PATTERN}|{_LETTERS}(?:['\u2019](?![sS]\b){_LETTERS})*+)(?:['\u2019][sS]\b)?")
_SEGMENT_BREAK = re.compile(r"[\n\r\t.!?:;*#|\"\u2022\]]| -|- |  ")
_CUE_WINDOW = 48  # characters of context that a cue may use

NAME_CLASSES = (TokenClass.AMBIGUOUS, TokenClass.PROPER, TokenClass.UNKNOWN)
DETERMINERS = parse_words("a an the no my your his her our their")
RARE_CLASSES = (TokenClass.PROPER, TokenClass.UNKNOWN)
POSSESSIVES = ("'s ", "'S ", "\u2019s ", "\u2019S ", "' ", "\u2019 ")


class Token(NamedTuple):
    """A word, number or placeholder, with its character offsets in the text."""

    start: int
    end: int
    text: str
    key: str
    """The word without case or accents."""
    token_class: TokenClass
    gap: str
    """The characters between the previous token and this one."""

    @property
    def is_capitalised(self) -> bool:
        """Whether the token is capitalised like Smith or McCoy, as opposed to SMITH."""
        return self.text[:1].isupper() and not self.text.isupper()

    @property
    def is_acronym(self) -> bool:
        """Whether the token is spelled like an acronym, such as SCD, HbS or NSAIDs."""
        is_plural = len(self.text) > 2 and self.text[:-1].isupper() and self.text[-1] == "s"
        return is_plural or (len(self.text) <= 4 and self.text[1:] != self.text[1:].lower())

    @property
    def follows_possessive(self) -> bool:
        return self.gap[:2].lower() in ("'s", "\u2019s")

    @property
    def is_segment_start(self) -> bool:
        """Whether the token starts a sentence, list item or table cell, where any word would be capitalised."""
        return self.start == len(self.gap) or bool(_SEGMENT_BREAK.search(self.gap))


class TokenizedText:
    """`text` split into tokens. `classify` returns the class of a folded word."""

    def __init__(self, text: str, classify: Callable[[str], TokenClass]) -> None:
        self.text = text
        self.tokens: list[Token] = []
        position = 0
        for match in _TOKEN.finditer(text):
            start, end = match.span(1)
            key = fold_word(match[1])
            self.tokens.append(Token(start, end, match[1], key, classify(key), text[position:start]))
            position = end
        self._sentinel = Token(len(text), len(text), "", "", TokenClass.FUNCTION, text[position:] + "\n")

    def __getitem__(self, index: int) -> Token:
        """Return the token at `index`. Out of range, return an empty sentinel token that starts a new line."""
        return self.tokens[index] if 0 <= index < len(self.tokens) else self._sentinel

    @cached_property
    def has_capitals(self) -> bool:
        """Whether the text uses capitalisation, in which case a lower-case word is unlikely to be a name."""
        return any(token.is_capitalised for token in self.tokens)

    def find_indexes(self, keys: Container[str]) -> list[int]:
        """Return the indexes of the tokens whose key is in `keys`."""
        return [index for index, token in enumerate(self.tokens) if token.key in keys]

    def get_index(self, offset: int) -> int:
        """Return the index of the first token that starts at or after character `offset`."""
        return bisect_left(self.tokens, offset, key=lambda token: token.start)

    def get_tokens_in(self, span: Span) -> list[Token]:
        """Return the tokens that start inside `span`."""
        return self.tokens[self.get_index(span.start) : self.get_index(span.end)]

    def match_left_cue(self, cue: re.Pattern[str], offset: int) -> re.Match[str] | None:
        """Match a `cue` from `compile_left_cue` so that it ends at character `offset`."""
        return cue.search(self.text, max(0, offset - _CUE_WINDOW), offset)

    def has_left_cue(self, cue: re.Pattern[str], index: int) -> bool:
        """Return whether a `cue` from `compile_left_cue` immediately precedes the token at `index`."""
        return bool(self.match_left_cue(cue, self[index].start))

    def has_right_cue(self, cue: re.Pattern[str], index: int) -> bool:
        """Return whether a `cue` from `compile_right_cue` immediately follows the token at `index`."""
        end = self[index].end
        return bool(cue.match(self.text, end, end + _CUE_WINDOW))

    def make_span(self, first: int, last: int, kind: IdentifierKind) -> Span:
        """Return the span from token `first` to token `last`, inclusive."""
        return Span(self[first].start, self[last].end, kind)


def compile_pattern(regex: str) -> re.Pattern[str]:
    """Compile `regex` as case-insensitive and verbose."""
    return re.compile(regex, re.IGNORECASE | re.VERBOSE)


def compile_left_cue(regex: str) -> re.Pattern[str]:
    """Compile a cue that precedes a token. It is searched in only `_CUE_WINDOW` characters, which bounds its cost."""
    return compile_pattern(rf"\b(?:{regex})\s*\Z")


def compile_right_cue(regex: str) -> re.Pattern[str]:
    """Compile a cue that follows a token and ends at the end of a word."""
    return compile_pattern(rf"(?:{regex})(?![a-z])")
