"""Context-free classification of a word as a function word, clinical term, common word, proper noun and so on.

The main signal is the tagger's cased vocabulary. It has "Philip" but not "philip", "chest" but not "Chest", and both
"Brown" and "brown", so it separates names from common words even in text without capitalisation.
"""

import re
import unicodedata
from collections.abc import Callable
from enum import Enum, auto

from fedbridge.privacy.deidentify.lexicon import load_vocabulary, load_word_lists

type RankFunction = Callable[[str], int | None]


class TokenClass(Enum):
    FUNCTION = auto()  # the, okay, doctor
    CODE = auto()  # 120, BRCA1, [NAME]
    CLINICAL = auto()  # rales, Lasix, Parkinson
    COMMON = auto()  # chest
    AMBIGUOUS = auto()  # brown, Brown
    PROPER = auto()  # Philip
    UNKNOWN = auto()  # Okonkwo, or a drug that is in no word list


_FUNCTION_WORDS = load_word_lists("function")
_CLINICAL_WORDS = load_word_lists("clinical", "drugs", "eponyms")
_AMBIGUOUS_WORDS = load_word_lists("wordlike")
_COMMON_WORDS = load_word_lists("ordinary", "services")

_CONTRACTION = re.compile(r".+'(?:m|re|ve|ll|d|t)")
_BRITISH_VOWEL = re.compile(r"[ao](?=e\w)|(?<=o)u(?=rs?$)")  # oesophagus, tumour
_INFLECTION = re.compile(r"(?:ies|ied|es|s|ed|ing|ly|ally|ness|ment|ments|ation|ations|able|less|ful|ive|ity)$")
_PREFIX = re.compile(r"^(?:non|un|re|pre|post|anti|over|under|sub)(?=.{5})")
_MEDICAL_PREFIX = re.compile(
    r"""abdomin|acetyl|adeno|adren|angio|arteri|arthr|bronch|carcin|cardi[ao]|cephal|cerebr|cervic|chol[aei]|chondr
    |chromo|cortic|crani|cyst|cyto|dermat|dys[a-z]{4}|electro|encephal|endo[cmpst]|entero|eosino|epiderm|erythr|esophag
    |fibr[io]|gastr|gluc|glyc|granul|gyneco|ha?emato|ha?emo|hepat|histo|hydro|hyper|hypo|immun|infra|inter[a-z]{4}|intra
    |kerat|laryng|leuk|lipo|lymph|macro|mening|meta[bcpst]|methyl|micro|mito[ct]|mono[cnst]|muco|multi|musculo|myel|myo
    |naso|nephr|neur[aio]|normo|oculo|olig|onco|ophthalm|oro[fp]|ortho|oste[io]|oto[lrst]|oxy|pancrea|peri[cnopt]|pharm
    |pharyng|phospho|pneum|poly|pseudo|psych|pulmo|pyel|radio|retin|retro|rheum|rhino|scler|spino|spondyl|staphyl|strept
    |supra|tachy|thorac|thromb|thyro|trache|trans[a-z]{4}|uro[dgl]|vaso|ventric""",
    re.VERBOSE,
)
_MEDICAL_SUFFIX = re.compile(
    r"""(?:itis|osis|oses|iasis|ysis|a?emia|uria|algia|pathy|pathies|plasia|trophy|penia|plegia|phagia|phasia|phobia
    |philia|pnea|rrhea|rrhage|esia|[os]tonia|ache|teral|somia|somy|megaly|cephaly|dactyly|ectasia|ectomy|otomy|ostomy|plasty|scopy|pexy
    |graphy|gram|metry|ology|ologist|iatry|ician|plakia|iatric|therapy|genic|genesis|cyte|blast|cele|oid|ism|otic|atic|itic|ical|ular
    |ious|eous|tion|sion|ency|[clrt]ence(?<!rrence)|ance|atory|ative|[aeio]noma|[rp]coma|phoma|ipoma|[st]toma|atoma|[lg]ioma|myoma|[bu]roma
    |coccus|bacter|bacterium|virus|onella|[adnrt]ase|mab|nib|[aio]vir|pril|sartan|olol|dipine|statin|azole|cillin
    |m[iy]cin|cycline|oxacin|azepam|zolam|oxetine|aline|tyline|amine|idine|vudine|azine|apine|caine|ipine|[io]done|[ao]sone
    |olone|terone|terol|triptan|setron|gliptin|flozin|tide|[az]mide|emide|azide|oride|onide|parin|xaban|profen|fenac
    |ophen|platin|taxel|rubicin|dronate|phate|osin|sporine?|limus|lukast|tropium|pentin|balin|racetam|diol|ferol|oxine
    |globin|ulin)s?$""",
    re.VERBOSE,
)


def fold_word(word: str) -> str:
    """Return `word` without case or accents, so that MUÑOZ and Munoz compare equal."""
    if word.isascii():
        return word.lower()
    letters = unicodedata.normalize("NFKD", word.replace("\u2019", "'").casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def join_term(first: str, second: str) -> str:
    """Return the vocabulary key of two folded words, which is the same in British and American spelling."""
    return f"{first}-{_BRITISH_VOWEL.sub('', second)}"


def classify_token(get_rank: RankFunction, key: str) -> TokenClass:
    """Return the class of the folded word `key`.

    Args:
        get_rank: Returns a word's frequency rank in the tagger's vocabulary, or None if it is absent.
        key: A result of `fold_word`.
    """
    if key in _FUNCTION_WORDS or _CONTRACTION.fullmatch(key):
        return TokenClass.FUNCTION
    if len(key) > 40 or not key.replace("'", "").isalpha():
        return TokenClass.CODE
    if key in _AMBIGUOUS_WORDS:
        return TokenClass.AMBIGUOUS
    if key in _CLINICAL_WORDS:
        return TokenClass.CLINICAL
    if key in _COMMON_WORDS or len(key) == 1:
        return TokenClass.COMMON
    lower_rank, capitalised_rank = get_rank(key), get_rank(key.capitalize())
    if lower_rank:
        return TokenClass.AMBIGUOUS if capitalised_rank and capitalised_rank < lower_rank else TokenClass.COMMON
    is_inflected = _is_inflected(get_rank, key)
    if capitalised_rank:
        return TokenClass.AMBIGUOUS if is_inflected else TokenClass.PROPER
    if len(key) > 3 and is_listed_name(key):
        return TokenClass.AMBIGUOUS if is_inflected else TokenClass.PROPER
    if len(key) > 6 and (_MEDICAL_PREFIX.match(key) or _MEDICAL_SUFFIX.search(key, 2)):
        return TokenClass.CLINICAL
    return TokenClass.COMMON if is_inflected or key in load_vocabulary("diagnoses") else TokenClass.UNKNOWN


def is_listed_name(key: str) -> bool:
    """Return whether the folded word `key` is a known given or family name. It may also be an ordinary word."""
    return key in load_vocabulary("people")


def _is_inflected(get_rank: RankFunction, key: str) -> bool:
    """Return whether another form of `key` is a known word, as "tolerate" is for "tolerating"."""
    stem = _INFLECTION.sub("", key)
    forms = {_PREFIX.sub("", key)}
    if stem != key and len(stem) > 3:
        forms |= {stem + suffix for suffix in ("", "e", "y", "ed", "ing", "ion")}
        forms |= {stem[:-1]} if stem[-1] == stem[-2] else set()
    return any(form in _CLINICAL_WORDS or form in _COMMON_WORDS or get_rank(form) for form in forms)
