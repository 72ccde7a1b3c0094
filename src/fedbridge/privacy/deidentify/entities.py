"""Names and locations without a textual cue, detected by running the NER tagger on windows around candidate tokens."""

import math
from collections.abc import Iterator, Sequence

from fedbridge.privacy.deidentify.context_model import TagFunction, WordTag, score_token
from fedbridge.privacy.deidentify.lexicon import parse_words
from fedbridge.privacy.deidentify.location_boundaries import (
    find_location_end,
    find_location_start,
    is_region,
    make_location_span,
)
from fedbridge.privacy.deidentify.medical_terms import is_medical_term
from fedbridge.privacy.deidentify.name_boundaries import find_name_end, find_name_start, is_initial, make_name_span
from fedbridge.privacy.deidentify.rules.people import is_subject_or_addressee
from fedbridge.privacy.deidentify.spans import Span
from fedbridge.privacy.deidentify.spelling import score_spelling
from fedbridge.privacy.deidentify.token_classes import TokenClass, is_listed_name
from fedbridge.privacy.deidentify.tokenized_text import (
    DETERMINERS,
    NAME_CLASSES,
    Token,
    TokenizedText,
    compile_left_cue,
)

_CONTEXT_TOKENS = 5  # on each side of a candidate
_MAX_WINDOW_TOKENS = 48
_FIRST_NAME_PROBABILITY = 0.8
# Log-odds. A word in lower or upper case that is spelled less like a name than this isn't worth a tagger call.
_MIN_SPELLING_SCORE = -1.0
_LABEL_WEIGHT = 0.5
# The labels are better evidence against an entity than for one, because they include eponyms.
_MIN_LABEL_SCORE, _MAX_LABEL_SCORE = -3.0, 1.0
_MIN_LABEL_PROBABILITY = 0.3
_VISIT_CUE = compile_left_cue(r"(?:at|from|visited)(?:\ the|\ our)?")
_REGIONAL_NAMES = parse_words("asia carolina chad dakota georgia india israel jordan kenya montana virginia")


def find_entities(doc: TokenizedText, tag: TagFunction, rule_spans: Sequence[Span]) -> Iterator[Span]:
    """Yield the NAME and PLACE spans that the tagger detects in `doc`.

    Args:
        doc: The text to search.
        tag: Returns, for each of a sequence of words, its tag.
        rule_spans: Spans that are already detected, whose tokens are not candidates.
    """
    covered = bytearray(len(doc.text))
    for start, end, _ in rule_spans:
        covered[start:end] = b"\1" * (end - start)
    indexes = [index for index, token in enumerate(doc.tokens) if not covered[token.start] and is_candidate(doc, index)]
    terms = {index for index in indexes if is_medical_term(doc, index)}
    # An unfamiliar word that is a term once, as in "Toxocara infection", is a term throughout the text.
    term_keys = {doc[index].key for index in terms if doc[index].token_class is TokenClass.UNKNOWN}
    candidates = [index for index in indexes if index not in terms and doc[index].key not in term_keys]
    for window, window_candidates in group_windows(doc, candidates):
        inputs, positions = build_tagger_input(doc, window, window_candidates)
        tags = tag(inputs)
        for index in window_candidates:
            if not _is_identifier(doc, index, tags[positions[index]]):
                continue
            yield from _make_entity_span(doc, index, tags[positions[index]].probabilities)
            if index > window.start and _is_first_name(doc, index - 1, tags[positions[index - 1]]):
                yield doc.make_span(index - 1, index, "NAME")


def is_candidate(doc: TokenizedText, index: int) -> bool:
    """Return whether the token at `index` may be a name or location, and so justifies a tagger call."""
    token = doc[index]
    if token.token_class is TokenClass.COMMON:
        return token.is_capitalised and _can_be_first_name(doc, index)
    if token.token_class not in NAME_CLASSES:
        return False
    is_paired = _is_paired(doc, index) or _is_paired(doc, index + 1)
    if token.is_capitalised:
        # At the start of a sentence, capitalisation is no evidence that an ordinary word is a name.
        is_ordinary = (
            token.token_class is TokenClass.AMBIGUOUS and token.is_segment_start and not _can_be_first_name(doc, index)
        )
        can_be_name = not (token.is_acronym or token.key == "st") and (is_paired or not is_ordinary)
    elif doc[index - 1].key in DETERMINERS and token.gap == " " and not is_paired:
        can_be_name = False
    else:
        can_be_name = _is_uncapitalised_name(doc, index, is_paired)
    return can_be_name and (is_paired or not is_region(doc, index, index) or is_subject_or_addressee(doc, index))


def _can_be_first_name(doc: TokenizedText, index: int) -> bool:
    """Return whether the ordinary word at `index` is a listed name, and not a whole value ("Stool: Brown")."""
    token = doc[index]
    return (
        len(token.key) > 2 and is_listed_name(token.key) and (not token.is_segment_start or doc[index + 1].gap == " ")
    )


