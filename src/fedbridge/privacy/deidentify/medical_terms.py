"""Medical terms that resemble a name or a location: Wilson's disease, the Glasgow Coma Scale, a new drug brand."""

from fedbridge.privacy.deidentify.lexicon import load_vocabulary, load_word_lists, parse_words
from fedbridge.privacy.deidentify.token_classes import TokenClass, join_term
from fedbridge.privacy.deidentify.tokenized_text import (
    NAME_CLASSES,
    POSSESSIVES,
    RARE_CLASSES,
    Token,
    TokenizedText,
    compile_left_cue,
    compile_right_cue,
)

_NAMESAKES = load_word_lists("namesakes", "eponyms")
_TERMS = load_word_lists("terms")
# After a name, these always form an eponym: "Maria's disease" may refer to the patient, but "Maria's syndrome" doesn't.
_EPONYM_ONLY_NOUNS = parse_words("anomaly maneuver manoeuvre palsy phenomena phenomenon sign syndrome triad wort")
_NOUNS = load_word_lists("terms", "things") | _EPONYM_ONLY_NOUNS
_DRUGS = load_word_lists("drugs")
_NAME_PARTICLES = parse_words("de du la van von der en y")
_MODIFIERS = parse_words(
    """anxiety bowel cognitive depression grading heart hereditary knee muscular mountain performance rating risk
    sleepiness spotted stool stress"""
)
_HYPHENS = ("-", "\u2013")
_MAX_TERM_TOKENS = 6
_MAX_PLAIN_WORD_LENGTH = 14

_PRESCRIPTION_CUE = compile_left_cue(
    r"""tak(?:e|es|en|ing)|took|(?:re)?start(?:ed|ing)?|continu(?:e|es|ed|ing)|discontinued?|stop(?:ped)?|hold|resumed?
    |commenced?|ceased?|add(?:ed)?|injected|closed\ with|dressed\ with|rx:?
    |prescribed?|refill(?:ed)?|increased?|decreased?|tried|us(?:e|es|ed|ing)|received?|(?:switch|chang)(?:e|ed)?\ to
    |(?:allergic|allergy|responded|response)\ to|on|finished|given|diagnose|causes|suffer(?:s|ing)\ from|risk\ for
    |treat(?:ed|ment)\ with|(?:doses?|sample|mg|trial|course|history|diagnosis|effects|symptoms|risk)\ of
    |diagnosed\ with|prescription\ for|(?:medications?|meds|allergies|diagnosis):|known\ as|brand\ name
    |(?:proteins?|enzymes?|genes?|condition|disorder|drug|medicine|medication|bacterium|species)(?:\ called|\ named)?"""
)
_ANATOMY_CUE = compile_left_cue(
    r"(?:ampulla|angle|circle|crypts|foramen|islets|ligament|loop|pouch|sphincter|tetralogy)\ of"
)
_SIGN_CUE = compile_left_cue(r"(?:positive|negative)(?:\ \w{1,16}\ (?:and|or))?")
_DOSAGE_CUE = compile_right_cue(
    r"""\ ?[\u00ae\u2122]|,?\ \(?[\d.,/-]{1,12}\ ?(?:mg|mcg|g|ml|units?|iu|meq|%|puffs?)
    |\ (?:tablets?|capsules?|cream|ointment|inhaler|injections?|infusions?|drops|patch|spray|daily|nightly|weekly|twice
        |once|bid|tid|qid|prn|po|iv|im|sc|od|bd|tds|qds|hs|sos|stat|nocte|mane|xr|xl|er|sr|dose|therapy|deficiency|gel
        |gtt|drip|nebs?|dressings?)
    |\ (?:was|is|has\ been)\ (?:held|stopped|discontinued|increased|decreased|reduced|added|caused|inherited)"""
)
_DOSAGE_FORM_CUE = compile_left_cue(r"(?:tab|cap|inj|syp|syr|neb|oint)\.?")
_RESULT_CUE = compile_right_cue(
    r"""(?:(?:['\u2019]s)?(?:\ (?:and|or)\ [\w'-]{3,16})?|['\u2019]s\ (?:is|was))
    \ (?:positive|negative|pos|neg|[+-]ve|absent|equivocal)(?!\ (?:for|about))"""
)


