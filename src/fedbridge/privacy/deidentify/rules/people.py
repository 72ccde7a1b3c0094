"""Rules for people's names, by their context. They need no capitalisation, so they work on transcripts and HL7 text."""

from collections.abc import Iterator

from fedbridge.privacy.deidentify.lexicon import parse_words
from fedbridge.privacy.deidentify.location_boundaries import REGIONS
from fedbridge.privacy.deidentify.medical_terms import is_eponym, is_known_eponym, is_medical_term
from fedbridge.privacy.deidentify.name_boundaries import (
    DEGREES,
    EPONYMS,
    find_name_end,
    find_name_start,
    is_initial,
    is_numbered_name,
    is_unknown_acronym,
    make_name_span,
)
from fedbridge.privacy.deidentify.rules.relations import RELATION_AFTER, RELATION_BEFORE
from fedbridge.privacy.deidentify.spans import Span
from fedbridge.privacy.deidentify.spelling import score_spelling
from fedbridge.privacy.deidentify.token_classes import TokenClass, is_listed_name
from fedbridge.privacy.deidentify.tokenized_text import (
    DETERMINERS,
    NAME_CLASSES,
    Token,
    TokenizedText,
    compile_left_cue,
    compile_right_cue,
)

_UNAMBIGUOUS_TITLES = parse_words("mrs mister")
# In a note these may be mitral regurgitation, multiple sclerosis, delayed release, a verb or a plain noun.
_SHORT_TITLES = parse_words("dr drs mr ms mx miss prof rev mme sra sir dame")
_LONG_TITLES = parse_words("doctor nurse professor madam")
_TITLES = _UNAMBIGUOUS_TITLES | _SHORT_TITLES | _LONG_TITLES
_FUNCTION_WORD_SURNAMES = parse_words("an do ha he march oh so ta than to")
_VERB_LIKE_NAMES = parse_words("best hope little long love may will")

# After this cue, any word is a name.
_NAME_FIELD_CUE = compile_left_cue(
    r"""(?:(?:patient|pt|first|last|full|family|given|middle|maiden|legal|preferred|member|client)(?:'s)?[ _]
        |(?<![a-z]\ ))(?:sur)?name\ ?[:=]
    |(?:signed|dictated|transcribed|authored|authenticated|attested|cosigned)\ by\ ?:|signature\ ?:|(?<=/)s/"""
)

# These cues require a token that could be a name.
_ROLE_CUE = compile_left_cue(
    r"""(?:attending|physician|provider|surgeon|assistant|resident|author|pcp|radiologist|pathologist|consultant
        |contact|guardian|guarantor|kin|witness|signed|technician|therapist|attn|by|md|rn)\ ?:
    |(?:signed|dictated|transcribed|authored|authenticated|cosigned)\ by
    |name\ is|name's|named|goes\ by|call\ me|sincerely,?|regards,?|wishes,|yours,|faithfully,?|truly,"""
)
_GREETING_CUE = compile_left_cue(
    r"""(?:hi|hello|hey|dear|bye|goodbye|thanks|thank\ you|welcome(?:\ back)?|good\ (?:morning|afternoon|evening)
    |(?:meet|see)\ you|how\ are\ you(?:\ doing)?|take\ care)(?:\ there|\ again|\ today)?\ ?,?\ """
)
_INTRODUCTION_CUE = compile_right_cue(
    r"""(?:\s{1,3}(?:is|was)|\ ?,|'s)\s{1,3}(?:an?\ )?(?:(?:very\ )?(?:pleasant|lovely|healthy)\ )?
        (?:\d{1,3}|[a-z]{3,7}(?:[ -][a-z]{3,5})?)[ -]{0,2}(?:(?:years?|yr|months?|weeks?)[ -]{0,2}old|y/?o[mf]?|y\.o)
    |[ ,.(\t]{1,12}(?:dob|d\.o\.b|mrn|(?:her\ |his\ )?date\ of\ birth|medical\ record\ number)
    |,\ ?(?:m\.d|d\.o|r\.n|ph\.d|(?-i:DO(?!\ [A-Z])))
    |,?\ ?(?:md|rn|np|pa-c|phd|dds|dpm|lpn|aprn|fnp|crna|mbbs|pharmd|lcsw)"""
)
_TURN_START_CUE = compile_left_cue(r"(?:so|okay|ok|alright|all\ right|well|now)\ ?,?")
_ADDRESSEE_CUE = compile_right_cue(r"\ ?,?\ (?:how|what|tell\ me|i|you|do\ you|did\ you|let's|let\ me)")