def _is_identifier(doc: TokenizedText, index: int, tag: WordTag) -> bool:
    """Return whether the candidate at `index` is an identifier, by the context model and the tagger's own labels."""
    token, probabilities = doc[index], tag.probabilities
    probability = probabilities["PER"] + probabilities["LOC"]
    if token.token_class is TokenClass.PROPER:
        if probabilities["PER"] > _FIRST_NAME_PROBABILITY and doc[index + 1].gap == " " and is_initial(doc, index + 1):
            return "." in doc[index + 2].gap or score_token(token, tag) > 0
        probability += probabilities["ORG"]
    elif token.token_class is TokenClass.UNKNOWN and score_spelling(token.key) > 0:
        probability += probabilities["ORG"]
    elif probability < _MIN_LABEL_PROBABILITY:
        return False
    label_score = math.log((probability + 1e-6) / max(1 - probability, 1e-6))
    return score_token(token, tag) + _LABEL_WEIGHT * max(_MIN_LABEL_SCORE, min(label_score, _MAX_LABEL_SCORE)) > 0


def _is_uncapitalised_name(doc: TokenizedText, index: int, is_paired: bool) -> bool:
    token = doc[index]
    if token.token_class is TokenClass.PROPER:
        return len(token.key) > 3 or (len(token.key) == 3 and (is_paired or token.text.islower()))
    if token.text.isupper() and is_paired and not token.is_acronym:
        return True
    if doc.has_capitals or len(token.key) < 4:
        return False
    if token.token_class is TokenClass.AMBIGUOUS:
        return token.text.isupper() and is_listed_name(token.key)
    return not token.is_acronym and score_spelling(token.key) > _MIN_SPELLING_SCORE


def _is_paired(doc: TokenizedText, index: int) -> bool:
    """Return whether the tokens at `index - 1` and `index` could be two parts of one name."""
    first, second = doc[index - 1], doc[index]
    if second.gap not in (" ", ", ", ",", "-", "^") or first.text.islower() != second.text.islower():
        return False
    return first.token_class in NAME_CLASSES and (
        second.token_class in NAME_CLASSES or (len(second.key) == 1 and first.is_capitalised)
    )


def group_windows(doc: TokenizedText, candidates: Sequence[int]) -> list[tuple[range, list[int]]]:
    """Group `candidates` into (token window, candidates in it), with some context from the same sentence."""
    windows: list[tuple[range, list[int]]] = []
    for index in candidates:
        first = last = index
        while index - first < _CONTEXT_TOKENS and first and not _is_sentence_start(doc, first):
            first -= 1
        while last - index < _CONTEXT_TOKENS and not _is_sentence_start(doc, last + 1):
            last += 1
        if windows and first <= windows[-1][0][-1] and last - windows[-1][0].start < _MAX_WINDOW_TOKENS:
            previous_window, window_candidates = windows.pop()
            windows.append((range(previous_window.start, last + 1), [*window_candidates, index]))
        else:
            windows.append((range(first, last + 1), [index]))
    return windows


def _is_sentence_start(doc: TokenizedText, index: int) -> bool:
    gap = doc[index].gap
    return "\n" in gap or (". " in gap and len(doc[index - 1].key) > 3)


def build_tagger_input(
    doc: TokenizedText, window: range, candidates: Sequence[int]
) -> tuple[tuple[str, ...], dict[int, int]]:
    """Return `window` formatted like the tagger's training text, and each token index's position in that input."""
    inputs: list[str] = []
    positions = {}
    for index in window:
        if index > window.start and (punctuation := doc[index].gap.strip(" ^\t\r\n")[:3]):
            inputs.append(punctuation)
        positions[index] = len(inputs)
        inputs.append(_restore_case(doc[index], index in candidates)[:24])
    return (*inputs, "."), positions


def _restore_case(token: Token, is_candidate: bool) -> str:
    if token.is_capitalised:
        return token.text
    if is_candidate or token.key == "i":
        return token.text.capitalize()
    return token.text if token.token_class is TokenClass.CODE or len(token.key) == 1 else token.text.lower()


def _is_first_name(doc: TokenizedText, index: int, tag: WordTag) -> bool:
    """Return whether a common word is a given name, as in "Sunshine Okafor". This needs a high probability."""
    token = doc[index]
    is_mid_sentence = token.is_capitalised and not token.is_segment_start and doc[index + 1].gap == " "
    return (
        is_mid_sentence
        and token.token_class is TokenClass.COMMON
        and tag.probabilities["PER"] > _FIRST_NAME_PROBABILITY
    )


def _make_entity_span(doc: TokenizedText, index: int, probabilities: dict[str, float]) -> Iterator[Span]:
    """Yield the NAME or PLACE span around the identifier at `index`, unless it is a state or a country."""
    person, location = probabilities["PER"], probabilities["LOC"]
    # The tagger was trained on news, where the subject of "reports" or "was admitted" is often an organisation.
    if doc[index].token_class is TokenClass.PROPER and is_subject_or_addressee(doc, index):
        person += probabilities["ORG"] + (location if doc[index].key in _REGIONAL_NAMES else 0)
    elif (
        doc[index].token_class is TokenClass.PROPER
        and doc[index].is_capitalised
        and doc.has_left_cue(_VISIT_CUE, index)
    ):
        location += probabilities["ORG"]
    if person > location:
        yield make_name_span(doc, find_name_start(doc, index), find_name_end(doc, index))
        return
    first, last = find_location_start(doc, index), find_location_end(doc, index)
    has_location_context = (
        not doc[index].text.islower() or first < last or doc[first - 1].token_class is TokenClass.FUNCTION
    )
    if has_location_context and not is_region(doc, first, last):
        yield make_location_span(doc, first, last)