def is_drug(key: str) -> bool:
    """Return whether the folded word `key` is a listed drug or brand."""
    return key in _DRUGS or key in load_vocabulary("drugs")


def is_namesake(key: str) -> bool:
    """Return whether a disease, sign, score or instrument is named after the folded word `key`."""
    return key in _NAMESAKES


def is_eponym(doc: TokenizedText, index: int) -> bool:
    """Return whether the token at `index` is part of an eponymous term, based on the term's head noun.

    A listed namesake needs only a medical noun. A more common name needs a more specific noun, because "Maria's
    disease" and "gave Maria test results" refer to Maria.
    """
    token = doc[index]
    is_namesake, is_common_name = (
        token.key in _NAMESAKES,
        token.token_class is TokenClass.PROPER and token.key not in _NAMESAKES,
    )
    is_possessive, is_single_name = False, True
    for position in range(index + 1, index + _MAX_TERM_TOKENS):
        following = doc[position]
        if following.gap not in (" ", *_HYPHENS, *POSSESSIVES):
            return False
        is_possessive = is_possessive or following.gap in POSSESSIVES
        if _is_head_noun(doc, position):
            if is_namesake or following.key in _EPONYM_ONLY_NOUNS:
                return True
            if following.key in _TERMS:
                return not is_possessive or (is_single_name and not is_common_name)
            if is_single_name and not (is_common_name or is_possessive):
                return True
        if following.gap in _HYPHENS:
            is_namesake, is_common_name = is_namesake or following.key in _NAMESAKES, False
        elif following.key in _NAMESAKES or following.key in _NAME_PARTICLES or _is_similar_name(following, token):
            if (
                is_common_name
                and is_single_name
                and following.token_class is not TokenClass.UNKNOWN
                and following.key not in _NAME_PARTICLES
            ):
                return False  # a given name and a surname
            is_single_name = False
        elif not _is_modifier(following, token, is_common_name):
            return False
    return False


def is_known_eponym(doc: TokenizedText, index: int) -> bool:
    """Return whether the token at `index` is part of a medical term even if a patient has the same name."""
    if doc[index].key in _NAMESAKES:
        return is_eponym(doc, index)
    noun_index = index + 1
    while doc[noun_index].gap in _HYPHENS and noun_index - index < _MAX_TERM_TOKENS:
        noun_index += 1
    is_term = doc[noun_index].key in _TERMS or doc[noun_index].key in _EPONYM_ONLY_NOUNS
    return is_term and doc[noun_index].gap == " " and _is_head_noun(doc, noun_index)


def is_medical_term(doc: TokenizedText, index: int) -> bool:
    """Return whether the context shows that the name-like token at `index` is a medical term."""
    token, following = doc[index], doc[index + 1]
    if is_eponym(doc, index) or _is_listed_term(doc, index) or doc.has_left_cue(_DOSAGE_FORM_CUE, index):
        return True
    if not _is_in_full_name(doc, index) and _is_used_as_term(doc, index):
        return True
    if token.gap in _HYPHENS and not _is_in_full_name(doc, index - 1) and _is_used_as_term(doc, index - 1):
        return True
    if token.key in _NAMESAKES and following.follows_possessive:
        # In "a history of Addison's." no noun follows the possessive, unlike in "Addison's mother".
        return following.gap not in POSSESSIVES or following.key in ("and", "or", "in", "with", "since")
    if _is_compound(doc, index) or _is_compound(doc, index + 1) or doc.has_left_cue(_ANATOMY_CUE, index):
        return True
    if token.key in _NAMESAKES and doc.has_left_cue(_SIGN_CUE, index):
        return True
    if token.token_class is not TokenClass.UNKNOWN or (
        following.gap == " " and following.is_capitalised and following.token_class in NAME_CLASSES
    ):
        return False
    return (
        doc.has_left_cue(_PRESCRIPTION_CUE, index)
        or doc.has_right_cue(_DOSAGE_CUE, index)
        or _is_among_drugs(doc, index)
    )


