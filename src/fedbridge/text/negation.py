"""Rule-based negation detection, as in NegEx: a scope runs from a cue such as "denies" to a terminator such as "but".

Callers differ in how costly it is to drop an affirmed word, so each has its own cues and terminators. The emergency
classifier was fitted with `EMBEDDING_NEGATION` and `mark_negated_tokens`. After changing either, run
`python -m fedbridge.triage.fitting`.
"""

import re
from collections.abc import Iterable

NEGATED_PREFIX = "_"

_TOKEN_CUES = frozenset({"no", "not", "never", "without", "denies", "denied", "neither", "nor"})
_TOKEN_TERMINATORS = frozenset(
    {"but", "just", "only", "and", "i", "im", "he", "hes", "she", "shes", ".", ";", "?", "!"}
)


def _compile_scope(cues: str, terminators: str = r"\bbut\b|[.;]", max_characters: int | None = None) -> re.Pattern[str]:
    """Compile a pattern for one of `cues` and the text after it, up to one of `terminators` or `max_characters`."""
    quantifier = "*" if max_characters is None else f"{{0,{max_characters}}}"
    return re.compile(rf"\b(?:{cues})\b(?:(?!{terminators}).){quantifier}", re.IGNORECASE | re.DOTALL)


SYMPTOM_NEGATION = _compile_scope(r"no|not|without|denies|denied|never|negative for|\w+n't")
"""The broadest rule, for reducing a description of symptoms to search terms."""

PATIENT_CONTEXT_NEGATION = _compile_scope(r"no|not|without|denies|never", max_characters=80)
"""For the conditions and symptoms that change the critical limits of a vital sign."""

EMBEDDING_NEGATION = _compile_scope(
    r"denies|denied|negative for|without(?! warning)|"
    r"no(?! (?:pulse|response|reason|point|feeling|urine|wet|one|longer))",
    terminators=r"\b(?:but|just|only|and (?:is|has|i|he|she))\b|, (?:i|he|she|my|and)\b|[.;?!]",
)
"""For the emergency check. It retains negations that indicate an emergency, such as "no pulse" and "not breathing"."""

ASIDE_NEGATION = re.compile(r"\bno [^,.;?]*,", re.IGNORECASE)
"""For questions. It matches only a phrase that a comma ends, as in "no fever, what is gout?"."""


def remove_negated_spans(text: str, rule: re.Pattern[str]) -> str:
    """Return `text` without the cues and scopes that `rule`, one of this module's `*_NEGATION` patterns, matches."""
    return rule.sub("", text)


def mark_negated_tokens(tokens: Iterable[str]) -> list[str]:
    """Add `NEGATED_PREFIX` to each of `tokens` in a negation scope. Tokens are lower-case, without apostrophes."""
    marked, is_negated = [], False
    for token in tokens:
        is_negated = is_negated and token not in _TOKEN_TERMINATORS
        marked.append(NEGATED_PREFIX + token if is_negated else token)
        is_negated = is_negated or token in _TOKEN_CUES
    return marked