# These cues require a token that resembles a name without them.
_PERSON_VERB_CUE = compile_right_cue(
    r"""\ (?:reports|reported\ that|denies|denied|says|said|states|stated|complains|complained|endorses|tells|told
    |lives|agrees|agreed|tolerated\ (?:the|it)|slept|arrived|walked|ambulated|declined\ to|refused|consented|asked
    |thinks|believes|asks|phoned|visited|attended|wants
    |understands|presents\ (?:today|to|for)|(?:is|was)\ (?:here|admitted|discharged|brought))"""
)

_CLAUSE_START_CUE = compile_left_cue(r"(?:so|okay|ok|alright|right|well|now|and|but|that|because|um|uh)\ ?,?")
_PREDICATE_CUE = compile_right_cue(
    r"""['\u2019]s|\ ?,?\ (?:is|was|has|had|will|came|called|presents|presented|underwent|takes|feels|returns|went|needs
    |and\ (?:his|her)|how|what|i|you|your|do|did|can|are|have|tell|let|it's|we)"""
)


def find_people(doc: TokenizedText) -> Iterator[Span]:
    """Yield a NAME span for each name in `doc` that has a title, a field label or another cue."""
    for title_index in doc.find_indexes(_TITLES):
        if _is_title(doc, title_index) and _is_name_after_title(doc, title_index + 1):
            yield make_name_span(doc, title_index, find_name_end(doc, title_index + 1))
    last_consumed = -1
    for first, token in enumerate(doc.tokens):
        if first <= last_consumed:
            continue
        if _is_in_name_field(doc, first):
            last_consumed = find_name_end(doc, first, inverted=True)
            yield make_name_span(doc, first, last_consumed)
        elif _can_be_name(token) and (last := _find_cued_name_end(doc, first)) is not None:
            last_consumed = last
            yield make_name_span(doc, find_name_start(doc, first), last)


def is_subject_or_addressee(doc: TokenizedText, index: int) -> bool:
    """Return whether the token at `index` is a subject ("Brown was seen") or an addressee ("so bill how are you")."""
    is_clause_start = doc[index].is_segment_start or doc.has_left_cue(_CLAUSE_START_CUE, index)
    return is_clause_start and (doc.has_right_cue(_PREDICATE_CUE, index) or doc.has_right_cue(_PERSON_VERB_CUE, index))


def _is_title(doc: TokenizedText, index: int) -> bool:
    previous, title, token = doc[index - 1], doc[index], doc[index + 1]
    if token.gap.strip() not in ("", ".") or len(token.gap) > 3 or not token.text:
        return False
    if title.key in _LONG_TITLES:  # but not "Ask your doctor. Rest helps." or "Your doctor auscultates."
        is_common_noun = (
            previous.key in DETERMINERS and token.text.islower() and token.token_class is not TokenClass.PROPER
        )
        return token.gap == " " and not is_common_noun
    is_unit = (
        previous.key.isdigit() and title.gap in ("", " ") and not title.is_capitalised
    )  # "QRS 90 ms. Normal axis."
    is_diagnosis = title.text.isupper() and not token.text.isupper()  # "Mild MR. Normal valves."
    return title.key not in ("mr", "ms", "dr") or not (is_unit or is_diagnosis)


def _is_name_after_title(doc: TokenizedText, index: int) -> bool:
    """Return whether the token at `index`, which follows a title, is a name."""
    previous, title, token = doc[index - 2], doc[index - 1], doc[index]
    if token.token_class is TokenClass.CODE:
        return token.is_capitalised and is_numbered_name(token)
    if title.is_capitalised and title.key not in _LONG_TITLES and token.text[0].isupper():
        return (
            token.token_class is not TokenClass.FUNCTION
            or token.key in _FUNCTION_WORD_SURNAMES
            or is_initial(doc, index)
        )
    if token.token_class is TokenClass.FUNCTION or (title.is_capitalised and is_eponym(doc, index)):
        return False
    if token.token_class in NAME_CLASSES:
        return token.token_class is not TokenClass.AMBIGUOUS or token.text[0].isupper() or title.key not in _LONG_TITLES
    if title.key in _UNAMBIGUOUS_TITLES or token.key in EPONYMS or (title.text == "nurse" and token.is_capitalised):
        return True
    # A common word is a name in "hello mr. case", but not in "history of ms. pain is better".
    is_common_noun = previous.key in DETERMINERS or previous.key in ("of", "has", "with", "and")
    return (
        "." in token.gap
        and title.key in ("mr", "ms", "dr")
        and previous.token_class is TokenClass.FUNCTION
        and not is_common_noun
    )


