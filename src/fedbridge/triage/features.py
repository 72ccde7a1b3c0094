"""Lexical features for what an embedding loses: negation, tense, person, and report versus question.

No feature decides by itself. Each is evidence whose weight, positive or negative, is fitted to the examples.
"""

import re
from itertools import combinations, pairwise

from fedbridge.text.negation import NEGATED_PREFIX, mark_negated_tokens

_TOKEN = re.compile(r"[a-z]+|[.,;?!]")

# Each pattern matches from the start of a word, in lower-case text without apostrophes. A negated token matches only
# an explicit underscore. The keys are hashed into weights.npz, so renaming one requires refitting.
_DANGERS = {
    "heart": r"chest\b[^.]{0,30}(pain|hurt|tight|pressure|heav|ache|discomfort|crush|squeez)|heart attack|"
    r"(pain|tight|pressure|heav|weight|ache|crush|squeez|clutch|sitting|band)[^.]{0,35} (chest|breastbone|sternum)",
    "spreading": r"radiat|(spread|going|goes|shoot|moving)\w* (in)?(to|down|up)[^.]{0,15} (arm|jaw|neck|back|shoulder)",
    "shock": r"clammy|sweat|diaphore|ashen|grey\b|gray\b|pale\b|mottled|hypotens|tachycard|thready|faint|lighthead",
    "breathing": r"(cant|cannot|barely|hardly|struggl\w+|hard|trouble|difficulty|unable|stopped|isnt|fighting)"
    r"[^.]{0,20} (breath|air\b)|not _breathing|gasp|breathless|short(ness)? of breath|dyspn|tachypn|stridor|suffocat|"
    r"chok|wheez|grunt|breathing[^.]{0,12} (fast|slow|shallow)|respiratory distress",
    "blue": r"blue\b|bluish|cyano|purple|dusky",
    "consciousness": r"unconscious|unrespons|collaps|passed out|out cold|limp\b|floppy|letharg|drows|slumped|obtund|"
    r"(cant|cannot|wont|isnt|hard|barely|hardly|difficult|unable)[^.]{0,14} (a?wak|rous|respon|conscious)|"
    r"not _(wak|respon|moving)",
    "confusion": r"confus|disorient|deliri|muddled|nonsense|gibberish|_making _(any _)?sense|hallucinat",
    "stroke": r"droop|slurr|lopsided|garbled|aphasi|hemipar|stroke|one side|(left|right) side[^.]{0,20}(weak|numb)|"
    r"(cant|cannot|unable to|wont) (move|lift|raise|feel|speak|talk|see|stand|walk|swallow)",
    "seizure": r"seiz|convuls|fitting|a fit\b|jerking|foaming",
    "bleeding": r"bleed|blood\b(?! (pressure|test|sugar|thinner|work|count))|bloody|ha?emorrhag|melena|coffee ground",
    "flow": r"spurt|gush|pour|soak|pumping|(wont|cant|isnt|not) _?stop|heavily|everywhere",
    "airway": r"(throat|tongue|lips?|airway|face)\b[^.]{0,25}(swell|swoll|clos|tight|puff)|anaphyla|drool",
    "poison": r"overdos|od\b|poison|bleach|antifreeze|batter(y|ies)|magnets|monoxide|fentanyl|heroin|swallowed|drank",
    "many pills": r"(whole|entire|all|bottle|handful|bunch|load|box|packet|pack|too many|empty|twenty|thirty|forty)"
    r"[^.]{0,25} (pills?|tablets|meds|medication|painkillers|bottle|paracetamol|tylenol|aspirin|antidepressants)",
    "suicide": r"suicid|(kill|hurt|harm|hang|shoot|cut|off|top)\w* (my|him|her)self|(end|take)\w* (my|his|her) "
    r"(own )?life|end(ing)? (it|things)|want\w* to (die|be dead)|better off|be alive|to live\b|goodbye|self harm",
    "injury": r"stabbed|shot\b|crash|hit by|fell (off|from|down)|(hit|banged|knocked) (my|his|her) head|burn(s|ed|t)\b",
    "infection": r"stiff neck|neck stiff|nuchal|petechi|purpur|rigors|high fever|burning up|sepsis|jaundic",
    "abdomen": r"guarding|rebound|rigid|distended|doubled over|vomit|throwing up",
}
_FRAMES = {
    "severe": r"severe|worst|unbearable|excruciat|agon|crushing|terrible|violent|intense|extreme|really bad|profound",
    "sudden": r"sudden|abrupt|acute|out of nowhere|all at once|rapidly|getting worse|worsening|increasingly",
    "now": r"now\b|tonight|today|(minutes?|mins|hours?) ago|this (morning|afternoon|evening)|an hour|just \w+ed\b",
    "past": r"(weeks|months?|years?|ages|decades) (ago|back)|last (year|month|spring|summer|autumn|winter)|used to|"
    r"as a (child|kid|teen)|when i was|in year\b|died|passed away|recover|surviv|history of",
    "lasting": r"for (\w+ ){0,2}(weeks|months|years)|sometimes|occasional|usual|chronic|every (day|night|morning)",
    "mild": r"mild|slight|a (little|bit)|minor|small|tiny",
    "well": r"fine\b|normal|playing|happy|alert|otherwise|comfortabl|settle|(feel\w*|feeding|eating|drinking) well",
    "general": r"^(what|whats|how|why|when|who|which|where|is|are|can|could|does|do|tell|explain)\b",
    "topic": r"signs of|symptoms of|causes?\b|risk|prevent|difference|treat(ed|ments?)\b|diagnos|information|learn",
    "supposed": r"if (someone|somebody|a|you|i ever)|in case|novel|story|course|class\b|exam\b|research|study|movie",
    "joking": r"lol|haha|lmao|killing me|to death|(nearly|almost) (had|died|gave)|dying (to|for)|literally",
    "own": r"i\b|im\b|ive\b|my\b|me\b|we\b|our\b",
    "another": r"he\b|hes\b|she\b|shes\b|his\b|her\b|him\b",
    "infant": r"baby|newborn|infant|toddler|(day|week|month) old",
    "pregnant": r"pregnan|postpartum|trimester|gave birth|im weeks",
}
_PATTERNS = {name: re.compile(rf"\b(?:{pattern})") for name, pattern in (_DANGERS | _FRAMES).items()}