def _is_listed_term(doc: TokenizedText, index: int) -> bool:
    """Return whether the vocabulary lists the token at `index` with a neighbour, as in "Barrett's oesophagus"."""
    terms = load_vocabulary("eponymous_terms")
    previous, token, following = doc[index - 1], doc[index], doc[index + 1]
    if token.gap in _HYPHENS and join_term(previous.key, token.key) in terms:
        return True
    is_joined = following.gap in _HYPHENS or (following.gap in (" ", *POSSESSIVES) and not following.is_capitalised)
    is_noun = following.token_class is not TokenClass.FUNCTION
    return is_joined and is_noun and join_term(token.key, following.key) in terms


def _is_in_full_name(doc: TokenizedText, index: int) -> bool:
    token = doc[index]
    return any(
        gap == " " and neighbour.token_class in NAME_CLASSES and token.is_capitalised and neighbour.is_capitalised
        for neighbour, gap in ((doc[index - 1], token.gap), (doc[index + 1], doc[index + 1].gap))
    )


def _is_used_as_term(doc: TokenizedText, index: int) -> bool:
    """Return whether a single name is a listed drug, or has a result, as in "Widal negative"."""
    following = doc[index + 1]
    if (
        following.gap == " "
        and following.token_class is TokenClass.CLINICAL
        and len(following.key) > _MAX_PLAIN_WORD_LENGTH
    ):
        return True  # "McLeod neuroacanthocytosis"
    last = index + 1 if doc[index + 1].gap in _HYPHENS and doc[index + 1].key.isalpha() else index
    return doc.has_right_cue(_RESULT_CUE, last) or (
        doc[index].token_class is TokenClass.UNKNOWN and is_drug(doc[index].key)
    )


def _is_head_noun(doc: TokenizedText, index: int) -> bool:
    key = doc[index].key
    is_label = doc[index + 1].gap.startswith(":")
    return not is_label and (key in _NOUNS or key.endswith(("pathy", "itis", "osis", "plasia", "trophy", "emia")))


def _is_similar_name(token: Token, name: Token) -> bool:
    return token.token_class in RARE_CLASSES and token.is_capitalised == name.is_capitalised


def _is_modifier(token: Token, name: Token, is_common_name: bool) -> bool:
    """Return whether `token` can occur between `name` and its head noun, like "Coma" in "Glasgow Coma Scale"."""
    if token.is_capitalised and name.is_capitalised:
        return token.token_class not in (TokenClass.FUNCTION, TokenClass.CODE)
    is_adjective = len(token.key) > 6 and token.key.endswith(("al", "ic", "ar", "ous"))
    return not is_common_name and (is_adjective or token.token_class is TokenClass.CLINICAL or token.key in _MODIFIERS)


def _is_compound(doc: TokenizedText, index: int) -> bool:
    """Return whether the tokens at `index - 1` and `index` form a compound eponym, such as Child-Pugh."""
    first, second = doc[index - 1], doc[index]
    if second.gap in (" ", *_HYPHENS) and f"{first.key}-{second.key}" in _NAMESAKES:
        return True
    are_namesakes = first.key in _NAMESAKES and second.key in _NAMESAKES
    return second.gap in _HYPHENS and (
        first.token_class is TokenClass.CLINICAL or (are_namesakes and second.token_class is TokenClass.CLINICAL)
    )


def _is_among_drugs(doc: TokenizedText, index: int) -> bool:
    for step in (-1, 1):
        position = index + step
        if doc[position].key in ("and", "or", "vs", "then", "plus"):
            position += step
        elif doc[max(index, position)].gap not in (", ", "/", " (", " + "):
            continue
        neighbour = doc[position]
        is_prescribed = neighbour.token_class is TokenClass.UNKNOWN and (
            doc.has_left_cue(_PRESCRIPTION_CUE, position) or doc.has_right_cue(_DOSAGE_CUE, position)
        )
        if (
            is_prescribed
            or is_drug(neighbour.key)
            or (step > 0 and neighbour.token_class is TokenClass.CLINICAL and len(neighbour.key) > 6)
        ):
            return True
    return False