def _is_in_name_field(doc: TokenizedText, index: int) -> bool:
    token = doc[index]
    if (
        token.gap == " "
        or token.token_class is TokenClass.FUNCTION
        or (token.token_class is TokenClass.CODE and not is_numbered_name(token))
    ):
        return False
    return token.gap.strip()[-1:] in (":", "=", "/") and doc.has_left_cue(_NAME_FIELD_CUE, index)


def _can_be_name(token: Token) -> bool:
    if token.token_class is TokenClass.COMMON:
        return token.is_capitalised and not token.is_segment_start and is_listed_name(token.key)
    return (token.token_class in NAME_CLASSES and token.key not in DEGREES) or (
        token.is_capitalised and is_numbered_name(token)
    )


def _find_cued_name_end(doc: TokenizedText, first: int) -> int | None:
    """Return the last token index of a name that starts at `first`, or None if no cue indicates a name."""
    token = doc[first]
    if is_known_eponym(doc, first):
        return None
    last, inverted_last = find_name_end(doc, first), find_name_end(doc, first, inverted=True)
    if (
        doc.has_right_cue(_INTRODUCTION_CUE, inverted_last)
        and _can_be_subject(doc, first)
        and (inverted_last > first or not is_unknown_acronym(token))
    ):
        return inverted_last
    if doc.has_right_cue(RELATION_AFTER, last) and (token.is_capitalised or _is_spelled_like_name(token)):
        return last if not is_medical_term(doc, first) else None
    if token.token_class is TokenClass.CODE:
        return last if last > first and doc[last].token_class is TokenClass.CODE else None
    if doc.has_left_cue(_ROLE_CUE, first) and (
        inverted_last > first or not (is_unknown_acronym(token) or is_medical_term(doc, first))
    ):
        return inverted_last
    if (
        doc.has_left_cue(_GREETING_CUE, first)
        and not token.is_segment_start
        and doc[first + 1].key not in ("lady", "man")
    ):
        return last
    if (
        doc.has_left_cue(_TURN_START_CUE, first)
        and doc.has_right_cue(_ADDRESSEE_CUE, first)
        and token.key not in _VERB_LIKE_NAMES
    ):
        return first if token.token_class is not TokenClass.UNKNOWN or len(token.key) > 4 else None
    if _is_mentioned_person(doc, first, last, inverted_last) and not is_medical_term(doc, first):
        return inverted_last if token.is_segment_start and doc.has_left_cue(RELATION_BEFORE, first) else last
    return None


def _can_be_subject(doc: TokenizedText, index: int) -> bool:
    """Return False for an occupation ("a zookeeper presents today") or an origin ("a man from Nepal reports fever")."""
    token = doc[index]
    is_occupation = token.text.islower() and token.token_class is not TokenClass.PROPER and doc.has_capitals
    return not is_occupation and not (token.key in REGIONS and doc[index - 1].key in ("from", "in", "to"))


def _is_mentioned_person(doc: TokenizedText, first: int, last: int, inverted_last: int) -> bool:
    """Return whether the candidate at `first` precedes a verb like "denies", or follows a relation like "wife"."""
    token = doc[first]
    is_proper_noun = token.token_class is TokenClass.PROPER and len(token.key) > 2
    is_unknown_word = token.token_class is TokenClass.UNKNOWN and not token.is_acronym
    if (
        (is_proper_noun or is_unknown_word or token.is_capitalised)
        and doc.has_right_cue(_PERSON_VERB_CUE, last)
        and _can_be_subject(doc, first)
    ):
        return True
    if not doc.has_left_cue(RELATION_BEFORE, first):
        return False
    if inverted_last > first and (is_proper_noun or not doc[inverted_last].text.islower()):
        return True
    # After "Patient:", a single word is more often the start of an utterance than a name.
    return not token.is_segment_start and (
        is_proper_noun
        or token.is_capitalised
        or (is_unknown_word and doc.has_right_cue(_PREDICATE_CUE, first))
        or (not doc.has_capitals and _is_spelled_like_name(token))
    )


def _is_spelled_like_name(token: Token) -> bool:
    """Return whether `token` resembles a name even without capitalisation."""
    if token.token_class is TokenClass.AMBIGUOUS:
        return token.text.isupper() and is_listed_name(token.key) and token.key not in _VERB_LIKE_NAMES
    return token.token_class is TokenClass.PROPER or (len(token.key) > 3 and score_spelling(token.key) > 0)