def tokenize_message(text: str) -> list[str]:
    """Return the lower-case words and punctuation of `text`, with `NEGATED_PREFIX` on each negated token."""
    normalized = re.sub(r"\b(?:19|20)\d\d\b", "year", text.lower().replace("'", ""))
    return mark_negated_tokens(_TOKEN.findall(normalized))


def extract_word_ngrams(tokens: list[str]) -> set[str]:
    """Return the unigrams and bigrams of `tokens`, with "^" marking the start."""
    return {*tokens, *(f"{first} {second}" for first, second in pairwise(["^", *tokens]))}


def extract_character_ngrams(tokens: list[str]) -> set[str]:
    """Return the character 4-grams of the non-negated `tokens`. Most of them are unaffected by a typo."""
    return {
        f"<{token}>"[start : start + 4]
        for token in tokens
        if token[0] != NEGATED_PREFIX
        for start in range(len(token) - 1)
    }


def extract_cues(tokens: list[str]) -> set[str]:
    """Return the danger and frame categories that match `tokens`, and each pair of them, such as "heart & past"."""
    text = " ".join(tokens)
    cues = [name for name, pattern in _PATTERNS.items() if pattern.search(text)]
    danger_count = sum(name in _DANGERS for name in cues)
    cues += [f"{count} or more dangers" for count in (1, 2, 3) if danger_count >= count]
    return {*cues, *(f"{first} & {second}" for first, second in combinations(cues, 2))}
